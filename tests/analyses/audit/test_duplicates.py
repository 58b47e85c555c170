import shutil
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from builders import build_fixation_cohort, write_study
from PIL import Image, ImageDraw

import gazefold
from gazefold import InputError
from gazefold.analyses.audit.duplicates.check import check_duplicates, find_duplicates
from gazefold.analyses.audit.duplicates.gaze import find_duplicate_trials
from gazefold.config.study import read_study
from gazefold.core.cohort import Recordings
from gazefold.preprocessing.cohort import load_cohort

POSITION = pl.col("x_px", "y_px")


def insert_duplicate_trial(cohort, table, transform, trials=(1,)):
    """Replace the second participant's `trials` with transformed copies of the first participant's."""
    is_selected = pl.col("trial").is_in(trials)
    rows = getattr(cohort.recordings, table)
    first, second = cohort.participant_ids[:2]
    copy = transform(rows.filter(is_selected, participant=first)).with_columns(participant=pl.lit(second))
    rows = pl.concat([rows.remove(is_selected, participant=second), copy]).sort(
        "participant", "trial", maintain_order=True
    )
    return replace(cohort, recordings=replace(cohort.recordings, **{table: rows}))


TRANSFORMS = {
    "same": lambda rows: rows,
    "rounded": lambda rows: rows.with_columns(POSITION.round()),
    "jittered": lambda rows: rows.with_columns(POSITION + np.random.default_rng(0).normal(0, 1, rows.height)),
    "shifted": lambda rows: rows.with_columns(POSITION + 20),
    "start cut": lambda rows: rows[rows.height // 5 :],
    "end cut": lambda rows: rows[: -rows.height // 5],
}


@pytest.mark.parametrize("transform", TRANSFORMS)
@pytest.mark.parametrize("table", ["samples", "fixations"])
def test_duplicate_trial_is_rejected(small_cohort, table, transform):
    cohort = small_cohort if table == "samples" else build_fixation_cohort()
    check_duplicates(cohort)
    with pytest.raises(
        InputError, match=f'"{cohort.participant_ids[0]}" and "{cohort.participant_ids[1]}": trial 1'
    ):
        check_duplicates(insert_duplicate_trial(cohort, table, TRANSFORMS[transform]))


def select_one_eye(rows):
    noise = np.random.default_rng(0).normal(0, 6, (2, rows.height))
    return rows.with_columns(x_px=pl.col("x_px") + 15 + noise[0], y_px=pl.col("y_px") - 8 + noise[1])


@pytest.mark.parametrize(
    "transform",
    [
        select_one_eye,
        lambda rows: rows[::2],
        lambda rows: select_one_eye(rows[1::2]).with_columns(pl.col("time_ms") + 1e6),
    ],
)
def test_recording_exported_again_is_found(small_cohort, transform):
    (pair,) = find_duplicates(insert_duplicate_trial(small_cohort, "samples", transform, trials=(1, 2, 3)))
    assert list(pair.participant_ids) == small_cohort.participant_ids[:2]


def test_saccades_to_the_same_targets_are_not_duplicates():
    rng, time = np.random.default_rng(0), np.arange(0, 8000, 1000 / 60)
    targets, tables = rng.uniform(100, 900, (4, 8, 2)), []
    for participant, trial in np.ndindex(60, 4):
        onsets = 1000 * np.arange(1, 8) + rng.normal(180, 25, 7)
        knots = np.r_[0, np.column_stack([onsets, onsets + 40]).ravel(), 8000]
        x, y = (
            np.interp(time, knots, axis.repeat(2)) + rng.normal(0, 3, len(time))
            for axis in (targets[trial] + rng.normal(0, 15, (8, 2))).T
        )
        keys = {"participant": f"P{participant:02d}", "visit": "1", "trial": trial, "stimulus": "targets"}
        tables.append(pl.DataFrame(keys | {"time_ms": time, "x_px": x, "y_px": y}))
    samples = pl.concat(tables)
    assert not list(find_duplicate_trials(Recordings(samples=samples, trials=samples[:: len(time)])))


def test_similar_task_driven_gaze_is_not_a_duplicate(small_cohort):
    rng, samples = np.random.default_rng(0), small_cohort.recordings.samples
    noise = [pl.Series(rng.normal(0, 2, samples.height)) for _ in "xy"]
    target = pl.when(pl.int_range(pl.len()).over("participant", "trial") > 100).then(1100).otherwise(200)
    stationary = samples.with_columns(x_px=640.0, y_px=512.0)
    for similar_samples in (stationary, samples.with_columns(x_px=target + noise[0], y_px=512 + noise[1])):
        check_duplicates(
            replace(small_cohort, recordings=replace(small_cohort.recordings, samples=similar_samples))
        )
    cohort = build_fixation_cohort()
    grid = cohort.recordings.fixations.with_columns(x_px=pl.int_range(pl.len()) % 12 * 80.0, y_px=400.0)
    check_duplicates(replace(cohort, recordings=replace(cohort.recordings, fixations=grid)))


def test_duplicate_export_is_reported_before_output_is_written(small_study, tmp_path):
    study_directory = shutil.copytree(small_study.parent, tmp_path / "copy")
    (study_directory / "exports/P007.csv").write_text(
        (study_directory / "exports/P002.csv").read_text().replace("P002", "P007")
    )
    with pytest.raises(InputError, match=r'"P002" and "P007": .*P002\.csv.*P007\.csv, and 2 more'):
        gazefold.run(study_directory, "features", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def draw_scanpath(seed, point_count=25, background=None):
    image = background.copy() if background else Image.new("RGB", (640, 480))
    path = np.random.default_rng(seed).normal((320, 240), 90, (point_count, 2))
    ImageDraw.Draw(image).line(path.ravel().tolist(), fill=(0, 220, 220), width=2)
    return image


def load_image_cohort(study_directory, images):
    sheet = "id,group\n" + "".join(f"{name[0]},{('ASD', 'TD')[row % 2]}\n" for row, name in enumerate(images))
    study = write_study(study_directory, sheet, data='[[scanpath_images]]\nfiles = "images/{participant}.*"')
    (study_directory / "images").mkdir()
    for name, image in images.items():
        image.save(study_directory / "images" / name)
    return load_cohort(read_study(study))


@pytest.mark.parametrize(
    ("name", "size"),
    [("c.png", (640, 480)), ("c.jpg", (640, 480)), ("c.png", (320, 240)), ("c.png", (700, 525))],
)
def test_duplicate_image_is_rejected(tmp_path, name, size):
    images = {"a.png": draw_scanpath(0), "b.png": draw_scanpath(1), name: draw_scanpath(0).resize(size)}
    with pytest.raises(InputError, match=f'"a" and "c": a.png and {name}'):
        check_duplicates(load_image_cohort(tmp_path, images))


def test_blank_images_and_common_background_are_not_duplicates(tmp_path):
    background_image = Image.radial_gradient("L").resize((640, 480)).convert("RGB")
    blank, dot = (Image.new("RGB", (640, 480)) for _ in range(2))
    dot.putpixel((320, 240), (255, 255, 255))
    images = [
        blank,
        blank,
        dot,
        dot,
        draw_scanpath(0, 9, background_image),
        draw_scanpath(1, 9, background_image),
    ]
    check_duplicates(
        load_image_cohort(
            tmp_path, {f"{participant_id}.png": i for participant_id, i in zip("abcdef", images, strict=True)}
        )
    )
