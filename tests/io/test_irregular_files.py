"""Irregular files that users of other tools have reported, each as a minimal example."""

import gzip
import io
import random
import zipfile
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st
from reader_builders import format_tsv, get_exclusion_counts, get_positions, read_files

from gazefold import InputError
from gazefold.io import source_file
from gazefold.io.truncation import TRUNCATED_LINE

COLUMNS = {"time": "t", "x": "x", "y": "y"}
BINOCULAR_COLUMNS = {"time": "t", "left_x": "lx", "left_y": "ly", "right_x": "rx", "right_y": "ry"}
PRO_LAB = (
    "Recording timestamp|Event|Event value|Gaze point left X|Gaze point left Y|Gaze point right X|"
    "Gaze point right Y|Gaze point X|Gaze point Y|Validity left|Validity right"
)
ASC = "** CONVERTED FROM a.edf\nSTART\t100 \tLEFT\tSAMPLES\tEVENTS\n"
LOST = (None, None)


def get_times(result):
    return result.recordings.samples["time_ms"].to_list()


@pytest.mark.parametrize(
    "mark", ["0|0", "0.0000|0.0", "-1|-1", ".|.", "-|-", "|", "NaN|NaN", "NA|NA", "5|", " | "]
)
def test_lost_gaze_markers_become_null(read_content, mark):
    result = read_content(format_tsv("t|x|y", "0|7|8", f"10|{mark}", "20|9|9"), columns=COLUMNS)
    assert get_positions(result) == [(7, 8), LOST, (9, 9)]


def test_sentinel_in_one_coordinate_marks_lost_gaze(read_content):
    result = read_content(format_tsv("t|x|y", "0|-9999|8", "10|-1|8"), columns=COLUMNS, lost=-9999)
    assert get_positions(result) == [LOST, (-1, 8)]


@pytest.mark.parametrize(
    ("text", "settings"),
    [
        (format_tsv(PRO_LAB, "0|||5|6|5|6|5|6|Invalid|Invalid", "8|||5|6|7|8|6|7|Invalid|Valid"), {}),
        (
            format_tsv(
                "Timestamp|GazePointXLeft|GazePointYLeft|ValidityLeft|GazePointXRight|GazePointYRight|ValidityRight",
                "0|5|6|2|5|6|2",
                "8|5|6|3|7|8|1",
            ),
            {},
        ),
        ("TIME,BPOGX,BPOGY,BPOGV\n0,0.5,0.5,0\n0.016,0.7,0.8,1\n", {"screen": {"size_px": (10, 10)}}),
        (format_tsv("TIMESTAMP|LEFT_GAZE_X|LEFT_GAZE_Y|LEFT_IN_BLINK", "0|5|6|1", "2|7|8|0"), {}),
        (format_tsv("Time|Type|L POR X [px]|L POR Y [px]|L Validity", "0|SMP|50|60|0", "4000|SMP|7|8|1"), {}),
        (
            format_tsv("t|x|y|ok", "0|5|6|False", "8|7|8|TRUE"),
            {"columns": COLUMNS | {"valid": "ok"}, "valid": True},
        ),
    ],
)
def test_invalid_flag_masks_coordinates(read_content, text, settings):
    assert get_positions(read_content(text, **settings)) == [LOST, (7, 8)]


def test_lost_eye_is_excluded_from_mean_and_screen_edge_is_valid(read_content):
    rows = ("0|0|0|800|600", "10|800|600|0|0", "20|0|412|0|412", "30|412|0|0|0")
    result = read_content(format_tsv("t|lx|ly|rx|ry", *rows), columns=BINOCULAR_COLUMNS)
    assert get_positions(result) == [(800, 600), (800, 600), (0, 412), (412, 0)]


def test_vendor_average_with_lost_eye_is_ignored(read_content):
    assert get_positions(read_content(format_tsv(PRO_LAB, "0|||0|0|800|600|400|300||"))) == [(800, 600)]


def test_smi_smoothing_artifact_does_not_bias_other_eye(read_content):
    header = "Time|Type|L POR X [px]|L POR Y [px]|R POR X [px]|R POR Y [px]"
    assert get_positions(
        read_content(format_tsv(header, "0|SMP|0.0|0.0004|800|600", "4000|SMP|10|20|30|40"))
    ) == [
        (800, 600),
        (20, 30),
    ]


