"""Small inputs that were once read wrongly with no error, each with its expected values."""

from pathlib import Path

import polars as pl
import pytest
from reader_builders import get_exclusion_counts

from gazefold import convert
from gazefold.io.readers.eyelink import BETWEEN_TRIALS
from gazefold.io.readers.table_conversion import GARBLED_ROW

INPUTS = Path(__file__).with_name("regressions")


def convert_input(name, **options):
    return convert(INPUTS / name, **options)


def count_lost(result):
    return result.samples["x_px"].null_count(), result.samples.height


def test_asc_variables_before_start_belong_to_next_trial():
    trials = convert_input("asc-variables-before-start").trials
    assert trials["stimulus"].to_list() == trials["image"].to_list() == ["cat.png", "dog.png", "owl.png"]


def test_asc_trial_result_ends_trial():
    result = convert_input("asc-trial-result")
    assert result.fixations["trial", "stimulus", "duration_ms"].rows() == [
        (1, "face.png", pytest.approx(1000, abs=20)),
        (2, "toy.png", pytest.approx(1000, abs=20)),
    ]
    assert get_exclusion_counts(result) == {BETWEEN_TRIALS: 1500}


def test_asc_missing_value_is_lost():
    result = convert_input("asc-missing-value")
    assert (count_lost(result), result.fixations.height) == ((300, 700), 2)


def test_asc_message_continuation_is_no_sample():
    samples = convert_input("asc-multiline-message").samples
    assert (samples.height, samples["time_ms"][0]) == (450, 5000)


def test_asc_successive_images_are_separate_stimuli():
    samples = convert_input("asc-successive-images").samples
    assert samples.group_by("stimulus", maintain_order=True).len().rows() == [
        ("cross.png", 500),
        ("face.png", 500),
    ]


def test_asc_trial_var_data_and_interest_areas_are_read():
    fixations = convert_input("asc-trial-var-data").fixations
    assert fixations["stimulus", "cond", "aoi"].rows() == [("face.png", "social", "eyes")]


def test_asc_href_events_use_screen_positions():
    result = convert_input("asc-href-events")
    assert result.fixations["x_px", "y_px"].rows() == [(400, 300), (900, 500), (600, 800)]
    assert result.trials["position_unit"].to_list() == ["px"]


def test_joined_messages_are_split():
    samples = convert_input("joined-messages").samples
    assert samples.group_by("stimulus", maintain_order=True).len().rows() == [
        (name, 450) for name in ("cat.png", "dog.png", "owl.png")
    ]


def test_clock_restart_separates_fixation_trials():
    fixations = convert_input("clock-restart").fixations
    assert fixations["trial", "condition"].rows() == [(1, "social")] * 3 + [(2, "object")] * 3


def test_unstated_lost_code_is_lost():
    result = convert_input("lost-code-1e8")
    assert count_lost(result) == (2 * 30, 2 * 450)
    assert result.fixations["participant"].to_list() == ["k1"] * 3 + ["k2"] * 3


def test_off_screen_outliers_do_not_merge_fixations():
    assert convert_input("off-screen-outliers").fixations.height == 3


def test_gazepoint_samples_without_fixation_id_are_grouped():
    durations = convert_input("gazepoint-no-fixation-id").fixations["duration_ms"]
    assert durations.to_list() == pytest.approx([300] * 3, abs=20)


def test_pro_lab_aoi_names_keep_their_hyphens():
    assert convert_input("prolab-aoi-names").fixations["aoi"].to_list() == ["Eye - left", "Hand - left"]


def test_pro_lab_calibration_is_excluded():
    trials = convert_input("prolab-calibration").trials
    assert trials.select("stimulus", pl.col("left_out").is_not_null()).rows() == [
        ("Eyetracker Calibration", True),
        ("face", False),
    ]


def test_inactive_aoi_has_no_measures(tmp_path):
    convert_input("studio-inactive-aois", aois=tmp_path / "aois.csv")
    measures = pl.read_csv(tmp_path / "aois.csv").filter(aoi="Face").drop_nulls("dwell_ms")
    assert measures["stimulus"].to_list() == ["a.avi"]


def test_media_coordinates_are_relative_to_stimulus():
    result = convert_input("studio-media-coordinates")
    assert result.samples["x_px", "y_px"].row(0) == (100, 100)
    assert any("stimulus's pixels" in note for note in result.notes)


def test_boolean_aoi_hits_are_read():
    assert convert_input("aoi-hit-booleans").fixations["aoi"].to_list() == ["Target", "Other", None]


def test_garbled_row_is_excluded_and_counted():
    result = convert_input("corrupt-row")
    assert (result.samples.height, get_exclusion_counts(result)[GARBLED_ROW]) == (107, 1)


def test_bids_eyes_merge_whatever_their_labels():
    result = convert_input("bids-eye-labels")
    assert (result.trials.height, result.samples.height) == (1, 200)
    assert result.samples["x_px"].mean() == pytest.approx(500, abs=0.1)


def test_bids_origin_applies_to_degrees():
    samples = convert_input("bids-centered-degrees").samples
    assert samples["x_px", "y_px"].mean().row(0) == pytest.approx((605, 295), abs=0.5)


def test_bids_eye_in_head_is_not_screen_gaze():
    trials = convert_input("bids-eye-in-head").trials
    assert trials["position_unit", "device", "screen_width_px"].rows() == [("deg", "head-mounted", None)]


def test_bids_nanoseconds_are_converted():
    assert convert_input("bids-nanoseconds").samples["time_ms"].diff().to_list() == [None] + [5] * 199


def test_bids_distance_may_be_vector():
    assert convert_input("bids-distance-vector").trials["px_per_deg"][0] == pytest.approx(20.9, abs=0.05)


def test_bids_event_durations_in_milliseconds_are_detected():
    fixations = convert_input("bids-event-durations", detector="vendor").fixations
    assert fixations["duration_ms"].to_list() == pytest.approx([72, 200], abs=1)
