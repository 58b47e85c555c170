import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gazefold import InputError, convert
from gazefold.core.cohort import Recordings
from gazefold.features.scanpath_images import UNKNOWN_SCREEN_SUFFIX, render_scanpaths
from gazefold.methods.base import Unscorable
from gazefold.methods.glcf.images import load_image_arrays

KEYS = {"participant": pl.lit("P1"), "visit": pl.lit(None, pl.String), "stimulus": pl.lit("face")}


def build_recordings(x, y, rate=60, screen=(800.0, 600.0), table="samples", **columns):
    """One participant, on a screen whose diagonal is 1000 px."""
    values = {"x_px": pl.Series(x, dtype=float), "y_px": pl.Series(np.broadcast_to(y, len(x)), dtype=float)}
    rows = pl.DataFrame({"time_ms": np.arange(len(x)) * 1000 / rate, "trial": 1} | values | columns)
    rows = rows.with_columns(**KEYS)
    sizes = {
        f"screen_{side}_px": pl.lit(size, float)
        for side, size in zip(("width", "height"), screen, strict=True)
    }
    return Recordings(**{table: rows}, trials=rows.select(*KEYS, "trial").unique().with_columns(**sizes))


def render_images(recordings, table="samples"):
    return [np.asarray(scanpath.image) for scanpath in render_scanpaths(recordings, table)]


def find_nonzero_columns(images):
    return set(np.flatnonzero(np.any(images, axis=(0, 1, 3))).tolist())


def test_channels_encode_velocity_acceleration_and_jerk_in_flipped_image():
    (image,) = render_images(build_recordings([0, 50, 100, 250, 700], 150))
    assert image.shape == (480, 640, 3)
    assert np.flatnonzero(image.any(axis=(1, 2))).tolist() == [359]
    # Steps of 50, 50, 150 and 450 px, against a cap of 250.
    expected = [[51, 128, 128], [51, 128, 128], [153, 178, 178], [255, 255, 230]]
    np.testing.assert_allclose(image[359, [20, 60, 140, 400]], expected, atol=1)


@given(st.lists(st.booleans(), min_size=12, max_size=12), st.booleans())
def test_no_line_crosses_lost_tracking(lost, rows_are_missing):
    x = [None if is_lost else 40.0 * index for index, is_lost in enumerate([False] * 8 + lost)]
    recordings = build_recordings(x, 300)
    if rows_are_missing:
        recordings = Recordings(recordings.samples.drop_nulls("x_px"), trials=recordings.trials)
    columns = find_nonzero_columns(render_images(recordings))
    for index in range(len(x) - 1):
        assert (32 * index + 16 in columns) == (None not in x[index : index + 2])


def test_gap_does_not_affect_color_of_next_segment():
    (image,) = render_images(build_recordings([0, 200, None, 600, 610, 620], 300))
    assert image[240, 483].tolist() == [10, 128, 128]


def test_trials_render_separately_and_long_trials_split_evenly():
    x = np.r_[np.linspace(0, 400, 402), 700, 710]
    scanpaths = list(render_scanpaths(build_recordings(x, 300, trial=[1] * 402 + [2] * 2), "samples"))
    assert [(scanpath.trial, scanpath.part) for scanpath in scanpaths] == [(1, 1), (1, 2), (1, 3), (2, 1)]
    assert [
        len(find_nonzero_columns([np.asarray(scanpath.image)])) for scanpath in scanpaths
    ] == pytest.approx([107, 107, 107, 9], abs=1)


@pytest.mark.parametrize("rate", [120, 300, 1200])
def test_image_is_invariant_to_sampling_rate(rate):
    def render_at_rate(rate):
        seconds = np.arange(2 * rate + 1) / rate
        return render_images(
            build_recordings(401 + 300 * np.sin(5 * seconds), 301 + 200 * np.cos(3 * seconds), rate)
        )

    np.testing.assert_allclose(render_at_rate(rate), render_at_rate(60), atol=1)


def test_fixations_are_connected_only_by_saccades():
    fixations = build_recordings(
        [0, 200, 400, 600], 300, table="fixations", after_saccade=[False, True, False, True]
    )
    columns = find_nonzero_columns(render_images(fixations, "fixations"))
    assert [column in columns for column in (80, 240, 400)] == [True, False, True]
    assert load_image_arrays(fixations, "auto", 32)["source"].tolist() == ["fixations"]


def test_unknown_screen_uses_gaze_range_and_marks_source():
    (scanpath,) = render_scanpaths(
        build_recordings(np.linspace(-3, 5, 20), 2, screen=(None, None)), "samples"
    )
    assert scanpath.source == "samples" + UNKNOWN_SCREEN_SUFFIX
    assert len(find_nonzero_columns([np.asarray(scanpath.image)])) == 640


def test_off_screen_gaze_is_clipped_at_edge():
    assert find_nonzero_columns(render_images(build_recordings([400, 1e30], 300))) == set(range(320, 640))


@pytest.mark.parametrize("x", [[None, None], [5], [1, None, 3, None, 5]])
def test_gaze_without_consecutive_samples_is_unscorable(x):
    with pytest.raises(Unscorable, match="no unbroken"):
        load_image_arrays(build_recordings(x, 300), "auto", 32)


def test_converted_images_equal_method_inputs(small_study, small_cohort, tmp_path):
    convert(small_study, images=tmp_path / "drawn")
    participant_id = small_cohort.participant_ids[0]
    image_table = pl.read_csv(tmp_path / "drawn" / "images.csv", infer_schema=False)
    assert set(image_table["participant"]) == set(small_cohort.participant_ids)
    files = image_table.filter(participant=participant_id).with_columns(
        file=f"{tmp_path}/drawn/" + pl.col("file")
    )
    loaded = load_image_arrays(Recordings(images=files), "auto", 64)
    rendered = load_image_arrays(small_cohort.recordings.select_participants([participant_id]), "auto", 64)
    assert loaded["source"].tolist() == ["samples"]
    assert all(np.array_equal(loaded[name], rendered[name]) for name in rendered)


def test_convert_raises_when_no_scanpath_can_be_rendered(shared_data, tmp_path):
    with pytest.raises(InputError, match="nothing to draw"):
        convert(shared_data / "etsp", images=tmp_path / "drawn")
    assert not (tmp_path / "drawn").exists()