def test_lost_single_sample_and_stationary_trials_are_kept(read_content):
    trials = {"a": ["|"] * 3, "b": ["|"] * 3, "c": ["5|5"], "d": ["5|5"] * 3, "e": ["5|5"] * 3}
    rows = [f"{name}|{10 * n}|{cells}" for name, samples in trials.items() for n, cells in enumerate(samples)]
    result = read_content(format_tsv("trial|t|x|y", *rows), columns=COLUMNS | {"trial": "trial"})
    assert result.recordings.trials["trial_name"].to_list() == list(trials)
    assert not result.exclusions


def test_times_ignore_stated_sampling_rate(read_content):
    head = "## Sample Rate:\t300\n" + format_tsv("Time|Type|L POR X [px]|L POR Y [px]")
    result = read_content(head + format_tsv("0|SMP|50|50", "8300|SMP|50|50", "16900|SMP|50|50"))
    assert get_times(result) == pytest.approx([0, 8.3, 16.9])


def format_asc(*samples, rate=2000):
    lines = (f"{time}|{x}|{x}|900.0|..." for time, x in samples)
    return ASC + format_tsv(f"SAMPLES|GAZE|LEFT|RATE|{rate}.00", *lines)


def test_submillisecond_samples_are_kept_and_duplicates_dropped(read_content):
    result = read_content(
        format_asc(
            (100, 1), (100, 2), (101, 3), (101, 3), (101, 4), (102, "."), (102, "."), (103, 5), (103, 5)
        )
    )
    assert get_times(result) == [100, 100.5, 101, 101.5, 102, 102.5, 103, 103.5]
    assert result.recordings.samples["x_px"].to_list() == [1, 2, 3, 4, None, None, 5, 5]
    assert get_exclusion_counts(result) == {"exported twice": 1}


def test_submillisecond_sampling_is_inferred_without_stated_rate(read_content):
    result = read_content(
        format_tsv("t|x|y", "0|1|1", "0|2|2", "1|3|3", "1|3|3", "2|4|4", "2|5|5"), columns=COLUMNS
    )
    assert get_times(result) == [0, 0.5, 1, 1.5, 2, 2.5]


