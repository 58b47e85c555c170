"""Trials, interest areas and validations of EyeLink files."""

import numpy as np
import pytest
from reader_builders import format_tsv, get_positions, read_files

from gazefold import InputError


def format_block(start, *positions, eyes="LEFT"):
    samples = (f"{start + 2 * n}|{x}|{y}|900.0|..." for n, (x, y) in enumerate(positions))
    return [f"START|{start} |{eyes}|SAMPLES|EVENTS", *samples, f"END|{start + 2 * len(positions)}"]


@pytest.mark.parametrize("code", ["-1.0", "500.0", "NaN", "-32768", "1e8"])
def test_any_missing_value_is_lost(read_content, code):
    lines = (
        "START|100 |LEFT|SAMPLES",
        "100|500.0|500.0|900.0|...",
        "MSG|101 a",
        f"102|{code}|{code}|0.0|...",
    )
    assert get_positions(read_content(format_tsv(*lines))) == [(500, 500), (None, None)]


@pytest.mark.parametrize("continuation", [["1918"], ["5003 items"], ["list:", "1|2|3|4", "12"]])
def test_message_continuations_are_not_samples(read_content, continuation):
    start, first, second, end = format_block(5000, (1, 2), (3, 4))
    text = format_tsv(start, first, "MSG|5001 text", *continuation, second, end)
    assert get_positions(read_content(text)) == [(1, 2), (3, 4)]


def test_blink_masks_only_its_eye(read_content):
    samples = (f"{time}|10|20|900|30|40|900|....." for time in (100, 102))
    text = format_tsv("START|100 |LEFT|RIGHT|SAMPLES", *samples, "EBLINK L 102|102|2")
    assert get_positions(read_content(text)) == [(20, 30), (30, 40)]


def test_interest_areas_of_each_shape_and_from_files(read_content, tmp_path):
    (tmp_path / "face.ias").write_text("# areas\nFREEHAND 3 200,0 300,0 200,100 the nose\n")
    messages = (
        "TRIALID 1",
        "!V IAREA RECTANGLE 1 0 0 100 100 face",
        "!V IAREA ELLIPSE 2 0 0 50 50",
        "!V IAREA FILE face.ias",
    )
    block = format_block(100, (25, 24), (2, 3), (210, 10), (290, 90))
    samples = read_content(format_tsv(*(f"MSG|90 {text}" for text in messages), *block)).recordings.samples
    assert samples["aoi"].to_list() == ["2", "face", "the nose", None]


def test_trial_takes_latest_validation_of_its_eye(read_content):
    def format_validation(eye, error):
        return f"MSG|50 !CAL VALIDATION HV9 LR {eye}  GOOD ERROR {error} avg. 2.00 max  OFFSET 0.1 deg."

    lines = (
        *format_block(10, (1, 2)),
        format_validation("LEFT", "1.50"),
        format_validation("LEFT", "0.40"),
        format_validation("RIGHT", "0.70"),
        *format_block(100, (3, 4)),
        *format_block(200, (5, 6), eyes="RIGHT"),
    )
    trials = read_content(format_tsv(*lines)).recordings.trials
    assert trials["eyes", "calibration_error_deg"].rows() == [("left", None), ("left", 0.4), ("right", 0.7)]


def test_variables_select_trial_vars(read_content):
    text = format_tsv(
        *format_block(100, (1, 2)), "MSG|110 !V TRIAL_VAR Side left", "MSG|110 !V TRIAL_VAR rt 5"
    )
    trials = read_content(text, variables=["side"]).recordings.trials
    assert (trials["side"].to_list(), "rt" in trials) == (["left"], False)
    with pytest.raises(InputError, match=r'variables has "face".*"Side" and "rt"'):
        read_content(text, variables=["face"])


def test_edf_matches_eyelinkio_and_keeps_its_clock(shared_data, tmp_path):
    path = shared_data / "exports/eyelink/test_raw.edf"
    reference = pytest.importorskip("eyelinkio").read_edf(path)
    samples = read_files(path.copy(tmp_path / "Zoë.edf")).recordings.samples
    np.testing.assert_allclose(samples["x_px", "y_px"], reference["samples"][:2].T, atol=0.01)
    assert samples["time_ms"].diff().max() > 1000
