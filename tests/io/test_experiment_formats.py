"""Behavior particular to the formats of experiment software, head-mounted trackers and shared tables."""

import gzip
import json
from pathlib import Path

import polars as pl
import pytest
from reader_builders import format_tsv, get_positions, read_files

from gazefold import InputError, convert

LOST = (None, None)
EPRIME = "Subject|TETTime|XGazePosLeftEye|YGazePosLeftEye|ValidityLeftEye|TrialId|Target|Stimulus"
EPRIME_ROWS = ("7|0|0.5|0.4|0|1|left|Carrier", "7|17|0.5|0.4|0|1|left|Noun", "7|34|0.5|0.4|0|2|right|Carrier")


def test_eprime_keeps_constant_columns_as_variables_and_slides_as_messages(read_content):
    recordings = read_content(format_tsv(EPRIME, *EPRIME_ROWS)).recordings
    assert recordings.trials["participant", "stimulus", "Target"].rows() == [
        ("7", None, "left"),
        ("7", None, "right"),
    ]
    assert recordings.messages["trial", "text"].rows() == [(1, "Carrier"), (1, "Noun"), (2, "Carrier")]


def test_complete_column_mapping_overrides_eprime_rules(read_content):
    columns = {"time": "TETTime", "x": "XGazePosLeftEye", "y": "YGazePosLeftEye"}
    result = read_content(format_tsv(EPRIME, *EPRIME_ROWS), columns=columns)
    assert result.recordings.trials["participant"].to_list() == ["child"]


def test_eprime_tobii_pro_validity_is_one_for_tracked(read_content):
    header = (
        "RTTime|GazePointPositionDisplayXLeftEye|GazePointPositionDisplayYLeftEye|GazePointValidityLeftEye"
    )
    assert get_positions(read_content(format_tsv(header, "0|0.5|0.4|1", "8|0.5|0.4|0"))) == [(0.5, 0.4), LOST]


def test_sdk_tuples_and_titta_messages(read_content, tmp_path):
    (tmp_path / "P1_msg.tsv").write_text(format_tsv("system_time_stamp|msg", "1008000|cat.png"))
    header = "system_time_stamp|left_gaze_point_on_display_area|left_gaze_point_validity"
    text = format_tsv(header, "1000000|(0.5, 0.25)|1", "1008333|(nan, nan)|0", "1016667|[0.75 0.5]|1")
    samples = read_content(text, "P1.tsv").recordings.samples
    assert samples["stimulus", "x_px", "y_px"].rows() == [
        (None, 0.5, 0.25),
        ("cat.png", *LOST),
        ("cat.png", 0.75, 0.5),
    ]


def test_pygaze_keeps_screen_pupil_and_accuracy(read_content):
    text = format_tsv(
        "display resolution: 1000x800",
        "display size in cm: 50.0x40.0",
        "accuracy (in degrees): LX=0.3, LY=0.4, RX=0.6, RY=0.8",
        "distance between participant and display: 60.0 cm",
        "TimeStamp|Event|GazePointXLeft|GazePointYLeft|ValidityLeft|PupilSizeLeft|PupilValidityLeft",
        "0||400|300|1|3.2|1",
        "samplerate: 120 Hz",
        "8||400|300|0|-1|0",
    )
    recordings = read_content(text).recordings
    assert recordings.samples["x_px", "pupil_mm"].rows() == [(400, 3.2), LOST]
    assert recordings.trials["px_per_deg", "calibration_error_deg"].row(0) == pytest.approx(
        (20.94, 0.75), abs=0.01
    )


def test_imotions_replaced_coordinates_are_lost_or_off_screen(read_content):
    header = "Timestamp|SourceStimuliName|ET_GazeLeftx|ET_GazeLefty|ET_GazeRightx|ET_GazeRighty"
    text = format_tsv(header, "0|a|5|6|7|-1", "8|a||||", "17|a|5|-1|7|-1", "33|a|-1|6|-1|-1")
    assert get_positions(read_content(text)) == [(5, 6), (6, -1), LOST]


def test_tobii_export_with_only_hits_is_read(read_content):
    header = "RecordingTimestamp|MediaName|ValidityLeft|ValidityRight|AOI[Face]Hit"
    samples = read_content(format_tsv(header, "0|a|0|4|1", "8|a|4|4|0", "17|a|0|0|0")).recordings.samples
    assert samples["aoi", "tracked"].rows() == [("Face", True), (None, False), (None, True)]


def test_table_with_aois_and_unknown_coordinates_is_not_taken_for_hits(read_content):
    with pytest.raises(InputError, match="Name its columns"):
        read_content(format_tsv("time|posx|posy|aoi", "0|5|6|face"))


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("timestamp [ns]|gaze x [px]|gaze y [px]|worn", "0|800|600|1"),
        ("gaze_timestamp|norm_pos_x|norm_pos_y|confidence", "0|0.5|0.4|1"),
        ("Recording timestamp|Gaze point X|Gaze point Y|Gaze point 3D X", "0|800|600|12"),
    ],
)
def test_head_mounted_gaze_is_not_screen_gaze(read_content, header, cells):
    trials = read_content(format_tsv(header, cells), screen={"size_px": (1920, 1080)}).recordings.trials
    assert trials["device", "position_unit", "screen_width_px"].rows() == [
        ("head-mounted", "arbitrary", None)
    ]


