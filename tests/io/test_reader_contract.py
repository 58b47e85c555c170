"""Contract tests for all readers, on one simulated participant in each vendor's format."""

import csv
import gzip
import io
import re
import shutil

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from polars.testing import assert_frame_equal

from gazefold.config.study import read_study
from gazefold.io.truncation import TRUNCATED_LINE
from gazefold.preprocessing.fixations.detection import extract_vendor_fixations
from gazefold.preprocessing.loading.gaze import find_gaze_files, load_gaze
from gazefold.simulation.cohort import simulate_gaze
from gazefold.simulation.study import WRITERS
from gazefold.simulation.writers.common import aggregate_events

WEBCAM = {"jspsych", "gorilla"}
WITHOUT_PUPIL = WEBCAM | {"pupil-neon", "pupil-core", "peekbank", "aoi-table"}
WITHOUT_EVENTS = WITHOUT_PUPIL - {"pupil-neon"} | {"eprime", "tobii-sdk", "pygaze"}
WITHOUT_AOIS = {
    "smi-iview",
    "eyelink-asc",
    "bids",
    "tobii-sdk",
    "pygaze",
    "pupil-neon",
    "pupil-core",
    "peekbank",
}
WITH_SCREEN = {
    "smi-iview",
    "tobii-pro-lab",
    "tobii-studio",
    "tobii-studio-2",
    "eyelink-asc",
    "bids",
    "pygaze",
    "gorilla",
}
WITH_MESSAGES = WITH_SCREEN - {"gorilla"} | {
    "eyelink-sample-report",
    "eprime",
    "tobii-sdk",
    "imotions",
    "peekbank",
}
# JSON is not saved again as a table; `test_experiment_formats.py` covers its variants.
parametrize_table_formats = pytest.mark.parametrize(
    "vendor_study", [vendor for vendor in WRITERS if vendor != "jspsych"], indirect=True
)


def read_study_gaze(study):
    return load_gaze(find_gaze_files(read_study(study)))


def subtract_trial_start(rows, time_column):
    return rows.select(pl.col(time_column) - pl.col(time_column).first().over("trial")).to_series().to_numpy()


def test_reader_round_trips_simulated_data(vendor_study, simulation):
    vendor, study = vendor_study
    expected, recordings = next(simulate_gaze(simulation)), read_study_gaze(study).recordings
    assert 0.1 < expected["x_px"].null_count() / expected.height < 0.6
    assert recordings.trials["participant", "trial", "stimulus"].rows() == [
        ("P001", 1, "face 01.jpg"),
        ("P001", 2, "face 02.jpg"),
    ]
    assert recordings.trials["stated_width_px"][0] == (1280 if vendor in WITH_SCREEN else None)
    if vendor in WITH_MESSAGES:
        assert set(recordings.messages["trial"]) == {1, 2}

    fixations = recordings.fixations
    if (samples := recordings.samples) is not None:
        assert samples.columns[:7] == ["participant", "visit", "trial", "stimulus", "time_ms", "x_px", "y_px"]
        assert samples["trial"].equals(expected["trial"])
        if vendor == "aoi-table":
            assert samples["tracked"].equals(expected["x_px"].is_not_null())
        else:
            np.testing.assert_allclose(samples["x_px", "y_px"], expected["x_px", "y_px"], atol=0.51)
        np.testing.assert_allclose(
            subtract_trial_start(samples, "time_ms"), subtract_trial_start(expected, "time_ms"), atol=0.02
        )
        if vendor not in WITHOUT_PUPIL:
            pupil = samples["pupil_au" if "eyelink" in vendor else "pupil_mm"]
            assert pupil.is_null().equals(expected["x_px"].is_null())
        # Webcam samples are tested against boxes, so saccades have hits too.
        has_known_aoi = (expected["event"] != "saccade") | (vendor not in WEBCAM)
        if vendor not in WITHOUT_AOIS:
            assert samples["aoi"].filter(has_known_aoi).equals(expected["aoi"].filter(has_known_aoi))
        if vendor in WITHOUT_EVENTS:
            return
        fixations = extract_vendor_fixations(samples)
    expected_fixations = aggregate_events(expected).filter(event="fixation")
    np.testing.assert_allclose(fixations["x_px", "y_px"], expected_fixations["x_px", "y_px"], atol=0.51)
    # Gazepoint durations span the first to the last sample, so they are one interval shorter.
    step = 8 if vendor == "gazepoint-fixations" else 0
    np.testing.assert_allclose(fixations["duration_ms"] + step, expected_fixations["duration_ms"], atol=0.1)
    assert vendor in WITHOUT_AOIS or fixations["aoi"].equals(expected_fixations["aoi"])


