"""Planned analyses of a lab's own tables of samples, whose expected values are known by construction."""

import numpy as np
import polars as pl
import pytest

from gazefold import InputError, analyze_cohort, load_cohort, read_study
from gazefold._utils.output import write_csv

STUDY = """
[screen]
size_px = [1000, 800]
[[gaze]]
files = "gaze.csv"
units = { time = "ms", position = "px", pupil = "mm" }
[gaze.columns]
participant = "id"
trial = "trial"
stimulus = "stimulus"
time = "time"
x = "x"
y = "y"
pupil = "pupil"
message = "message"
"""
PUPIL = {"name": "pupil", "measure": "pupil_change", "baseline_ms": [-200, 0], "where": {"stimulus": "face"}}


def write_study(directory, settings, stimuli=("cross", "face")):
    """Each participant has two trials of 1 s on one clock. The pupil of P<n> grows by n mm in the second."""
    number, time = np.repeat(np.arange(1, 5), 200), np.tile(np.arange(0, 2000, 10), 4)
    pl.DataFrame(
        {
            "id": [f"P{value}" for value in number],
            "trial": time // 1000,
            "stimulus": np.take(stimuli, time // 1000),
            "time": time,
            "x": 500 + np.random.default_rng(0).normal(size=800),
            "y": 400,
            "pupil": 3.0 + number * (time >= 1000),
            "message": [{500: "go", 1500: "stop"}.get(value) for value in time],
        }
    ).write_csv(directory / "gaze.csv")
    (directory / "study.toml").write_text(STUDY + settings)
    return read_study(directory)


def test_a_baseline_before_the_onset_comes_from_the_preceding_trial(tmp_path):
    settings = '[[analyses]]\nname = "a"\nmeasure = "pupil_change"\nbaseline_ms = [-200, 0]'
    cohort = load_cohort(write_study(tmp_path, settings), labelled=False)
    result = analyze_cohort(cohort, [PUPIL]).analyses["pupil"]
    assert result.participant_table["value"].to_list() == pytest.approx([1, 2, 3, 4])
    with pytest.raises(InputError, match="baseline_ms starts at -300"):
        analyze_cohort(cohort, [PUPIL | {"baseline_ms": [-300, 0]}])


@pytest.mark.parametrize(("stimuli", "expected"), [(("face", "face"), [100]), (("cross", "face"), [50, 50])])
def test_an_epoch_across_two_trials_of_one_stimulus_is_one_trial(tmp_path, stimuli, expected):
    cohort = load_cohort(
        write_study(tmp_path, '[trials]\nstart = "go"\nend = "stop"', stimuli), labelled=False
    )
    assert cohort.recordings.trials.filter(participant="P1")["samples"].to_list() == expected
    assert not [exclusion for exclusion in cohort.exclusions if exclusion.unit == "trial"]


def test_equal_trials_of_aoi_hits_are_not_duplicates(tmp_path):
    """Every trial has one look and the same clock. Only the second file repeats a recording."""
    rows = [
        (trial, time, "face" if time < 300 else "toy") for trial in (1, 2, 3) for time in range(0, 600, 20)
    ]
    for name in ("gaze.csv", "gaze copy.csv"):
        pl.DataFrame(rows, ["trial", "time", "aoi"], orient="row").with_columns(id=1).write_csv(
            tmp_path / name
        )
    columns = '{ participant = "id", trial = "trial", time = "time", aoi = "aoi" }'
    (tmp_path / "study.toml").write_text(f'[[gaze]]\nfiles = "*.csv"\ncolumns = {columns}')
    assert load_cohort(read_study(tmp_path), labelled=False).recordings.trials.height == 3


def test_a_header_that_looks_like_a_formula_stays_text(tmp_path):
    write_csv(pl.DataFrame({"=SRS": [1], "-1": ["=a"]}), tmp_path / "table.csv")
    assert (tmp_path / "table.csv").read_text().split() == ["'=SRS,-1", "1,'=a"]


def test_latency_starts_at_the_window_of_the_stimulus(tmp_path):
    """The child looks from the toy to the face 600 + 20 n ms after the onset."""
    rows = [
        (number, stimulus, time, "toy" if time < 600 + 20 * number else "face")
        for number in (1, 2, 3)
        for stimulus in ("early", "late")
        for time in range(0, 1000, 20)
    ]
    pl.DataFrame(rows, ["participant", "stimulus", "time", "aoi"], orient="row").write_csv(tmp_path / "a.csv")
    columns = ", ".join(f'{name} = "{name}"' for name in ("participant", "stimulus", "time", "aoi"))
    settings = (
        f'[trials]\nwindows_ms.late = [400, 1000]\n[[gaze]]\nfiles = "a.csv"\ncolumns = {{ {columns} }}\n'
    )
    (tmp_path / "study.toml").write_text(settings)
    cohort = load_cohort(read_study(tmp_path), labelled=False)
    result = analyze_cohort(cohort, [{"name": "a", "measure": "latency_ms", "aoi": "face"}]).analyses["a"]
    assert result.trial_table["value"].to_list() == [620, 220, 640, 240, 660, 260]
