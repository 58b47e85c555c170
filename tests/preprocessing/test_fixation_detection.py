from functools import partial

import numpy as np
import polars as pl
import pytest
from coded_fixations import (
    compute_confusion_matrix,
    compute_kappa,
    detect_via_convert,
    list_infant_trials,
    read_trial,
)
from gaze_builders import concatenate_trials, make_samples, simulate_reading
from hypothesis import example, given
from hypothesis import strategies as st

from gazefold import InputError
from gazefold.config.detection import DetectionConfig
from gazefold.preprocessing.fixations.detection import detect_fixations, extract_vendor_fixations

DETECTORS = [
    DetectionConfig(),
    DetectionConfig(method="ivt", velocity_px_s=1500),
    DetectionConfig(method="idt", dispersion_px=50),
]
parametrize_detectors = pytest.mark.parametrize("settings", DETECTORS, ids=lambda settings: settings.method)
LOST = (None, None)


@parametrize_detectors
@pytest.mark.parametrize("rate_hz", [30, 50, 60, 120, 300, 1000, 2000])
def test_three_fixations_are_detected_at_any_rate(settings, rate_hz):
    samples = make_samples((400, 100, 100), (300, 500, 100), (500, 500, 400), rate_hz=rate_hz, noise=2)
    fixations = detect_fixations(samples, settings)
    assert fixations["x_px", "y_px"].to_numpy() == pytest.approx(
        np.array([[100, 100], [500, 100], [500, 400]]), abs=3
    )
    assert fixations["duration_ms"].to_list() == pytest.approx([400, 300, 500], abs=45)
    assert fixations["after_saccade"].to_list() == [False, True, True]


@parametrize_detectors
@pytest.mark.parametrize("gap", [(500, *LOST), (500,)], ids=["null rows", "no rows"])
@pytest.mark.parametrize(
    "next_position", [(100, 100), (600, 400)], ids=["same position", "different position"]
)
def test_fixations_and_saccades_do_not_span_gaps(settings, gap, next_position):
    fixations = detect_fixations(make_samples((400, 100, 100), gap, (400, *next_position), noise=1), settings)
    assert fixations["start_ms"].to_list() == pytest.approx([0, 900], abs=20)
    assert fixations["duration_ms"].max() <= 400 and not fixations["after_saccade"].any()


@parametrize_detectors
@pytest.mark.parametrize(
    ("lost_ms", "flicker_ms", "count"), [(70, 75, 1), (80, 75, 2), (80, 100, 1), (10, 0, 2)]
)
def test_only_gaps_up_to_flicker_ms_are_bridged(settings, lost_ms, flicker_ms, count):
    samples = make_samples((300, 100, 100), (lost_ms, *LOST), (300, 100, 100), noise=1)
    assert detect_fixations(samples, settings.model_copy(update={"flicker_ms": flicker_ms})).height == count


@parametrize_detectors
def test_saccade_in_short_gap_ends_fixation_and_is_not_measured(settings):
    fixations = detect_fixations(
        make_samples((300, 100, 100), (40, *LOST), (300, 400, 100), noise=1), settings
    )
    assert (
        fixations["x_px"].to_list() == pytest.approx([100, 400], abs=1)
        and not fixations["after_saccade"].any()
    )


@parametrize_detectors
def test_lost_single_sample_and_constant_trials(settings):
    lost, single, still = (
        make_samples((500, *LOST)),
        make_samples((10, 5, 5)),
        make_samples((500, 0.1, 1234.567)),
    )
    for trial in (lost, single):
        assert detect_fixations(trial, settings).is_empty()
    fixations = detect_fixations(concatenate_trials(lost, still, single, still, lost), settings)
    assert fixations["trial", "start_ms", "duration_ms", "dispersion_x_px"].rows() == [
        (2, 0, 500, 0),
        (4, 0, 500, 0),
    ]


