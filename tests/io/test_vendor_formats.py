"""Vendor-specific behavior of the readers."""

import gzip
import json

import pytest
from builders import write_study
from reader_builders import format_tsv, get_exclusion_counts, get_positions, read_files

from gazefold import InputError, convert
from gazefold.config.study import read_study
from gazefold.preprocessing.cohort import load_cohort

LOST = (None, None)


def test_pro_lab_separates_participants_sensors_and_nested_aois(read_content):
    text = format_tsv(
        "Recording timestamp|Sensor|Participant name|Recording name|Gaze point X|Gaze point Y|Validity left|"
        "Validity right|Presented Stimulus name|AOI hit [a - b.png - face]|AOI hit [a - b.png - eyes]",
        "0|Eye Tracker|Ann|R1|10|10|Valid|Invalid|a - b|1|1",
        "4|Mouse|Ann|R1|||||a - b||",
        "8|Eye Tracker|Ann|R1|20|20|Valid|Valid|a - b|1|0",
        "16|Eye Tracker|Ann|R1|||||a - b|-1|-1",
        "500|Eye Tracker|Ann|R2|30|30|Valid|Valid|a - b|0|0",
        "0|Eye Tracker|Bo|R3|40|40|Invalid|Invalid|a - b|1|0",
    )
    assert read_content(text).recordings.samples["participant", "trial", "x_px", "aoi"].rows() == [
        ("Ann", 1, 10, "eyes"),
        ("Ann", 1, 20, "face"),
        ("Ann", 1, None, None),
        ("Ann", 2, 30, None),
        ("Bo", 1, None, None),
    ]


def test_headers_rewritten_by_r_or_pandas_are_detected(read_content):
    assert get_positions(read_content("Recording.timestamp..ms.,gaze_point_x,gaze_point_y\n0,5,6\n")) == [
        (5, 6)
    ]


def test_pro_lab_without_gaze_points_yields_fixations(read_content):
    text = format_tsv(
        "Recording timestamp|Eye movement type|Gaze event duration|Eye movement type index|"
        "Fixation point X|Fixation point Y",
        *(f"{stamp}|Fixation|17|1|50|60" for stamp in (0, 8333)),
        "16667|Saccade|8|1||",
        *(f"{stamp}|Fixation|17|2|70|80" for stamp in (25000, 33333)),
    )
    fixations = read_content(text).recordings.fixations
    assert fixations["start_ms", "duration_ms", "x_px"].rows() == [(0, 17, 50), (25, 17, 70)]


def test_studio_media_coordinates_convert_to_screen_coordinates(read_content):
    header = "RecordingTimestamp|MediaPosX (ADCSpx)|MediaPosY (ADCSpx)|GazePointX (MCSpx)|GazePointY (MCSpx)"
    assert get_positions(read_content(format_tsv(header, "0|100|50|10|20", "8|100|50||"))) == [
        (110, 70),
        LOST,
    ]


def test_studio_uses_recording_name_as_id_only_with_multiple_recordings(read_content):
    header = "RecordingName|RecordingTimestamp|GazePointX (ADCSpx)|GazePointY (ADCSpx)"
    assert read_content(format_tsv(header, "Rec 01|0|5|5"), "P7.tsv").recordings.trials[
        "participant"
    ].to_list() == ["P7"]
    assert read_content(format_tsv(header, "A|0|5|5", "B|0|6|6")).recordings.trials[
        "participant"
    ].to_list() == [
        "A",
        "B",
    ]


