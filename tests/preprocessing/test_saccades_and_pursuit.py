from pathlib import Path

import numpy as np
import polars as pl
import pytest
from coded_fixations import compute_confusion_matrix, compute_kappa
from eyelink_saccades import count_matched_onsets, read_asc_saccades
from gaze_builders import make_samples
from hypothesis import given
from hypothesis import strategies as st
from simulated_saccades import compute_pursuit_recall, simulate_pursuit, simulate_saccades

from gazefold import convert
from gazefold.config.detection import DetectionConfig
from gazefold.preprocessing.fixations.detection import detect_events, detect_fixations


def build_trials(samples, px_per_deg=None):
    return (
        samples.select("participant", "visit", "trial")
        .unique()
        .with_columns(
            screen_width_px=1920.0, screen_height_px=1080.0, px_per_deg=pl.lit(px_per_deg, pl.Float64)
        )
    )


@pytest.mark.parametrize(("rate_hz", "noise"), [(500, 0.02), (1000, 0.01), (2000, 0.01)])
def test_fixations_exclude_post_saccadic_oscillations(rate_hz, noise):
    samples, _ = simulate_saccades(rate_hz, noise)
    trial = samples.select("coded", time="time_ms")
    assert compute_kappa(compute_confusion_matrix(trial, lambda _: detect_fixations(samples))) > 0.88


@pytest.mark.parametrize(("rate_hz", "noise"), [(250, 0.05), (500, 0.03), (1000, 0.01)])
def test_saccade_measures_match_simulated_kinematics(rate_hz, noise):
    samples, expected = simulate_saccades(rate_hz, noise)
    samples = samples.with_columns(pl.col("x_px") * 40 + 960, pl.col("y_px") * 40 + 540)
    saccades = detect_events(samples, trials=build_trials(samples, 40)).saccades
    assert saccades.height == pytest.approx(expected.height, abs=2)
    pairs = saccades.join_asof(expected, on="start_ms", strategy="nearest", tolerance=6).drop_nulls(
        "amplitude"
    )
    assert pairs.height >= 0.9 * expected.height
    for actual, true in [
        ("amplitude_deg", "amplitude"),
        ("peak_velocity_deg_s", "peak_velocity"),
        ("duration_ms", "duration_ms_right"),
    ]:
        assert (pairs[actual] / pairs[true] - 1).abs().median() < 0.15


@pytest.mark.parametrize("settings", [DetectionConfig(), DetectionConfig(method="ivt", velocity_px_s=1500)])
def test_no_saccade_spans_lost_tracking(settings):
    samples = make_samples((300, 100, 100), (300, 400, 500), (40, None, None), (300, 900, 500), noise=1)
    saccades = detect_events(samples, settings).saccades
    assert saccades["amplitude_px"].to_list() == pytest.approx([500], abs=5)
    assert saccades["amplitude_deg"].to_list() == [None]


def test_saccade_onsets_agree_with_eyelink(shared_data):
    counts = [
        count_matched_onsets(*read_asc_saccades(shared_data / "exports" / "eyelink" / f"{name}.asc"))
        for name in ("binoRemote500", "mono500", "bino250")
    ]
    matched_count, detected_count, expected_count = np.sum(counts, axis=0)
    assert 2 * matched_count / (detected_count + expected_count) >= 0.9


@pytest.mark.parametrize(("rate_hz", "noise"), [(120, 0.1), (500, 0.03)])
def test_pursuit_is_marked_and_drift_is_not(rate_hz, noise):
    assert compute_pursuit_recall(simulate_pursuit(rate_hz, noise, velocity=8)) > 0.75
    assert detect_fixations(simulate_saccades(rate_hz, noise)[0])["pursuit"].mean() < 0.05


def test_undetected_step_is_not_pursuit():
    samples = make_samples((600, 100, 100), (600, 108, 100), (600, 900, 100), rate_hz=300, noise=3)
    assert detect_fixations(samples)["pursuit"].to_list() == [False, False]


OFF_SCREEN_POSITIONS = [(2400, 500), (900, -400)]
FAR_POSITIONS = [(1e8, 1e8), (-32768, -32768), (-5210, 9400), (9999, 400)]


@pytest.mark.parametrize("has_screen", [True, False])
@given(data=st.data(), rate_hz=st.sampled_from([60, 120, 500]), seed=st.integers(0, 20))
def test_outlier_bursts_equal_lost_samples(has_screen, data, rate_hz, seed):
    samples, _ = simulate_saccades(rate_hz, 0.05, seed, count=12)
    samples = samples.with_columns(
        (pl.col("x_px") * 20 + 960).clip(0, 1920), (pl.col("y_px") * 20 + 540).clip(0, 1080)
    )
    positions = st.sampled_from(FAR_POSITIONS + OFF_SCREEN_POSITIONS * has_screen)
    bursts = data.draw(st.lists(st.tuples(st.integers(0, 400), st.integers(4, 80), positions), max_size=4))
    corrupted, blanked = samples, samples
    for index, (delay_ms, duration_ms, (x, y)) in enumerate(bursts):
        in_burst = (pl.col("time_ms") - 700 * index - delay_ms).is_between(0, duration_ms)
        corrupted = corrupted.with_columns(
            x_px=pl.when(in_burst).then(x).otherwise("x_px"), y_px=pl.when(in_burst).then(y).otherwise("y_px")
        )
        blanked = blanked.with_columns(pl.when(~in_burst).then(pl.col("x_px", "y_px")))
    trials = build_trials(samples) if has_screen else None
    actual, expected = detect_events(corrupted, trials=trials), detect_events(blanked, trials=trials)
    assert actual.fixations.equals(expected.fixations) and actual.saccades.equals(expected.saccades)
    assert expected.fixations.height >= 5


def test_long_look_beside_the_screen_is_a_fixation():
    samples = make_samples((400, 900, 500), (400, 2300, 500), (400, 900, 500), noise=2)
    fixations = detect_fixations(samples, trials=build_trials(samples))
    assert fixations["x_px"].to_list() == pytest.approx([900, 2300, 900], abs=2)


def test_pursuit_can_be_excluded():
    samples = simulate_pursuit(120, 0.1, velocity=8)
    marked = detect_fixations(samples)
    remaining = detect_fixations(samples, DetectionConfig(adaptive={"keep_pursuit": False}))
    assert marked["pursuit"].any()
    assert remaining["start_ms"].equals(marked.filter(pursuit=False)["start_ms"])


def test_microsaccade_on_a_precise_tracker_does_not_end_a_fixation():
    samples = make_samples((1000, 900, 500), (1000, 908, 500), (1000, 950, 500), rate_hz=1000, noise=0.2)
    assert detect_fixations(samples).height == 3
    assert detect_fixations(samples, trials=build_trials(samples)).height == 2


def test_convert_ignores_off_screen_outliers_and_writes_saccades(tmp_path):
    result = convert(Path(__file__).with_name("off-screen-outliers.tsv"), saccades=tmp_path / "saccades.csv")
    assert result.fixations["x_px"].to_list() == pytest.approx([400, 900, 600], abs=1)
    assert result.fixations["duration_ms"].to_list() == pytest.approx([300] * 3, abs=20)
    assert pl.read_csv(tmp_path / "saccades.csv")["amplitude_px"].to_list() == pytest.approx(
        [539, 424], abs=3
    )