@parametrize_detectors
@pytest.mark.parametrize(
    "distort_timestamps",
    [np.floor, lambda time: time + np.random.default_rng(0).uniform(-0.12, 0.12, len(time))],
    ids=["duplicate timestamps", "jitter"],
)
def test_coarse_and_jittery_time_stamps_at_2000_hz(settings, distort_timestamps):
    samples = make_samples((400, 100, 100), (300, 500, 100), rate_hz=2000, noise=1)
    exact = detect_fixations(samples, settings)
    fixations = detect_fixations(
        samples.with_columns(time_ms=distort_timestamps(samples["time_ms"].to_numpy())), settings
    )
    assert fixations["duration_ms"].to_list() == pytest.approx(exact["duration_ms"].to_list(), abs=1.5)
    assert fixations["after_saccade"].to_list() == [False, True]


@pytest.mark.parametrize("share", [0.2, 0.6])
def test_random_sample_loss_preserves_fixations(share):
    samples = make_samples(*[(500, 100, 100), (500, 400, 100)] * 5, rate_hz=300, noise=5)
    is_tracked = pl.Series(np.random.default_rng(0).random(samples.height) > share)
    fixations = detect_fixations(samples.with_columns(pl.when(is_tracked).then(pl.col("x_px", "y_px"))))
    assert (
        fixations["x_px"].to_list() == pytest.approx([100, 400] * 5, abs=4)
        and fixations["duration_ms"].mean() > 380
    )


@pytest.mark.parametrize("spike_ms", [10, 30])
def test_spike_does_not_change_fixation_count_position_or_dispersion(spike_ms):
    segments = (300, 100, 100), (spike_ms, 400, 300), (300, 100, 100), (300, 600, 100)
    fixations = detect_fixations(make_samples(*segments, noise=2))
    assert fixations.height == 2 and fixations["duration_ms"][0] > 580
    assert fixations["x_px", "y_px"].row(0) == pytest.approx((100, 100), abs=1)
    assert all(4 < size < 15 for size in fixations["dispersion_x_px", "dispersion_y_px"].row(0))


@pytest.mark.parametrize(("rate_hz", "noise"), [(30, 0.05), (50, 0.05), (60, 0.15), (250, 0.1), (1000, 0.01)])
def test_the_small_saccades_of_reading_are_found_in_any_unit(rate_hz, noise):
    samples, midpoints, durations = simulate_reading(rate_hz, noise)
    fixations = detect_fixations(samples)
    fixation_indices = np.searchsorted(fixations["start_ms"], midpoints)
    assert len(set(fixation_indices)) >= 0.93 * len(midpoints) and fixations.height <= 1.05 * len(midpoints)
    assert fixations["duration_ms"].median() == pytest.approx(np.median(durations), rel=0.2)
    for scale in (1e-3, 4096):
        rescaled = detect_fixations(samples.with_columns((pl.col("x_px", "y_px") + 7) * scale))
        assert rescaled["start_ms", "duration_ms"].equals(fixations["start_ms", "duration_ms"])


def test_threshold_adapts_to_trial_noise():
    segments = [(500, 100, 100), (500, 400, 100)] * 4
    low_noise_samples = make_samples(*((ms, x / 20, y) for ms, x, y in segments), rate_hz=300, noise=0.5)
    fixations = detect_fixations(
        concatenate_trials(low_noise_samples, make_samples(*segments, rate_hz=300, noise=25))
    )
    assert fixations["trial"].to_list() == [1] * 8 + [2] * 8


def test_downsampling_matches_recording_at_lower_rate():
    fast, _, _ = simulate_reading(300, 0.1)
    downsampled, slow = (
        detect_fixations(fast, DetectionConfig(rate_hz=60)),
        detect_fixations(fast.gather_every(5)),
    )
    assert downsampled["start_ms", "duration_ms", "x_px"].to_numpy() == pytest.approx(
        slow["start_ms", "duration_ms", "x_px"].to_numpy()
    )


segments = st.tuples(st.integers(5, 400), st.sampled_from([(), LOST, (100, 100), (130, 100), (700, 500)]))
recordings = st.lists(st.lists(segments, min_size=1, max_size=8), min_size=1, max_size=3)