def test_neon_participants_come_from_sections(read_content, tmp_path):
    header = "recording id|timestamp [ns]|" + "|".join(
        f"gaze position on surface {axis} [normalized]" for axis in "xy"
    )
    text = format_tsv(header, "a|0|0.5|0.4", "b|5000000|0.6|0.4")
    assert read_content(text).recordings.trials["participant"].to_list() == ["a", "b"]
    (tmp_path / "sections.csv").write_text("recording id,wearer name\na,P1\nb,P2\n")
    assert read_content(text).recordings.trials["participant"].to_list() == ["P1", "P2"]


def test_peekbank_joins_its_tables(read_content, tmp_path):
    tables = {
        "administrations": "administration_id,subject_id,monitor_size_x,monitor_size_y\n3,9,1000,800\n",
        "trials": "trial_id,trial_type_id\n1,4\n",
        "trial_types": "trial_type_id,target_id,condition,target_side\n4,2,familiar,left\n",
        "stimuli": "stimulus_id,english_stimulus_label\n2,dog\n",
    }
    for name, text in tables.items():
        (tmp_path / f"{name}.csv").write_text(text)
    recordings = read_content("trial_id,administration_id,t_norm,x,y\n1,3,0,100,600\n").recordings
    assert get_positions(read_files(tmp_path / "child.txt")) == [(100, 200)]
    assert recordings.trials["participant", "visit", "stimulus", "condition"].rows() == [
        ("9", "3", "dog", "familiar")
    ]
    hits = "trial_id,administration_id,t_norm,aoi\n1,3,0,target\n1,3,25,other\n1,3,50,missing\n"
    assert read_content(hits).recordings.samples["aoi", "tracked"].rows() == [
        ("target", True),
        (None, True),
        (None, False),
    ]


JSPSYCH_TRIAL = {
    "trial_index": 4,
    "subject": "s1",
    "stimulus": '<img src="img/cat.png">',
    "verb": "eat",
    "webgazer_data": [{"x": 10, "y": 20, "t": 1}, {"x": 300, "y": 20, "t": 40}],
    "webgazer_targets": {"#cat": {"left": 0, "top": 0, "right": 100, "bottom": 100}},
}
JSPSYCH_CELLS = {
    key: json.dumps(value) if key.startswith("webgazer") else value for key, value in JSPSYCH_TRIAL.items()
}


@pytest.mark.parametrize(
    "text",
    [
        json.dumps([{"stimulus": "Welcome"}, JSPSYCH_TRIAL], indent=1),
        json.dumps({"trials": [JSPSYCH_TRIAL]}),
        '[{"stimulus": "Welcome"}]\n' + json.dumps([JSPSYCH_TRIAL]),
        pl.DataFrame([{"trial_index": 3}, JSPSYCH_CELLS]).write_csv(quote_style="always"),
    ],
)
def test_jspsych_layouts_give_equal_samples(tmp_path, text):
    (tmp_path / "data.txt").write_text(text, "utf-8-sig")
    result = convert(tmp_path / "data.txt")
    assert result.samples["participant", "stimulus", "verb", "time_ms", "aoi"].rows() == [
        ("s1", "cat.png", "eat", 1, "cat"),
        ("s1", "cat.png", "eat", 40, None),
    ]
    assert result.fixations is None


def test_truncated_jspsych_file_is_refused(read_content):
    with pytest.raises(InputError, match="not complete jsPsych data"):
        read_content(json.dumps([JSPSYCH_TRIAL])[:-9])


def test_iohub_merges_eyes_by_status_and_moves_origin():
    path = Path(__file__).with_name("iohub") / "P1.hdf5"
    recordings = read_files(path, screen={"size_px": (1000, 800)}).recordings
    samples = recordings.samples
    assert recordings.trials["participant", "stimulus"].rows() == [("P1", "cat.png"), ("P1", "bébé.png")]
    assert samples["x_px", "y_px"][[0, 1, 2, 3, 100]].rows() == [
        (200, 300),
        (202, 300),
        (198, 300),
        LOST,
        (700, 450),
    ]
    assert samples.filter(event="fixation")["time_ms"].to_list() == list(range(10_100, 10_600, 10))


@pytest.mark.parametrize(("source", "onset"), [("n/a", 2), ("counter", 52), ("timestamp", 1020)])
def test_bids_event_onsets_follow_their_source(tmp_path, source, onset):
    files = {
        "physio": (
            {"Columns": ["timestamp", "x_coordinate", "y_coordinate", "counter"]},
            [f"{1000 + 10 * n}|5|6|{50 + n}" for n in range(8)],
        ),
        "physioevents": (
            {"Columns": ["onset", "duration", "trial_type"], "OnsetSource": source},
            [f"{onset}|0.03|fixation"],
        ),
    }
    for suffix, (sidecar, rows) in files.items():
        (tmp_path / f"sub-1_recording-eye1_{suffix}.json").write_text(json.dumps(sidecar))
        (tmp_path / f"sub-1_recording-eye1_{suffix}.tsv.gz").write_bytes(
            gzip.compress(format_tsv(*rows).encode())
        )
    samples = read_files(tmp_path / "sub-1_recording-eye1_physio.tsv.gz").recordings.samples
    assert samples.filter(event="fixation")["time_ms"].to_list() == [1020, 1030, 1040]
