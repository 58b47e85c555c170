"""End-to-end tests of the image methods, on a small untrained backbone and simulated scanpaths."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from builders import build_fixation_cohort, write_study
from PIL import Image, ImageDraw
from scipy.stats import mannwhitneyu
from sklearn.metrics import precision_recall_fscore_support

import gazefold
from gazefold.analyses.holdout.analysis import (
    compute_class_metrics,
    estimate_sample_metrics,
    make_holdout_split,
)
from gazefold.config.study import read_study
from gazefold.evaluation.cross_validation import build_training_set
from gazefold.methods.glcf import training as glcf_training
from gazefold.methods.preparation import prepare_participants
from gazefold.methods.registry import create_method
from gazefold.preprocessing.cohort import load_cohort

QUICK_SETTINGS = {"backbone": "test_vit", "weights": "untrained", "epochs": 2}
STUDY_TABLES = """
[[scanpath_images]]
files = "{participant}_*.png"
[evaluation]
folds = 2
holdout = true
initialisations = 2
[methods.glcf-net]
backbone = "test_vit"
weights = "untrained"
epochs = 12
batch_size = 4
learning_rate = 0.001
"""


def write_scanpath(path, seed, radius_px):
    image = Image.new("RGB", (160, 120))
    points = np.random.default_rng(seed).uniform(60 - radius_px, 60 + radius_px, 24)
    ImageDraw.Draw(image).line(points.tolist(), (90, 200, 200))
    image.save(path)
    return path


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Cases have dispersed gaze. P0 is a control with dispersed gaze too."""
    directory = tmp_path_factory.mktemp("images")
    for number in range(16):
        for image in range(1 + number % 3):
            write_scanpath(
                directory / f"P{number}_{image}.png", (number, image), 55 if number % 2 or not number else 15
            )
    sheet = "id,group\n" + "".join(f"P{number},{('TD', 'ASD')[number % 2]}\n" for number in range(16))
    return write_study(directory, sheet, data=STUDY_TABLES)


@pytest.fixture(scope="module")
def results(study, tmp_path_factory):
    return gazefold.run(study, "glcf-net", tmp_path_factory.mktemp("results"), device="cpu")


def fit_method(label, cohort, seed=0, **settings):
    method = create_method(label, {label.partition(":")[0]: QUICK_SETTINGS | settings}, "cpu")
    prepared, _ = prepare_participants(method, cohort.recordings)
    return (
        method,
        method.fit(build_training_set(method, prepared, cohort, cohort.participant_ids), seed),
        prepared,
    )


def test_summary_lists_misclassified_participants(results):
    method = results.figures["methods"]["glcf-net"]
    assert method["metrics"]["roc_auc"]["value"] > 0.85
    misclassified = {row["participant"]: row for row in method["details"]["misclassified"]}
    assert len(misclassified) == method["confusion"]["false_positive"] + method["confusion"]["false_negative"]
    assert misclassified["P0"]["distance"] == pytest.approx(
        np.mean(misclassified["P0"]["by_repeat"]) - 0.5, abs=1e-5
    )
    for row in method["details"]["image_probabilities"]:
        assert len(row["images"]) == 1 + int(row["participant"][1:]) % 3
        assert np.mean(row["images"]) == pytest.approx(row["probability"], abs=1e-3)


def test_report_contains_gate_maps_and_other_protocols(results):
    gate = results.figures["methods"]["glcf-net"]["details"]["gate"]
    negative, positive = (group["values"] for group in gate["groups"])
    assert (len(negative), len(positive), gate["p"]) == (8, 8, mannwhitneyu(negative, positive).pvalue)
    page = results.report.read_text(encoding="utf-8")
    for text in ("Mann–Whitney U", "random weights", "read from files", "One split", "other training seeds"):
        assert text in page
    assert (results.output_directory / "figures" / "glcf-net-maps.png").exists()


def test_first_initialization_equals_first_repeat(results):
    first, second = results.figures["analyses"]["initialisations"]["glcf-net"]["runs"]
    folds = pl.DataFrame(results.figures["methods"]["glcf-net"]["folds"])
    assert first["brier"] == pytest.approx(folds.filter(repeat=0)["brier"].mean())
    assert second["seed"] == first["seed"] + 100
    assert second["brier"] not in (first["brier"], folds.filter(repeat=1)["brier"].mean())


def test_saved_model_explains_scores_and_rejects_other_image_source(study, small_study, tmp_path):
    gazefold.train(study, "glcf-net:no-gate", tmp_path / "model")
    gazefold.convert(small_study, images=tmp_path / "drawn")
    rendered = next((tmp_path / "drawn").rglob("*.png")).rename(tmp_path / "rendered_0.png")
    files = [
        write_scanpath(tmp_path / "wide_0.png", 98, 55),
        write_scanpath(tmp_path / "narrow_0.png", 99, 15),
        rendered,
    ]
    results = gazefold.predict(tmp_path / "model", files, tmp_path / "out")
    scores = dict(results.predictions["participant", "probability"].rows())
    assert scores["narrow"] < 0.5 < scores["wide"]
    assert scores["rendered"] is None
    assert "each patch" in (tmp_path / "out" / "participants" / "wide.html").read_text(encoding="utf-8")