def test_begaze_events_keep_dominant_eye_and_break_saccades_at_blinks(read_content):
    text = format_tsv(
        "Participant|Category|Eye L/R|Event Start Trial Time [ms]|Event Duration [ms]|"
        "Fixation Position X [px]|Fixation Position Y [px]|Fixation Dispersion X [px]|AOI Name",
        "P1|Fixation|Left|0|90|99|99|5|eyes",
        "P1|Fixation|Right|0|100|100|100|6|eyes",
        "P1|Saccade|Right|100|20|-|-|-|-",
        "P1|Visual Intake|Right|120|100|200|200|7|White Space",
        "P1|Blink|Right|220|80|-|-|-|-",
        "P1|Fixation|Right|300|100|300|300|8|mouth",
    )
    result = read_content(text)
    assert result.recordings.fixations["x_px", "dispersion_x_px", "aoi", "after_saccade"].rows() == [
        (100, 6, "eyes", False),
        (200, 7, None, True),
        (300, 8, "mouth", False),
    ]
    assert get_exclusion_counts(result) == {
        "a saccade or blink in a list of events": 2,
        "a fixation of the other eye": 1,
    }


def test_iview_stimulus_comes_from_media_message(read_content):
    rows = (
        "0|SMP|1|50|50",
        "1000|MSG|1|# Message: face 1.JPG",
        "4000|SMP|1|50|50",
        "5000|MSG|1|# Message: key",
        "8000|SMP|1|50|50",
    )
    samples = read_content(format_tsv("Time|Type|Trial|R POR X [px]|R POR Y [px]", *rows)).recordings.samples
    assert samples["stimulus"].to_list() == [None, "face 1.JPG", "face 1.JPG"]


def test_asc_reads_samples_outside_blocks_and_skips_message_continuations(read_content):
    lines = (
        "MSG|1 note",
        "2 more words",
        "98|  1.0|  1.0|  900.0|...",
        "START|100 |LEFT|SAMPLES",
        "100|2.0|2.0|900.0",
        "END|101",
    )
    assert get_positions(read_content(format_tsv(*lines, "102|  3.0|  3.0|  900.0|..."))) == [
        (1, 1),
        (2, 2),
        (3, 3),
    ]


def test_asc_yields_trials_stimuli_and_offset_messages(read_content):
    text = format_tsv(
        "MSG|1 DISPLAY_COORDS 0 0 1919 1079",
        "MSG|90 TRIALID t1",
        "START|100 |LEFT|SAMPLES|EVENTS",
        "100|10|10|900|...",
        "MSG|102 -12 DISPLAY_ON",
        r"MSG|102 !V IMGLOAD CENTER images\my cat.png 960 540",
        "END|103",
        "MSG|110 !V TRIAL_VAR condition social",
        "MSG|190 TRIALID t2",
        "START|200 |LEFT|RIGHT|SAMPLES|EVENTS",
        "200|.|.|0.0|30|40|900|.....",
        "MSG|201 12",
        "END|203",
        "MSG|210 !V TRIAL_VAR condition geometric",
    )
    recordings = read_content(text).recordings
    assert recordings.samples["stimulus", "x_px"].rows() == [("my cat.png", 10), (None, 30)]
    assert recordings.trials["trial_name", "stated_width_px"].rows() == [("t1", 1920), ("t2", 1920)]
    messages_by_text = {
        text: (trial, time) for trial, time, text in recordings.messages["trial", "time_ms", "text"].rows()
    }
    assert [
        messages_by_text[text] for text in ("DISPLAY_ON", "!V TRIAL_VAR condition social", "TRIALID t2", "12")
    ] == [
        (1, 114),
        (1, 110),
        (2, 190),
        (2, 201),
    ]
    assert read_content(text, columns={"stimulus": "Condition"}).recordings.trials["stimulus"].to_list() == [
        "social",
        "geometric",
    ]
    with pytest.raises(InputError, match='this file has "condition"'):
        read_content(text, columns={"stimulus": "image"})


