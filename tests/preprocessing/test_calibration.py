import numpy as np
import polars as pl
import pytest

import gazefold
from gazefold.preprocessing.calibration import OFFSET_COLUMNS, summarize_offsets
from gazefold.preprocessing.loading.study_data import load_study_data
from gazefold.preprocessing.pipeline import FittedPreprocessor

OFFSETS_PX = {"A": (24, -32), "B": (-40, 0), "C": (0, 0)}
SAMPLE_SOURCE = """[[gaze]]
files = "gaze.csv"
columns = { participant = "id", stimulus = "stimulus", time = "time", x = "x", y = "y" }
units = { time = "ms" }
"""


def write_study(directory, calibration, source=SAMPLE_SOURCE):
    """A and B have offsets of 40 px. C looks away from the target. All fixate (300, 200) on the scene."""
    rng, parts = np.random.default_rng(0), []
    for participant_id, offset in OFFSETS_PX.items():
        gaze = np.repeat([(900.0, 100.0), (500, 400), (300, 200)], [15, 85, 100], axis=0)
        if participant_id == "C":
            gaze[:80] = (900, 100)
        x, y = (gaze + offset + rng.normal(0, 6, gaze.shape)).T
        stimuli = np.repeat(["cross.png", "scene.png"], 100)
        parts.append(
            pl.DataFrame(
                {"id": participant_id, "stimulus": stimuli, "time": np.arange(200) * 20, "x": x, "y": y}
            )
        )
    pl.concat(parts).write_csv(directory / "gaze.csv")
    (directory / "study.toml").write_text(
        f'[screen]\nsize_px = [1000, 800]\n[stimuli]\nexclude = "cross"\n{source}[calibration]\n{calibration}'
    )
    return gazefold.read_study(directory)


def get_mean_positions(table):
    return table.group_by("participant", maintain_order=True).agg(pl.mean("x_px", "y_px"))[:, 1:].to_numpy()


@pytest.mark.parametrize("is_corrected", [False, True])
def test_offset_of_40_px_is_measured_within_5_px_and_optionally_corrected(tmp_path, is_corrected):
    study = write_study(
        tmp_path, f'targets = [{{ stimulus = "cross" }}]\ncorrect = {str(is_corrected).lower()}'
    )
    cohort = gazefold.load_cohort(study, labelled=False)
    offsets = summarize_offsets(cohort.recordings.trials)[list(OFFSET_COLUMNS)].to_numpy()
    true_offsets = np.array(list(OFFSETS_PX.values()))
    assert np.hypot(*(offsets - true_offsets)[:2].T).max() < 5
    assert np.isnan(offsets[2]).all()
    expected = np.array([300, 200]) + true_offsets * (not is_corrected)
    assert get_mean_positions(cohort.recordings.fixations) == pytest.approx(expected, abs=5)
    assert "1 of 3 recordings had no look at a target" in " ".join(cohort.notes)


def test_fitted_preprocessor_corrects_one_new_participant_identically(tmp_path):
    study = write_study(tmp_path, 'targets = [{ stimulus = "cross" }]\ncorrect = true')
    cohort, raw = gazefold.load_cohort(study, labelled=False), load_study_data(study)
    single = raw.replace_tables(**raw.recordings.select_participants(["B"]).get_tables())
    samples = FittedPreprocessor(cohort.resolved_study).transform(single).recordings.samples
    assert samples["x_px"].equals(cohort.recordings.samples.filter(participant="B")["x_px"])


def test_window_and_position_select_the_gaze(tmp_path):
    study = write_study(
        tmp_path, 'targets = [{ stimulus = "cross", position_px = [890, 100], window_ms = [0, 300] }]'
    )
    trials = gazefold.load_cohort(study, labelled=False).recordings.trials
    assert trials["target_offset_x_px"].to_list() == pytest.approx([34, -30, 10], abs=5)


def test_exported_fixations_are_weighted_by_duration(tmp_path):
    rows = [
        "A,cross,0,100,440,400",
        "A,cross,120,100,450,400",
        "A,cross,240,900,540,400",
        "A,scene,2000,300,340,200",
    ]
    (tmp_path / "fixations.csv").write_text("\n".join(["id,stimulus,start,duration,x,y", *rows]))
    source = SAMPLE_SOURCE.replace("gaze", "fixations").replace(
        'time = "time"', 'start = "start", duration = "duration"'
    )
    study = write_study(tmp_path, 'targets = [{ stimulus = "cross" }]\ncorrect = true', source)
    assert gazefold.load_cohort(study, labelled=False).recordings.fixations["x_px"].to_list() == [300]


def test_check_lists_offsets(tmp_path):
    gazefold.check(write_study(tmp_path, 'targets = [{ stimulus = "cross" }]').path, tmp_path / "out")
    page = (tmp_path / "out" / "check.html").read_text()
    assert "The gaze was not corrected" in page
    assert "No look at a target" in page


def test_unmatched_target_is_an_error(tmp_path):
    with pytest.raises(gazefold.InputError, match=r'target "cros.png"\. Did you mean "cross.png"'):
        gazefold.check(write_study(tmp_path, 'targets = [{ stimulus = "cros.png" }]').path)
