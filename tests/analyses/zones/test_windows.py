import math
import statistics
from itertools import groupby, pairwise

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from zone_builders import PX_PER_DEG, make_recordings, simulate_state_samples

from gazefold.analyses.zones import windows
from gazefold.analyses.zones.windows import compute_window_features

KEY_SCHEMA = {"participant": pl.String, "visit": pl.String, "trial": pl.Int32}


def make_random_samples(seed, lost):
    """Simulate jittered 50 Hz gaze with steps below the spike threshold, some of them zero."""
    rng = np.random.default_rng(seed)
    trials = []
    for participant, visit, trial in [("A", "1", 1), ("A", "1", 2), ("A", "2", 1), ("B", None, 1)]:
        count = rng.integers(5, 170)
        steps = rng.uniform(-28, 28, (2, count)) * (rng.random(count) < 0.9)
        is_lost = (rng.random(count) < lost) & (np.arange(count) > 2)
        x, y = np.where(is_lost, np.nan, 500 + steps.cumsum(axis=1))
        columns = {
            "time_ms": rng.uniform(0, 1e6) + rng.uniform(18, 22, count).cumsum(),
            "x_px": x,
            "y_px": y,
            "written_x_px": np.nan_to_num(x),
            "written_y_px": np.nan_to_num(y),
            "pupil_mm": np.where(is_lost, np.nan, rng.uniform(2, 6, count)),
            "tracking_ratio": rng.uniform(0, 100),
            "event": rng.choice(["fixation", "saccade"], count, p=[0.8, 0.2]),
        }
        names = pl.DataFrame([(participant, visit, trial)], KEY_SCHEMA, orient="row")
        trials.append(names.join(pl.DataFrame(columns), how="cross", maintain_order="right"))
    return pl.concat(trials).fill_nan(None)


def compute_reference_windows(samples, length_ms, as_published):
    """Implement section 3.4 of the paper with a loop over windows."""
    x, y = ("written_x_px", "written_y_px") if as_published else ("x_px", "y_px")
    for _, trial in groupby(samples.to_dicts(), lambda row: [row[name] for name in KEY_SCHEMA]):
        trial = list(trial)
        for index, rows in groupby(
            trial, lambda row, t=trial[0]: (row["time_ms"] - t["time_ms"]) // length_ms
        ):
            rows = list(rows)
            gaze = [row for row in rows if row[x] is not None]
            velocities = [
                math.dist((a[x], a[y]), (b[x], b[y])) / (b["time_ms"] - a["time_ms"])
                for a, b in pairwise(rows)
                if a[x] is not None and b[x] is not None
            ]
            time_ms = rows[-1]["time_ms"] - rows[0]["time_ms"]
            fixating = compute_mean([row["event"] == "fixation" for row in gaze])
            if as_published:
                motion = sum(velocity > 0 for velocity in velocities) / len(rows)
            else:
                motion = compute_mean([velocity * 1000 / PX_PER_DEG > 30 for velocity in velocities])
            variances = [statistics.variance(row[a] for row in gaze) for a in (x, y) if len(gaze) > 1]
            yield {
                "window_index": index,
                "window_time_ms": time_ms,
                "samples": len(rows),
                "lost_share": compute_mean([row["x_px"] is None for row in rows]),
                "tracking_ratio_mean": compute_mean([row["tracking_ratio"] for row in rows]),
                "gaze_dispersion": math.sqrt(sum(variances)) if variances else None,
                "fixation_time_ms": None if fixating is None else fixating * time_ms,
                "pupil_mean": compute_mean([row["pupil_mm"] for row in rows if row["pupil_mm"]]),
                "mean_vel": compute_mean(velocities),
                "vel_p90": np.percentile(velocities, 90) if velocities else None,
                "motion_ratio": motion,
            }


def compute_mean(values):
    return sum(values) / len(values) if values else None