def test_asc_event_only_sample_only_and_space_separated_files(read_content):
    events = (
        "EFIX R   100|298|200|  10.5|  20.0|   900",
        "EBLINK R 300|350|52",
        "EFIX R   360|458|100|  30.0|  40.0|   900",
    )
    fixations = read_content(format_tsv("START|100 |RIGHT|EVENTS", *events)).recordings.fixations
    assert fixations["start_ms", "duration_ms", "x_px", "after_saccade"].rows() == [
        (100, 200, 10.5, False),
        (360, 100, 30, False),
    ]
    assert get_positions(
        read_content(format_tsv("100|10|10|900|30|30|900|.....", "102|.|.|0|.|.|0|....."))
    ) == [
        (20, 20),
        LOST,
    ]
    assert get_positions(
        read_content("START 100 LEFT SAMPLES EVENTS\n100   10.0   20.0  900.0 ...\n102 . . 0.0 ...\n")
    ) == [
        (10, 20),
        LOST,
    ]


def test_asc_origin_moves_to_top_left(read_content):
    text = format_tsv(
        "MSG|1 GAZE_COORDS -512 384 511 -383", "START|100 |LEFT|SAMPLES", "100|0.0|0.0|900", "102|-12|84|900"
    )
    assert get_positions(read_content(text)) == [(512, 384), (500, 300)]


def test_data_viewer_stimulus_comes_from_trial_variables(read_content):
    header = "RECORDING_SESSION_LABEL|CURRENT_FIX_X|CURRENT_FIX_Y|CURRENT_FIX_DURATION|left|right|sound"
    text = format_tsv(header, '"c1"|"5,5"|6|200|"a.png"|"b.png"|"c.wav"').encode("utf-16")
    fixations = read_content(text, "report.xls").recordings.fixations
    assert fixations["participant", "stimulus", "x_px"].rows() == [("c1", "a.png + b.png", 5.5)]


def test_gazepoint_fixation_file_is_redundant_with_gaze_file(tmp_path):
    header = "MEDIA_NAME,CNT,TIME(2024/01/01),FPOGX,FPOGY,FPOGS,FPOGD,FPOGID,FPOGV,BPOGX,BPOGY,BPOGV\n"
    rows = [f"a,{n},0.0{n},0.5,0.5,0.01,0.0{max(n - 1, 0)},1,{int(n > 2)},0.5,0.5,1\n" for n in range(5)]
    (tmp_path / "User 3_all_gaze.csv").write_text(header + "".join(rows))
    (tmp_path / "User 3_fixations.csv").write_text(header + rows[-1])
    result = read_files(*tmp_path.iterdir())
    assert result.recordings.samples["participant", "event"].rows() == [
        ("User 3", None),
        *[("User 3", "fixation")] * 4,
    ]
    assert get_exclusion_counts(result) == {"the vendor's fixations of samples that were read": 1}


def write_bids(
    directory, sidecar=None, presentation=None, events="onset\tduration\ttrial_type\n1.5\t0.02\tface\n"
):
    session_directory = directory / "sub-07" / "ses-2" / "beh"
    session_directory.mkdir(parents=True)
    common = {
        "Columns": ["timestamp", "x_coordinate", "y_coordinate"],
        "timestamp": {"Units": "s"},
        "StartTime": 1.49,
    }
    screen = {"ScreenResolution": [800, 600], "ScreenSize": [0.4, 0.3], "ScreenOrigin": ["top", "left"]}
    (directory / "task-a_physio.json").write_text(json.dumps(common | (sidecar or {})))
    (directory / "task-other_physio.json").write_text(json.dumps({"Columns": ["pulse"]}))
    (directory / "task-a_events.json").write_text(
        json.dumps({"StimulusPresentation": screen | (presentation or {})})
    )
    (session_directory / "sub-07_ses-2_task-a_events.tsv").write_text(events)
    eyes = {
        "left": ("7.00|10|20", "7.01|n/a|n/a", "7.02|10|20"),
        "right": ("7.01|30|40", "7.02|30|40", "7.03|30|40"),
    }
    for number, (side, rows) in enumerate(eyes.items(), start=1):
        name = f"sub-07_ses-2_task-a_recording-eye{number}_physio"
        (session_directory / f"{name}.json").write_text(json.dumps({"RecordedEye": side}))
        (session_directory / f"{name}.tsv.gz").write_bytes(gzip.compress(format_tsv(*rows).encode()))
    return sorted(session_directory.glob("*.gz"))