def test_mixed_image_sources_are_rejected(study, small_cohort):
    method, state, files = fit_method("vit-b16", load_cohort(read_study(study)))
    rendered, _ = prepare_participants(
        method, small_cohort.recordings.select_participants(small_cohort.participant_ids[:1])
    )
    with pytest.raises(gazefold.InputError, match="made from samples"):
        method.predict(state, rendered)
    mixed = dict(zip(small_cohort.participant_ids, [*rendered.values(), *files.values()], strict=False))
    with pytest.raises(gazefold.InputError, match="must not be mixed"):
        method.fit(build_training_set(method, mixed, small_cohort, small_cohort.participant_ids), 0)


@pytest.mark.parametrize(
    ("variant", "omitted_key"), [("no-gate", "gate.0.weight"), ("no-cls", "pre_logits.0.weight")]
)
def test_ablation_variants_omit_their_layer_and_accept_fixations(variant, omitted_key):
    method, state, prepared = fit_method(f"glcf-net:{variant}", build_fixation_cohort(2, 2))
    assert {"gate.0.weight", "pre_logits.0.weight"} - set(state.arrays) == {omitted_key}
    assert method.predict(state, prepared)["source"].unique().to_list() == ["fixations"]


def test_rotation_applies_up_to_ten_degrees_to_half_of_images(monkeypatch):
    cohort, angles, rotate = build_fixation_cohort(4, 4), [], glcf_training.rotate_image
    unaugmented = fit_method("glcf-net", cohort, precision="float32")[1]
    monkeypatch.setattr(
        glcf_training, "rotate_image", lambda pixels, angle: angles.append(angle) or rotate(pixels, angle)
    )
    method, state, prepared = fit_method("glcf-net:rotation", cohort, epochs=4, precision="float32")
    method.predict(state, prepared)
    assert 34 <= len(angles) <= 62  # of 96
    assert -10 <= min(angles) < -5 < 5 < max(angles) <= 10
    assert not np.array_equal(state.arrays["head.weight"], unaugmented.arrays["head.weight"])


def test_zero_rotation_matches_unaugmented_training(monkeypatch):
    cohort, settings = build_fixation_cohort(4, 4), {"epochs": 1, "precision": "float32"}
    monkeypatch.setattr(glcf_training, "_MAX_ROTATION_DEG", 0)
    unaugmented, rotated = (
        fit_method(label, cohort, **settings)[1] for label in ("glcf-net", "glcf-net:rotation")
    )
    np.testing.assert_allclose(rotated.arrays["head.weight"], unaugmented.arrays["head.weight"], atol=1e-5)


def test_holdout_splits_52_participants_7_1_2(monkeypatch):
    cohort, sizes = build_fixation_cohort(26, 26, trials=1), []
    split, loader_class = make_holdout_split(cohort.participants, 42), glcf_training.ImageLoader
    monkeypatch.setattr(
        glcf_training,
        "ImageLoader",
        lambda training, *arguments: sizes.append(len(training.labels)) or loader_class(training, *arguments),
    )
    method = create_method("vit-b16", {"vit-b16": QUICK_SETTINGS}, "cpu").configure_for_holdout()
    method.fit(
        build_training_set(method, prepare_participants(method, cohort.recordings)[0], cohort, split.train), 0
    )
    assert method.settings.rotation
    assert not set(split.train) & set(split.test)
    assert [*sizes, len(split.test)] == pytest.approx([5, 37, 10], abs=1)


def test_class_metrics_match_table_3():
    labels, probabilities = (
        np.repeat([0, 0, 1, 1], [48, 5, 10, 28]),
        np.repeat([0.2, 0.5, 0.2, 0.5], [48, 5, 10, 28]),
    )
    metrics = {
        name: round(100 * v[0], 2)
        for name, v in compute_class_metrics(labels, probabilities, np.ones((1, 91))).items()
    }
    assert metrics["accuracy"] == 83.52
    for prefix, expected in {
        "macro": [83.80, 82.13, 82.68],
        "negative": [82.76, 90.57, 86.49],
        "positive": [84.85, 73.68, 78.87],
    }.items():
        assert [metrics[f"{prefix}_{name}"] for name in ("precision", "recall", "f1")] == expected


def test_holdout_bootstrap_resamples_participants_not_images():
    cohort = build_fixation_cohort(5, 5)
    participants = cohort.participants.with_columns(probability=np.random.default_rng(1).random(10))
    samples = participants.select("participant", "probability")
    single, copied = (
        estimate_sample_metrics(pl.concat([samples] * n), participants, cohort, 0) for n in (1, 9)
    )
    assert dict(copied["accuracy"]) == pytest.approx(dict(single["accuracy"]))
    expected = precision_recall_fscore_support(
        participants["label"], participants["probability"] >= 0.5, average="macro"
    )
    assert copied["macro_f1"].value == pytest.approx(expected[2])


def test_batch_statistics_match_data_after_one_step():
    state = fit_method("glcf-net", build_fixation_cohort(2, 2), epochs=1)[1]
    assert state.arrays["local.norm1.num_batches_tracked"] == 1
    assert state.arrays["local.norm1.running_var"].max() < 0.5  # the usual momentum leaves at least 0.9


def test_samples_without_positions_cannot_be_drawn(small_cohort):
    samples = small_cohort.recordings.samples.with_columns(
        x_px=pl.lit(None, pl.Float64), y_px=pl.lit(None, pl.Float64)
    )
    assert create_method("glcf-net").lacks(replace(small_cohort.recordings, samples=samples, fixations=None))
