"""ASD-UANet: training, label leakage, saved state and report."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import torch
from face_builders import draw_face, write_face_study
from PIL import Image
from safetensors.numpy import load_file, save_file

import gazefold
from gazefold.config.evaluation import EvaluationConfig
from gazefold.config.study import read_study
from gazefold.core.splits import make_outer_splits, make_site_splits
from gazefold.evaluation.cross_validation import build_training_set, fit_splits
from gazefold.evaluation.runner import JobRunner
from gazefold.exceptions import InputError
from gazefold.methods.base import MAIN_OUTPUT
from gazefold.methods.fitting import State, TrainingSet
from gazefold.methods.preparation import prepare_participants
from gazefold.methods.registry import create_method
from gazefold.methods.reporting import ExplanationContext
from gazefold.methods.uanet import members
from gazefold.methods.uanet.network import (
    Head,
    compute_grad_cam,
    copy_trainable_trunk,
    load_cached_trunk,
    pool_feature_maps,
)
from gazefold.preprocessing.cohort import load_cohort
from gazefold.stats.metrics import compute_roc_auc

QUICK_SETTINGS = (Path(__file__).parents[2] / "quick" / "asd-uanet.toml").read_text()
TINY_SETTINGS = {
    "members": ["test_resnet", "test_efficientnet"],
    "weights": "untrained",
    "epochs": 2,
    "image_px": 64,
}


def create_uanet(label="asd-uanet:frozen", **settings):
    return create_method(label, {"asd-uanet": TINY_SETTINGS | settings}, "cpu")


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    directory = tmp_path_factory.mktemp("faces")
    return load_cohort(
        read_study(write_face_study(directory, 24, domains=("school", "clinic"), cropped=True))
    )


def build_first_fold(method, cohort):
    split = make_outer_splits(cohort, EvaluationConfig(folds=3, repeats=1))[0]
    return split, lambda input_cohort: fit_splits(
        method, prepare_participants(method, input_cohort.recordings)[0], input_cohort, [split], JobRunner()
    )


@pytest.mark.parametrize(
    ("network", "as_published"),
    [
        ("legacy_xception", False),
        ("resnetv2_50", False),
        ("mobilenetv2_100", False),
        ("mobilenetv2_100", True),
    ],
)
def test_architecture_trains_and_round_trips(network, as_published, tmp_path):
    method = create_uanet("asd-uanet", members=network, epochs=1, as_published=as_published)
    prepared = {
        str(index): {
            "crops": np.asarray(draw_face(index, size=(64, 64)))[None],
            "domain": np.array([""]),
            "domain_order": np.array([0]),
        }
        for index in range(4)
    }
    state = method.fit(TrainingSet(prepared, np.arange(4) % 2, np.arange(4), [None] * 4), seed=0)
    name, initial_weights = next(load_cached_trunk(network, "untrained", 64).named_parameters())
    assert not np.array_equal(state.arrays[f"0.trunk.{name}"], initial_weights), (
        "the first layer did not train"
    )
    assert any(array.any() for name, array in state.arrays.items() if "running_mean" in name) == as_published
    save_file(state.arrays, tmp_path / "model")
    restored = State(load_file(tmp_path / "model"), json.loads(json.dumps(state.values)))
    assert method.predict(restored, prepared).equals(method.predict(state, prepared))


@pytest.mark.parametrize("ensemble", ["paper", "validation"])
def test_held_out_labels_do_not_affect_weights_or_selection(cohort, ensemble, monkeypatch):
    monkeypatch.setattr("gazefold.evaluation.jobs.Job.compute_cache_key", lambda job: None)
    split, fit = build_first_fold(create_uanet(ensemble=ensemble), cohort)

    def flip_labels(ids):
        label = pl.when(pl.col("participant").is_in(ids)).then(1 - pl.col("label")).otherwise("label")
        return replace(cohort, participants=cohort.participants.with_columns(label=label))

    baseline, test_flipped, train_flipped = (
        fit(cohort),
        fit(flip_labels(split.test)),
        fit(flip_labels(split.train[:5])),
    )
    assert test_flipped.explanations["weights"].equals(baseline.explanations["weights"])
    assert test_flipped.samples.equals(baseline.samples)
    assert not train_flipped.samples.equals(baseline.samples)


def test_each_member_trains_once_on_its_domain(cohort, monkeypatch):
    trained, original_fit = [], members.MemberTrainer.fit

    def record_fit(self, member, participants, labels, seed):
        trained.append((str(member), {name for arrays in participants for name in arrays["domain"]}))
        return original_fit(self, member, participants, labels, seed)

    monkeypatch.setattr(members.MemberTrainer, "fit", record_fit)
    held_out = build_first_fold(create_uanet(epochs=3), cohort)[1](cohort)
    assert trained == [
        (f"{network} @ {domain}", {domain})
        for domain in ("school", "clinic")
        for network in TINY_SETTINGS["members"]
    ]
    probabilities = {
        output: rows["probability"].to_numpy() for (output,), rows in held_out.samples.group_by("output")
    }
    weights = dict(held_out.explanations["weights"]["member", "weight"].rows())
    assert list(weights) == ["test_resnet @ school", "test_efficientnet @ clinic"]
    assert probabilities[MAIN_OUTPUT] == pytest.approx(
        sum(weight * probabilities[member] for member, weight in weights.items())
    )
    assert probabilities["average: " + " + ".join(weights)] == pytest.approx(
        sum(probabilities[member] for member in weights) / 2
    )


@pytest.mark.parametrize("label", ["asd-uanet", "asd-uanet:frozen"])
def test_exported_state_keeps_only_main_members_and_equal_scores(cohort, label):
    method = create_uanet(label, epochs=1)
    prepared = prepare_participants(method, cohort.recordings)[0]
    state = method.fit(build_training_set(method, prepared, cohort, cohort.participant_ids), seed=0)
    saved, single = method.export_state(state), {"P00": prepared["P00"]}
    assert (len(state.values["members"]), len(saved.values["members"])) == (4, 2)
    assert len(saved.arrays) == len(state.arrays) / 2
    assert (
        method.predict(saved, single)
        .filter(output=MAIN_OUTPUT)
        .equals(method.predict(state, single).filter(output=MAIN_OUTPUT))
    )


@pytest.mark.parametrize("network", ["test_resnet", "test_vit"])
def test_grad_cam_matches_definition(network):
    torch.manual_seed(0)
    trunk = copy_trainable_trunk(load_cached_trunk(network, "untrained", 128))
    head = Head(trunk.backbone.num_features).eval()
    maps = trunk(torch.tensor(np.asarray(draw_face())[None]))
    logits = head(pool_feature_maps(maps))
    (gradient,) = torch.autograd.grad(logits[0, 1] - logits[0, 0], maps)
    expected = (gradient.sum(dim=(1, 2), keepdim=True) * maps).sum(dim=3).detach()
    assert expected.std() > 0
    np.testing.assert_allclose(
        compute_grad_cam(head, maps.detach(), maps.shape[1]), expected, rtol=1e-3, atol=1e-7
    )


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"members": ["a", "a"]}, "twice"),
        ({"weights": {"xception": "x.pth"}}, 'names "xception"'),
        ({"weights": "x.pth"}, "path per member"),
    ],
)
def test_invalid_settings_raise_input_error(settings, message):
    with pytest.raises(InputError, match=message):
        create_uanet(**settings)


def test_quick_variant_defaults_to_mobilenet():
    assert create_method("asd-uanet:quick").settings.members == ["mobilenetv2_100"]
    assert (
        create_uanet("asd-uanet:quick").get_preparation_key()
        == create_uanet("asd-uanet:frozen").get_preparation_key()
    )


def test_frozen_mobilenet_generalizes_to_unseen_participants_and_domains(tmp_path):
    settings = (
        '[methods.asd-uanet]\nmembers = "mobilenetv2_100"\nepochs = 10\n[evaluation]\nfolds = 2\nrepeats = 1'
    )
    study = write_face_study(tmp_path, 32, domains=("a", "<b>"), cropped=True, extra=settings)
    results = gazefold.run(study, "asd-uanet:frozen", tmp_path / "out")
    method = results.figures["methods"]["asd-uanet:frozen"]
    assert method["metrics"]["roc_auc"]["value"] > 0.9
    domain_result = results.figures["analyses"]["domains"]["methods"]["asd-uanet:frozen"]
    first, second, ensemble = domain_result["ensembles"][:3]
    assert [list(row["held_out"]) for row in (first, second, ensemble)] == [["<b>"], ["a"], []]
    assert first["held_out"]["<b>"]["roc_auc"] > 0.9
    assert (first["own"]["participants"], first["pooled"]["participants"]) == (16, 32)
    assert ensemble["is_answer"]
    assert ensemble["pooled"]["roc_auc"] == method["metrics"]["roc_auc"]["value"]
    row, _ = np.unravel_index(np.argmax(method["details"]["heat"][1]), (14, 14))
    assert 6 <= row <= 11, "the map should peak at the height of the painted cheeks"
    assert not domain_result["examples"] and not list(
        (results.output_directory / "figures").glob("*-faces.*")
    )
    assert "<b>" not in results.report.read_text(encoding="utf-8")


def test_fine_tuned_mobilenet_generalizes_to_unseen_domain(cohort):
    method = create_uanet("asd-uanet", members="mobilenetv2_100", weights="hub", image_px=96)
    split = make_site_splits(cohort.participants, seed=0)["clinic"]
    prepared = prepare_participants(method, cohort.recordings)[0]
    predictions = fit_splits(method, prepared, cohort, [split], JobRunner()).participants
    assert compute_roc_auc(predictions["label"].to_numpy(), predictions["probability"].to_numpy()) > 0.9


def test_report_shows_faces_only_from_in_report_sets(tmp_path):
    extra = f"in_report = true\n[methods.asd-uanet]\n{QUICK_SETTINGS}\n[evaluation]\nfolds = 2\nrepeats = 1"
    study = write_face_study(tmp_path, 16, domains=("private", "consented"), cropped=True, extra=extra)
    results = gazefold.run(study, "asd-uanet:frozen", tmp_path / "out")
    examples = results.figures["analyses"]["domains"]["methods"]["asd-uanet:frozen"]["examples"]
    assert {row["caption"][:3] for row in examples} == {path.name[:3] for path in tmp_path.glob("set1/*")}
    assert list((results.output_directory / "figures").glob("*-faces.png"))


def test_explanation_omits_faces_by_default(cohort):
    method = create_uanet()
    split, fit = build_first_fold(method, cohort)
    held_out, (first_id, second_id, *_) = fit(cohort), split.test

    def render_explanation(photograph_id, **options):
        context = ExplanationContext(
            explanations={
                name: table.filter(participant=first_id) for name, table in held_out.explanations.items()
            },
            samples=held_out.samples.filter(participant=first_id),
            recordings=cohort.recordings.select_participants([photograph_id]),
            class_names=cohort.target.class_names,
            **options,
        )
        return method.build_explanation(context).render_html()

    assert render_explanation(first_id) == render_explanation(second_id)
    assert render_explanation(first_id, show_faces=True) != render_explanation(second_id, show_faces=True)


def test_saved_model_scores_uncropped_image_and_rejects_image_without_face(tmp_path):
    extra = f"[methods.asd-uanet]\n{QUICK_SETTINGS}\n[evaluation]\nfolds = 2\nrepeats = 1"
    study = write_face_study(tmp_path, 8, domains=("a", "b"), extra=extra)
    study.write_text(study.read_text().replace("cropped = false", "cropped = true", 1))
    gazefold.train(study, "asd-uanet", tmp_path / "model")
    draw_face(99, size=(320, 240)).save(tmp_path / "new_1.png")
    Image.new("RGB", (320, 240), "grey").save(tmp_path / "wall_1.png")
    results = gazefold.predict(tmp_path / "model", sorted(tmp_path.glob("*.png")), tmp_path / "out")
    new, blank = results.predictions.to_dicts()
    assert 0 < new["probability"] < 1
    assert blank["probability"] is None and "no face found" in blank["note"]
    assert "outline of a face" in (results.output_directory / "participants" / "new.html").read_text(
        encoding="utf-8"
    )