def test_bids_merges_eyes_and_reads_trials_from_events(tmp_path):
    result = read_files(*write_bids(tmp_path))
    assert result.recordings.samples["participant", "visit", "stimulus", "x_px"].rows() == [
        ("sub-07", "2", stimulus, x) for stimulus, x in ((None, 10), ("face", 30), ("face", 20), (None, 30))
    ]
    assert not result.exclusions
    assert len(result.checksums) == 7


@pytest.mark.parametrize(
    ("unit", "origin", "expected"),
    [
        ("pixel", ["bottom", "left"], (10, 580)),
        ("pixel", ["center", "center"], (410, 280)),
        ("mm", ["top", "left"], (20, 40)),
    ],
)
def test_bids_positions_convert_to_top_left_pixels(tmp_path, unit, origin, expected):
    paths = write_bids(tmp_path, {"x_coordinate": {"Units": unit}}, {"ScreenOrigin": origin})
    assert get_positions(read_files(paths[0]))[0] == pytest.approx(expected)


def test_directory_converts_without_study_file(tmp_path):
    write_bids(tmp_path)
    assert convert(tmp_path).samples["x_px"].to_list() == [10, 30, 20, 30]


def test_bids_without_sidecar_is_rejected(read_content):
    with pytest.raises(InputError, match="needs its sidecar"):
        read_content(gzip.compress(b"1\t2\t3\n"), "sub-1_task-a_recording-eye1_physio.tsv.gz")


@pytest.mark.parametrize(
    ("name", "text", "advice"),
    [
        (
            "m.tsv",
            "Recording|Participant|TOI|Total_duration_of_whole_fixations.eyes",
            "metrics export.*Data Export",
        ),
        ("d.tsv", "Recording timestamp|Participant name|Pupil diameter left", '"Gaze point"'),
        ("ia.xls", "RECORDING_SESSION_LABEL|IA_LABEL|IA_DWELL_TIME", "Sample Report"),
        ("aoi.txt", "Participant|AOI Name|Net Dwell Time [ms]", '"Raw Data"'),
        ("s.txt", "Time|Type|L Raw X [px]|L Raw Y [px]", "IDF Converter"),
        ("a.edf", "SR_RESEARCH_1000FILE", "could not be decoded.*edf2asc"),
        ("a.idf", "\0\0\0", "IDF Converter"),
    ],
)
def test_export_without_gaze_is_rejected_with_advice(read_content, name, text, advice):
    with pytest.raises(InputError, match=advice):
        read_content(format_tsv(text), name)


def test_smi_smoothing_artifacts_are_masked_in_analysis_and_flagged_by_convert(tmp_path):
    positions = [(600.5, 400.5)] * 10 + [(9.7 / 2**n, 0.0005) for n in range(10)] + [(0, 412.5)]
    rows = "".join(f"{20 * n},{x},{y}\n" for n, (x, y) in enumerate(positions))
    files = {"1.csv": "RecordingTime [ms],Point of Regard Right X [px],Point of Regard Right Y [px]\n" + rows}
    study = write_study(tmp_path, "id,group\n1,ASD", data='[[gaze]]\nfiles = "1.csv"', files=files)
    preprocessed, converted = load_cohort(read_study(study)).recordings, convert(study)
    assert preprocessed.samples["x_px"].is_null().to_list() == [False] * 10 + [True] * 10 + [False]
    assert converted.samples["x_px", "y_px"].rows() == positions
    assert converted.samples["faded"].equals(preprocessed.samples["x_px"].is_null())
    assert converted.fixations["x_px"].to_list() == preprocessed.fixations["x_px"].to_list() == [600.5]