@given(
    st.integers(0, 10**6), st.sampled_from([0, 0.1, 0.4]), st.sampled_from([300, 1000, 2500]), st.booleans()
)
def test_features_match_reference_implementation(seed, lost, length_ms, as_published):
    samples = make_random_samples(seed, lost)
    actual = compute_window_features(make_recordings(samples), [length_ms], as_published)[length_ms]
    expected = list(compute_reference_windows(samples, length_ms, as_published))
    assert actual.height == len(expected)
    for row, expected_row in zip(actual.select(*expected[0]).to_dicts(), expected, strict=True):
        assert row == pytest.approx(expected_row, abs=1e-6)


def make_constant_samples(count=150, step_ms=20.0, **columns):
    rows = {"trial": 1, "time_ms": np.arange(count) * step_ms, "x_px": 500.0, "y_px": 400.0}
    return pl.DataFrame(rows | columns).fill_nan(None)


def compute_one_second_windows(samples, as_published=False, **options):
    return compute_window_features(make_recordings(samples, **options), [1000], as_published)[1000]


def test_feature_without_source_column_is_omitted():
    assert not {"pupil_mean", "tracking_ratio_mean", "fixation_time_ms"} & set(
        compute_one_second_windows(make_constant_samples()).columns
    )


def test_missing_rows_count_as_lost_and_interrupt_velocity():
    samples = make_constant_samples(x_px=np.repeat([100.0, 900.0], 75))
    is_lost = pl.col("time_ms").is_between(800, 1580)
    marked = compute_one_second_windows(samples.with_columns(pl.when(~is_lost).then(pl.col("x_px", "y_px"))))
    skipped = compute_one_second_windows(samples.filter(~is_lost))
    for actual in (marked, skipped):
        assert actual["lost_share"].to_list() == pytest.approx([0.2, 0.6, 0])
        assert actual["mean_vel"].to_list() == [0, 0, 0]


@pytest.mark.parametrize(("displaced_count", "spike_samples"), [(1, 1), (4, 4), (10, 0)])
def test_spikes_are_removed_and_longer_excursions_retained(displaced_count, spike_samples):
    x = np.full(50, 500.0)
    x[20 : 20 + displaced_count] = 900
    (window,) = compute_one_second_windows(make_constant_samples(50, x_px=x)).to_dicts()
    assert (window["spike_samples"], window["lost_share"]) == (spike_samples, 0)
    assert (window["gaze_dispersion"] == window["mean_vel"] == 0) == bool(spike_samples)


def test_motion_features_are_invariant_to_sampling_rate():
    slow, fast = (
        compute_one_second_windows(simulate_state_samples(1, 20, rate_hz=rate, noise_px=4))
        for rate in (50, 1000)
    )
    assert fast["motion_ratio"].to_numpy() == pytest.approx(slow["motion_ratio"].to_numpy(), abs=0.08)
    assert fast["mean_vel"].to_numpy() == pytest.approx(slow["mean_vel"].to_numpy(), rel=0.1, abs=0.2)


def test_unknown_geometry_defaults_to_screen_width_then_gaze_range():
    samples = make_constant_samples(101, x_px=np.linspace(0, 700, 101))
    assert compute_one_second_windows(samples, px_per_deg=None, width=1400)["px_per_deg"][0] == 40
    assert compute_one_second_windows(samples, px_per_deg=None, width=None)["px_per_deg"][0] == pytest.approx(
        19.6
    )


def test_as_published_drops_samples_without_coordinates_and_measures_across_them():
    x = np.r_[np.nan, np.full(9, 100.0), np.full(4, np.nan), np.full(37, 600.0)]
    (window,) = compute_one_second_windows(make_constant_samples(51, x_px=x), as_published=True).to_dicts()
    assert window["mean_vel"] == pytest.approx(500 / 100 / 45)
    assert window["motion_ratio"] == pytest.approx(1 / 46)


@pytest.mark.parametrize("as_published", [False, True])
def test_result_is_invariant_to_batch_size(monkeypatch, as_published):
    samples = make_random_samples(3, 0.2)
    expected = compute_one_second_windows(samples, as_published)
    monkeypatch.setattr(windows, "_BATCH_ROWS", 7)
    assert_frame_equal(compute_one_second_windows(samples, as_published), expected)