@parametrize_detectors
@given(recordings, st.sampled_from([30, 120, 500]), st.sampled_from([0, 3]), st.sampled_from([None, 50]))
@example(trials=[[(5, (100, 100))], [(9, LOST)]], rate_hz=120, noise=0, common_hz=None)
def test_fixations_are_valid_and_independent_of_other_participants(
    settings, trials, rate_hz, noise, common_hz
):
    settings = settings.model_copy(update={"rate_hz": common_hz})
    samples = concatenate_trials(
        *(
            make_samples(*((ms, *position) for ms, position in trial), rate_hz=rate_hz, noise=noise)
            for trial in trials
        )
    )
    fixations = detect_fixations(samples, settings)
    other = concatenate_trials(make_samples((300, 9e5, 9), noise=50), participant_id="0")
    assert detect_fixations(pl.concat([other, samples]), settings).filter(participant="a").equals(fixations)
    ends = fixations.select(
        (pl.col("start_ms") + pl.col("duration_ms")).shift().over("trial") - pl.col("start_ms")
    )
    assert (ends.to_series().drop_nulls() < 1e-6 + (20 if common_hz else 0)).all()
    for trial, start, duration, x in fixations["trial", "start_ms", "duration_ms", "x_px"].rows():
        inside = samples.filter(
            pl.col("time_ms").is_between(start, start + duration - 0.01), trial=trial
        ).drop_nulls("x_px")
        assert duration >= 49.5 and inside["x_px"].min() - 1e-6 <= x <= inside["x_px"].max() + 1e-6
        assert inside["time_ms"].diff().max() - 1000 / rate_hz <= 75.01


def test_fixation_has_mean_pupil_and_modal_aoi_of_tracked_samples():
    samples = make_samples((50, 1, 1), (40, *LOST), (30, 1, 1), (40, 9, 9)).with_columns(
        event=pl.lit("fixation"),
        event_index=pl.Series([1] * 12 + [2] * 4),
        pupil_mm=pl.Series([3, None, 3, 3, 3, *[9] * 4, 5, 5, 6, *[None] * 4], dtype=pl.Float64),
        aoi=pl.Series(
            [
                "eyes",
                "nose",
                "nose",
                "nose",
                "eyes",
                *["nose"] * 4,
                "eyes",
                "eyes",
                None,
                None,
                None,
                None,
                "ear",
            ]
        ),
    )
    assert extract_vendor_fixations(samples)["duration_ms", "pupil_mm", "aoi"].rows() == [
        (120, 4, "eyes"),
        (40, None, None),
    ]


def test_thresholds_in_degrees_need_the_geometry():
    with pytest.raises(InputError, match=r"distance_cm, or \[detection\] velocity_px_s"):
        detect_fixations(make_samples((300, 1, 1)), DetectionConfig(method="ivt"))


@pytest.mark.filterwarnings("ignore")
def test_ivt_and_idt_match_pymovements():
    events = pytest.importorskip("pymovements.events")
    samples, _, _ = simulate_reading(1000, 0.002)
    positions = samples["x_px", "y_px"].to_numpy()
    velocities = 1000 * np.diff(positions, axis=0, append=positions[-1:])
    for expected, settings in (
        (
            events.ivt(velocities, velocity_threshold=20, minimum_duration=60),
            DetectionConfig(method="ivt", velocity_px_s=20, window_ms=0),
        ),
        (
            events.idt(positions, dispersion_threshold=0.4, minimum_duration=100),
            DetectionConfig(method="idt", dispersion_px=0.4),
        ),
    ):
        actual = detect_fixations(samples, settings)
        assert actual["start_ms"].to_list() == pytest.approx(expected.frame["onset"].to_list(), abs=2)
        assert actual["duration_ms"].to_list() == pytest.approx(expected.frame["duration"].to_list(), abs=3)


def test_agreement_with_human_coders_on_held_out_infants(shared_data, tmp_path):
    trials = [read_trial(path) for path in list_infant_trials(shared_data / "coded-fixations", held_out=True)]
    detect = partial(detect_via_convert, directory=tmp_path)
    assert compute_kappa(sum(compute_confusion_matrix(trial, detect) for trial in trials)) >= 0.85
    assert (
        compute_kappa(sum(compute_confusion_matrix(trial.gather_every(5), detect) for trial in trials))
        >= 0.82
    )