def format_rows(rows, separator="\t", end="\n", **options):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator=end, **options).writerows(rows)
    return text.getvalue()


def pad_rows(rows):
    return [row + [""] * (max(map(len, rows)) - len(row)) for row in rows]


def set_decimal_mark(rows, mark):
    return [[re.sub(r"^(\s*-?\d+)[.,](\d+)$", rf"\1{mark}\2", cell) for cell in row] for row in rows]


def build_workbook(rows):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"strings_to_numbers": True, "in_memory": True}) as workbook:
        sheet = workbook.add_worksheet()
        for index, row in enumerate(set_decimal_mark(rows, ".")):
            sheet.write_row(index, 0, row)
    return content.getvalue()


FILE_VARIANTS = {
    "BOM and CRLF": lambda rows: format_rows(rows, end="\r\n").encode("utf-8-sig"),
    "UTF-16": lambda rows: format_rows(pad_rows(rows), end="\r\n").encode("utf-16"),
    "ANSI": lambda rows: format_rows(rows).encode("cp1252", errors="replace"),
    "commas": lambda rows: format_rows(pad_rows(set_decimal_mark(rows, ".")), ",").encode(),
    "semicolons and decimal commas": lambda rows: format_rows(
        pad_rows(set_decimal_mark(rows, ",")), ";"
    ).encode(),
    "a title": lambda rows: format_rows([["Export of 3 March, by Zoë"], [], *rows]).encode(),
    "blank rows": lambda rows: format_rows(pad_rows([*rows[:60], [], [], *rows[60:], [], []])).encode(),
    "upper case": lambda rows: format_rows(rows).upper().encode(),
    "no last line break": lambda rows: format_rows(rows).rstrip("\n").encode(),
    "a workbook": build_workbook,
}


def copy_with_transform(study, directory, transform):
    """Copy the study and replace its first export with `transform(cells)`."""
    copy = shutil.copytree(study.parent, directory / "study") / "study.toml"
    path = find_gaze_files(read_study(copy))[0].matched_file.path
    content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    text = content.decode("utf-16" if path.suffix == ".xls" else "utf-8-sig")
    content = transform(list(csv.reader(text.splitlines(), delimiter="," if path.suffix == ".csv" else "\t")))
    path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)
    return copy


def get_gaze_rows(result):
    rows = result.recordings.samples if result.recordings.samples is not None else result.recordings.fixations
    return rows.with_columns(pl.col(pl.String).str.to_lowercase())


@parametrize_table_formats
@pytest.mark.parametrize("transform", FILE_VARIANTS)
def test_resaved_file_gives_equal_table(vendor_study, transform, tmp_path):
    study = vendor_study[1]
    variant = read_study_gaze(copy_with_transform(study, tmp_path, FILE_VARIANTS[transform]))
    assert_frame_equal(get_gaze_rows(variant), get_gaze_rows(read_study_gaze(study)), rel_tol=1e-12)
    assert TRUNCATED_LINE not in {exclusion.reason for exclusion in variant.exclusions}


@parametrize_table_formats
def test_truncated_last_line_is_dropped_and_reported(vendor_study, tmp_path):
    def truncate_rows(rows, cells):
        last = max(index for index, row in enumerate(rows) if len(row) > 3 and index < 0.8 * len(rows))
        return (format_rows(rows[:last]) + "\t".join(rows[last][:cells])[:-1]).encode()

    complete = read_study_gaze(
        copy_with_transform(vendor_study[1], tmp_path / "whole", lambda rows: truncate_rows(rows, 0))
    )
    result = read_study_gaze(
        copy_with_transform(vendor_study[1], tmp_path / "cut", lambda rows: truncate_rows(rows, 3))
    )
    assert_frame_equal(get_gaze_rows(result), get_gaze_rows(complete))
    assert [exclusion.count for exclusion in result.exclusions if exclusion.reason == TRUNCATED_LINE] == [1]
    assert "ends in mid-line" in result.notes[-1]