@pytest.mark.parametrize("step", [1, 17])
def test_duplicate_rows_are_dropped_and_counted(read_content, step):
    result = read_content(format_asc(*((step * n, n + 1) for n in range(6) for _ in "12"), rate=1000 // step))
    assert get_times(result) == [step * n for n in range(6)]
    assert get_exclusion_counts(result) == {"exported twice": 6}


@given(st.integers(0, 10**6), st.booleans())
def test_shuffled_rows_are_sorted_into_trials(tmp_path_factory, seed, clock_restarts):
    rows = [
        f"{trial}|{(0 if clock_restarts else 1000 * trial) + 10 * n}|{trial}|{n}"
        for trial in (1, 2)
        for n in range(30)
    ]
    path = tmp_path_factory.getbasetemp() / "shuffled.txt"
    path.write_text(format_tsv("trial|t|x|y", *random.Random(seed).sample(rows, len(rows))))
    result = read_files(path, columns=COLUMNS | {"trial": "trial"})
    assert get_positions(result) == [(trial, n) for trial in (1, 2) for n in range(30)]


def test_clock_restart_separates_trials_and_messages(read_content):
    rows = ("0|Start|a||||||||", "0|||1|1|||||Valid|", "8|||2|2|||||Valid|", "9|ImageEnd|a||||||||")
    later = (row.replace("|a|", "|b|").replace("|2|2|", "|3|3|") for row in rows)
    recordings = read_content(format_tsv(PRO_LAB, *rows, *later)).recordings
    assert recordings.samples["trial", "time_ms"].rows() == [(1, 0), (1, 8), (2, 0), (2, 8)]
    assert recordings.messages["trial", "text"].rows() == [
        (1, "Start a"),
        (1, "ImageEnd a"),
        (2, "Start b"),
        (2, "ImageEnd b"),
    ]


@pytest.mark.parametrize(
    ("unit", "stamps"),
    [
        (" [ms]", (5, 13)),
        (" [μs]", (5000, 13000)),
        (" [µs]", (5000, 13000)),
        ("", (5, 13)),
        ("", (5000, 13000)),
    ],
)
@pytest.mark.parametrize("mark", ".,")
def test_result_is_invariant_to_time_unit_and_decimal_mark(read_content, unit, stamps, mark):
    header = f"Recording timestamp{unit}|Gaze point X [DACS px]|Gaze point Y [DACS px]"
    result = read_content(format_tsv(header, *(f"{stamp}|12{mark}5|40{mark}25" for stamp in stamps)))
    assert result.recordings.samples["time_ms", "x_px", "y_px"].rows() == [
        (5, 12.5, 40.25),
        (13, 12.5, 40.25),
    ]


@pytest.mark.parametrize(("step", "unit_name"), [(0.02, "seconds"), (20000, "microseconds")])
def test_inferred_time_unit_is_reported(read_content, step, unit_name):
    text = format_tsv("t|x|y", *(f"{n * step}|5|5" for n in range(60)))
    result = read_content(text, columns=COLUMNS)
    assert get_times(result)[:2] == [0, 20]
    assert result.notes[0].endswith(f"it is in {unit_name}.")
    with pytest.raises(InputError, match=f"should be in milliseconds.*If it is in {unit_name}"):
        read_content(text, columns=COLUMNS, units={"time": "ms"})


@pytest.mark.parametrize("step", [4, 4000])
def test_implausible_default_time_unit_is_overridden(read_content, step):
    rows = (f"{n * step}|SMP|50|50" for n in range(3))
    assert get_times(read_content(format_tsv("Time|Type|L POR X [px]|L POR Y [px]", *rows))) == [0, 4, 8]


@given(st.integers(0, 10**12))
def test_time_conversion_is_exact_for_every_unit(tmp_path_factory, microseconds):
    path, parsed_times = tmp_path_factory.getbasetemp() / "units.txt", []
    for unit, exponent in (("us", 0), ("ms", 3), ("s", 6)):
        path.write_text(format_tsv("t|x|y", f"{Decimal(microseconds).scaleb(-exponent):f}|5|5"))
        parsed_times += get_times(read_files(path, columns=COLUMNS, units={"time": unit}))
    assert parsed_times == [microseconds / 1000] * 3


def test_few_long_intervals_default_to_milliseconds(read_content):
    assert get_times(read_content(format_tsv("t|x|y", "0|5|5", "500|6|6", "1000|7|7"), columns=COLUMNS)) == [
        0,
        500,
        1000,
    ]


def test_totals_row_is_dropped(read_content):
    result = read_content("name,t,x,y\na,0,5,5\na,10,6,6\nTotal,10,11,11\n,,,\n", columns=COLUMNS)
    assert (get_positions(result), get_exclusion_counts(result)) == ([(5, 5), (6, 6)], {"a row of totals": 1})


def test_timestamps_rounded_by_spreadsheet_are_rejected(read_content):
    rows = (f"7.0590{n // 25}E+10|SMP|{n + 50}|50" for n in range(50))
    with pytest.raises(InputError, match="A spreadsheet rounds long numbers"):
        read_content(format_tsv("Time|Type|L POR X [px]|L POR Y [px]", *rows))


@pytest.mark.parametrize("mark", ".,")
def test_column_with_many_leading_nulls_is_numeric(read_content, mark):
    rows = [*(f"{n}||" for n in range(10_001)), f"10001|1{mark}250|3{mark}5"]
    assert get_positions(read_content(format_tsv("t|x|y", *rows), columns=COLUMNS))[-2:] == [
        LOST,
        (1.25, 3.5),
    ]


@pytest.mark.parametrize("encoding", ["latin-1", "utf-8"])
def test_message_click_and_key_rows_are_not_samples(read_content, encoding):
    rows = ('2|KeyboardEvent|"||||||||', "3|MouseEvent|Down, Left||||||||", '4|Note|"Zoë a tourné||||||||')
    result = read_content(
        format_tsv(PRO_LAB, "0|||5|5|||||Valid|", *rows, "8|||6|6|||||Valid|").encode(encoding)
    )
    assert get_positions(result) == [(5, 5), (6, 6)]
    assert result.recordings.messages["text"].to_list() == [
        'KeyboardEvent "',
        "MouseEvent Down, Left",
        'Note "Zoë a tourné',
    ]
    result = read_content(
        (format_asc((100, 1)) + "MSG\t101 bébé\n102\t2\t2\t900.0\t...\nBUTTON\t103\t1\t1\n").encode(encoding)
    )
    assert (get_positions(result), result.recordings.messages["text"].to_list()) == (
        [(1, 1), (2, 2)],
        ["bébé"],
    )


@pytest.mark.parametrize(
    ("declared", "extra"),
    [
        ("INPUT", "127.0|..."),
        ("VEL", "-3.5|12.0|..."),
        ("RES", "35.20|35.10|..."),
        ("VEL|RES|INPUT", "-3.5|12.0|35.20|35.10|127.0|..."),
        ("HTARGET", "... |5229.0|3659.0|575.2 ............."),
    ],
)
@pytest.mark.parametrize("eyes", ["RIGHT", "LEFT|RIGHT"])
def test_extra_asc_columns_are_ignored(read_content, declared, extra, eyes):
    gaze_cells = (
        "  512.5|  384.0|  900.0" if eyes == "RIGHT" else "  510.0|  380.0|  800.0|  515.0|  388.0| 1000.0"
    )
    lines = (
        f"START|100 |{eyes}|SAMPLES|EVENTS",
        f"SAMPLES|GAZE|{eyes}|{declared}|RATE| 500.00",
        f"100|{gaze_cells}|{extra}",
    )
    assert read_content(format_tsv(*lines)).recordings.samples["x_px", "y_px", "pupil_au"].rows() == [
        (512.5, 384, 900)
    ]


@given(st.integers(1, len("40|512.25|384.75") - 1))
def test_truncation_at_any_offset_drops_last_line(tmp_path_factory, kept_length):
    path = tmp_path_factory.getbasetemp() / "cut.txt"
    path.write_text(
        format_tsv("t|x|y", *(f"{10 * n}|51{n}.00|38{n}.50" for n in range(4)))
        + "40\t512.25\t384.75"[:kept_length]
    )
    result = read_files(path, columns=COLUMNS)
    assert (get_times(result), get_exclusion_counts(result)) == ([0, 10, 20, 30], {TRUNCATED_LINE: 1})
    assert result.notes == ("cut.txt ends in mid-line, and was read to its last whole row.",)


def test_archive_over_decompression_limit_is_rejected(read_content, monkeypatch):
    text = format_tsv("t|x|y", *(f"{n}|5|5" for n in range(500))).encode()
    assert len(get_positions(read_content(gzip.compress(text), "a.tsv.gz", columns=COLUMNS))) == 500
    workbook = io.BytesIO()
    with zipfile.ZipFile(workbook, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", text)
    monkeypatch.setattr(source_file, "MAX_FILE_BYTES", 1000)
    for content in (gzip.compress(text), workbook.getvalue()):
        with pytest.raises(InputError, match="decompresses to over"):
            read_content(content, columns=COLUMNS)


@given(
    st.binary(max_size=60),
    st.sampled_from([b"", ASC.encode(), format_tsv(PRO_LAB).encode(), b"\x1f\x8b", b"PK\x03\x04"]),
)
def test_random_bytes_raise_only_input_error(tmp_path_factory, noise, prefix):
    path = tmp_path_factory.getbasetemp() / "noise.txt"
    path.write_bytes(prefix + noise)
    try:
        assert read_files(path).recordings.trials.height
    except InputError as error:
        assert "noise.txt" in str(error)


def test_unicode_and_case_variants_are_merged(tmp_path):
    spellings = [("bébé 1.png", "eyes"), ("be\u0301be\u0301\xa01.png ", "Eyes"), ("BÉBÉ 1.PNG", "eyes")]
    for number, (stimulus, aoi) in enumerate(spellings):
        (tmp_path / f"{number}.txt").write_text(format_tsv("t|x|y|s|a", f"0|5|5|{stimulus}|{aoi}"), "utf-8")
    result = read_files(*sorted(tmp_path.iterdir()), columns=COLUMNS | {"stimulus": "s", "aoi": "a"})
    assert result.recordings.samples["stimulus", "aoi"].rows() == [("bébé 1.png", "eyes")] * 3
    assert "BÉBÉ 1.PNG" in result.notes[0]


@pytest.mark.parametrize(
    "rows",
    [
        ("1,000,000|−1280.5|419,985", "1,000,017|1,280.5|408,1478"),
        ("1.000.000|-1.280,5|419.985", "1.000.017|1280,5|408.1478"),
    ],
)
def test_decimal_mark_is_inferred_per_column(read_content, rows):
    samples = read_content(format_tsv("t|x|y", *rows), columns=COLUMNS).recordings.samples
    assert samples["time_ms", "x_px", "y_px"].rows() == [
        (1e6, -1280.5, 419.985),
        (1e6 + 17, 1280.5, 408.1478),
    ]


def test_fully_quoted_event_row_is_not_lost_sample(read_content):
    rows = (PRO_LAB, "0|||5,5|5|||||Valid|", "4|KeyboardEvent|a||||||||")
    assert get_positions(
        read_content(format_tsv(*('"' + row.replace("|", '"|"') + '"' for row in rows)))
    ) == [(5.5, 5)]


def test_latin_1_text_after_utf_8_bom_is_read(read_content):
    text = format_tsv(PRO_LAB, "0|||5|5|||||Valid|", "4|Note|Zoë||||||||")
    assert get_positions(read_content(b"\xef\xbb\xbf" + text.encode("latin-1"))) == [(5, 5)]
