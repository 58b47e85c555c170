"""The measures, on typed trials whose values are known."""

import numpy as np
import polars as pl
import pytest

from gazefold import InputError, load_cohort, read_study
from gazefold.analyses.planned.measures.pupil import clean_pupil_trace
from gazefold.analyses.planned.measures.resolution import resolve_measure
from gazefold.analyses.planned.measures.timeline import GazeTimeline
from gazefold.config.analyses import AnalysisConfig

# One character is 100 ms in an AOI. A dot is tracked gaze outside the AOIs, and a dash is lost tracking.
TRIALS = ["ccceee.mee", "cc-eeee-ee", "eemmcc....", "cccccccccc"]
AOI_NAMES = {"c": "centre", "e": "eyes", "m": "mouth"}
GROUPS = '[aoi_rules]\ngroups = { face = ["eyes", "mouth"] }\n'


def load_table(directory, table, settings):
    table.write_csv(directory / "gaze.csv")
    (directory / "study.toml").write_text(settings)
    return load_cohort(read_study(directory), labelled=False)


def compute_values(cohort, **settings):
    config = AnalysisConfig(name="test", **settings)
    table = resolve_measure(config, cohort, GazeTimeline(cohort.recordings)).compute_values()
    if config.type == "time-course":
        return table.filter(row=0)["value"].to_list()
    return [dict(table["row", "value"].rows()).get(row) for row in range(cohort.recordings.trials.height)]


@pytest.fixture(scope="module", params=["samples", "fixations"])
def cohort(request, tmp_path_factory):
    step_ms = 10 if request.param == "samples" else 100
    rows = [
        ("P1", trial, "face.png", time, AOI_NAMES.get(code := text[time // 100]), int(code != "-"))
        for trial, text in enumerate(TRIALS)
        for time in range(0, 1000, step_ms)
    ]
    table = pl.DataFrame(rows, ["id", "trial", "item", "t", "area", "ok"], orient="row")
    columns = 'participant = "id", trial = "trial", stimulus = "item", aoi = "area"'
    if request.param == "samples":
        source = f'[[gaze]]\nvalid = [1]\ncolumns = {{ {columns}, time = "t", valid = "ok" }}'
    else:
        columns += ', start = "t", duration = "d", x = "x", y = "y", order = "n"'
        # A gap in the fixations' numbers is lost tracking.
        table = (
            table.with_row_index("n")
            .filter(ok=1)
            .with_columns(d=100, x=pl.col("t") / 10 + 5, y=50 + pl.col("trial"))
        )
        source = f"[[fixations]]\ncolumns = {{ {columns} }}"
    settings = f'{GROUPS}{source}\nfiles = "gaze.csv"\nunits = {{ time = "ms" }}\n'
    return load_table(tmp_path_factory.mktemp("measures"), table, settings)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"measure": "aoi_share", "aoi": "eyes"}, [0.5, 0.75, 0.2, 0]),
        ({"measure": "aoi_share", "aoi": "face"}, [0.6, 0.75, 0.4, 0]),
        ({"measure": "aoi_share", "aoi": "Eyes", "among": ["eyes", "mouth"]}, [5 / 6, 1, 0.5, None]),
        ({"measure": "dwell_ms", "aoi": "eyes", "window_ms": (350, 850)}, [300, 400, 0, 0]),
        (
            {"measure": "first_look", "aoi": "mouth", "among": "eyes", "window_ms": (200, 999)},
            [0, 0, 1, None],
        ),
        ({"measure": "latency_ms", "aoi": "eyes", "window_ms": (100, 1000)}, [200, 200, None, None]),
        ({"measure": "longest_look_ms", "aoi": "face"}, [300, 400, 400, 0]),
        ({"measure": "switches"}, [3, 0, 2, 0]),
        ({"measure": "switches", "among": ["face", "centre"]}, [1, 0, 1, 0]),
        (
            {"measure": "disengagement_ms", "aoi": "face", "from_aoi": "centre", "window_ms": (100, 1000)},
            [200, None, None, None],
        ),
        ({"measure": "aoi_share", "aoi": "eyes", "type": "time-course", "bin_ms": 250}, [0, 0.8, 0.4, 0.8]),
    ],
)
def test_aoi_measures(cohort, settings, expected):
    assert compute_values(cohort, **settings) == pytest.approx(expected)


def test_fixation_measures_need_fixations(cohort):
    if cohort.recordings.fixations is None:
        with pytest.raises(InputError, match="needs fixations"):
            compute_values(cohort, measure="fixation_count")
        return
    assert compute_values(cohort, measure="fixation_count", aoi="eyes") == [5, 6, 2, 0]
    assert compute_values(cohort, measure="saccade_count") == [9, 5, 9, 9]
    assert compute_values(cohort, measure="saccade_amplitude") == pytest.approx([10] * 4)
    assert compute_values(cohort, measure="fixation_duration_ms", aoi="mouth") == [100, None, 100, None]


def test_blinks_are_padded_and_only_short_gaps_are_interpolated():
    times_ms = np.arange(0.0, 3000, 10)
    expected = 3 + times_ms / 1000
    sizes = expected.copy()
    sizes[45:70], sizes[50:65], sizes[20], sizes[150:200] = 1, np.nan, 0, np.nan
    cleaned = clean_pupil_trace(times_ms, sizes, 10)
    is_missing = np.isnan(cleaned)
    assert times_ms[is_missing].tolist() == list(range(1400, 2100, 10))
    assert cleaned[~is_missing] == pytest.approx(expected[~is_missing])
    has_row = ~np.isnan(sizes)
    np.testing.assert_allclose(clean_pupil_trace(times_ms[has_row], sizes[has_row], 10), cleaned[has_row])


def test_pupil_baseline_may_precede_the_trial_window(tmp_path):
    time = pl.col("t")
    is_lost = (pl.col("trial") == 2) & (time < 400)
    table = pl.DataFrame(
        {"trial": np.repeat([1, 2], 200), "t": np.tile(np.arange(0, 2000, 10), 2)}
    ).with_columns(
        id=pl.lit("P1"), x=pl.when(~is_lost).then(300 + time % 7), y=200, size=3 + 0.5 * (time >= 1000)
    )
    columns = 'participant = "id", trial = "trial", time = "t", x = "x", y = "y", pupil = "size"'
    settings = f'[trials]\nwindow_ms = [500, 2000]\n[[gaze]]\nfiles = "gaze.csv"\ncolumns = {{ {columns} }}\n'
    cohort = load_table(tmp_path, table, settings + 'units = { time = "ms", pupil = "mm" }\n')
    pupil = {"measure": "pupil_change", "baseline_ms": (0, 500)}
    assert compute_values(cohort, **pupil, window_ms=(1000, 2000)) == pytest.approx([0.5, None])
    assert compute_values(cohort, **pupil, type="time-course", bin_ms=500) == pytest.approx([0, 0.5, 0.5])
    with pytest.raises(InputError, match="expected times from 500 to 2000"):
        compute_values(cohort, **pupil, window_ms=(0, 1000))
