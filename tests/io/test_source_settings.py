"""Lost codes, and the `[[gaze]]` keys that say how to read a lab's own table."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reader_builders import format_tsv, get_exclusion_counts, get_positions, read_files

from gazefold import InputError
from gazefold.io.readers.table_conversion import GARBLED_ROW

COLUMNS = {"time": "t", "x": "x", "y": "y"}
SCREEN = {"size_px": (1000, 800), "size_cm": (50, 40), "distance_cm": 60}
LOST = (None, None)


@settings(max_examples=25)
@given(
    st.integers(0, 10**6),
    st.sampled_from([1e8, -32768, 32767, 9999, -9999, -999, -100, -1, 0, np.nan, np.inf]),
    st.booleans(),
)
def test_any_lost_code_is_masked_and_gaze_is_kept(tmp_path_factory, seed, code, has_screen):
    rng = np.random.default_rng(seed)
    gaze = (np.repeat(rng.uniform(50, 700, (5, 2)), 40, axis=0) + rng.normal(0, 2, (200, 2))).round()
    is_lost = np.repeat(rng.random(50) < rng.uniform(0.05, 0.8), 4)
    gaze[is_lost] = code
    path = tmp_path_factory.getbasetemp() / "codes.csv"
    pl.DataFrame(gaze, ["x", "y"]).with_columns(t=10 * pl.row_index()).write_csv(path)
    samples = read_files(path, columns=COLUMNS, screen=SCREEN if has_screen else {}).recordings.samples
    np.testing.assert_array_equal(samples["x_px"].is_null(), is_lost)


@pytest.mark.parametrize(
    "source", [{"origin": "center", "screen": SCREEN}, {"units": {"position": "arbitrary"}}]
)
def test_gaze_on_negative_diagonal_is_not_lost(read_content, source):
    gaze = (
        np.repeat([[-200, -200], [100, -50], [-90, 60]], 100, axis=0)
        + np.random.default_rng(0).normal(0, 1, (300, 2))
    ).round()
    text = pl.DataFrame(gaze, ["x", "y"]).with_columns(t=10 * pl.row_index()).write_csv()
    assert LOST not in get_positions(read_content(text, columns=COLUMNS, **source))


def test_zero_is_gaze_at_centered_origin_unless_isolated(read_content):
    noisy = np.random.default_rng(0).normal(0, 1, (200, 2)).round().tolist()
    for positions, lost_count in (([*noisy, [300, 200]], 0), ([[0, 0]] * 20 + [[300, 200], [-300, 100]], 20)):
        text = (
            pl.DataFrame(positions, ["x", "y"], orient="row").with_columns(t=10 * pl.row_index()).write_csv()
        )
        assert (
            get_positions(read_content(text, columns=COLUMNS, origin="center", screen=SCREEN)).count(LOST)
            == lost_count
        )


def test_large_positions_of_unknown_scale_are_kept(read_content):
    result = read_content(format_tsv("t|x|y", "0|20000|15000", "10|32767|5"), columns=COLUMNS)
    assert get_positions(result) == [(20000, 15000), LOST]


def test_vendor_blink_is_lost_unless_other_eye_has_event(read_content):
    header = "RecordingTime [ms]|" + "|".join(
        f"Category {side}|Point of Regard {side} X [px]|Point of Regard {side} Y [px]"
        for side in ("Left", "Right")
    )
    rows = (
        "0|Blink|300|900|Blink|310|900",
        "20|Blink|300|900|Fixation|500|400",
        "40|Blink|300|900|-|310|900",
    )
    assert get_positions(read_content(format_tsv(header, *rows))) == [LOST, (500, 400), LOST]


@pytest.mark.parametrize(
    ("origin", "unit", "cells"),
    [
        (None, "px", "600|200"),
        ("bottom-left", "px", "600|600"),
        ("centre", "px", "100|200"),
        ("bottom left", "normalized", "0.6|0.75"),
        ("center", "normalized", "0.1|0.25"),
        ("center", "cm", "5|10"),
        (None, "height", "0.125|0.25"),
        (None, "norm", "0.2|0.5"),
        ("center", "deg", "4.7745|9.549"),
        (None, "deg", "4.7745|-9.549"),
    ],
)
def test_origin_and_unit_give_top_left_pixels(read_content, origin, unit, cells):
    result = read_content(
        format_tsv("t|x|y", f"0|{cells}"),
        columns=COLUMNS,
        origin=origin,
        units={"position": unit},
        screen=SCREEN,
    )
    assert get_positions(result) == [pytest.approx((600, 200), abs=0.01)]


def test_origin_without_screen_is_not_pixels(read_content):
    result = read_content(format_tsv("t|x|y", "0|5|6"), columns=COLUMNS, origin="bottom-left")
    assert result.recordings.trials["position_unit"].to_list() == ["arbitrary"]
    assert "[screen] size_px" in result.notes[0]


@pytest.mark.parametrize(("header", "units"), [("t [ns]", {}), ("t", {"time": "ns"}), ("t", {})])
def test_nanoseconds_are_converted(read_content, header, units):
    rows = (f"{10**12 + 5_000_000 * n}|5|6" for n in range(10))
    result = read_content(format_tsv(f"{header}|x|y", *rows), columns=COLUMNS | {"time": header}, units=units)
    assert result.recordings.samples["time_ms"].to_list() == [1e6 + 5 * n for n in range(10)]


def test_stated_rate_gives_times_through_empty_rows(read_content):
    text, columns = "x,y\n5,6\n,\n7,8\n,\n", {"x": "x", "y": "y"}
    samples = read_content(text, columns=columns, rate_hz=50).recordings.samples
    assert samples["time_ms", "x_px"].rows() == [(0, 5), (20, None), (40, 7)]
    with pytest.raises(InputError, match="rate_hz"):
        read_content(text, columns=columns)


def test_stated_encoding_separator_and_decimal_mark_are_used(read_content):
    text = "t:x:y:s\n0:1,250:2,500:лицо\n".encode("cp1251")
    source = {"columns": COLUMNS | {"stimulus": "s"}, "separator": ":", "decimal": ","}
    samples = read_content(text, encoding="cp1251", **source).recordings.samples
    assert samples["x_px", "y_px", "stimulus"].rows() == [(1.25, 2.5, "лицо")]
    with pytest.raises(InputError, match='not in encoding = "utf-8"'):
        read_content(text, encoding="utf-8", **source)


def test_change_of_stated_variable_starts_trial(read_content):
    text = format_tsv("t|x|y|Condition", "0|5|6|social", "10|5|6|social", "20|5|6|object")
    trials = read_content(text, columns=COLUMNS, variables=["Condition"]).recordings.trials
    assert trials["trial", "Condition"].rows() == [(1, "social"), (2, "object")]
    with pytest.raises(InputError, match=r'no column "Conditon".*Did you mean "Condition"'):
        read_content(text, columns=COLUMNS, variables=["Conditon"])


def test_aoi_without_positions_keeps_tracking_flag(read_content):
    text = format_tsv("t|a|ok", "0|face|1", "10||1", "20|face|0")
    result = read_content(text, columns={"time": "t", "aoi": "a", "valid": "ok"}, valid=[1])
    assert result.recordings.samples["aoi", "tracked"].rows() == [("face", True), (None, True), (None, False)]
    with pytest.raises(InputError, match="Name its columns"):
        read_content(text, columns={"time": "t", "aoi": "a", "x": "ok"})


def test_few_garbled_rows_are_excluded_and_many_are_refused(read_content):
    def read_garbled(count):
        rows = (f"{10 * n}|{'5#7' if 0 < n <= count else 5}|6" for n in range(200))
        return read_content(format_tsv("t|x|y", *rows), columns=COLUMNS)

    assert get_exclusion_counts(read_garbled(4)) == {GARBLED_ROW: 4}
    with pytest.raises(InputError, match='row 3: x is "5#7", which is not a number'):
        read_garbled(5)


@pytest.mark.parametrize(
    ("name", "content", "advice"),
    [
        ("a.h5", b"\x89HDF\r\n\x1a\n", "HDF5 file that ioHub did not write"),
        ("a.hdf5", b"\x89HDF\r\n\x1a\ndata_collection", "damaged or incomplete ioHub file"),
        ("a.edf", b"0       X X X X", "not an EyeLink file"),
        ("a.csv", b"Row,Timestamp,SourceStimuliName,GSR\n1,2,a,3\n", "iMotions export without gaze"),
        ("a.csv", b"trial_type,time_elapsed,rt\nhtml,1,2\n", "jsPsych file without WebGazer"),
        ("a.csv", b"pupil_timestamp,world_index,diameter\n1,2,3\n", "Pupil Labs file without gaze"),
        ("a.csv", b"", "is empty"),
    ],
)
def test_refusal_names_file_and_cause(read_content, name, content, advice):
    with pytest.raises(InputError, match=f"{name} .*{advice}"):
        read_content(content, name)
