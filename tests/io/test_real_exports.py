"""Reader tests on real vendor exports."""

import warnings

import numpy as np
import polars as pl
import pytest
from reader_builders import read_files

from gazefold import InputError, convert
from gazefold.io.readers import asc
from gazefold.io.source_file import SourceFile
from gazefold.io.truncation import TRUNCATED_LINE
from gazefold.preprocessing.fixations.detection import extract_vendor_fixations

EEG = "bids/eyetracking_eeg_ds007338/sub-EP10/ses-01/eeg/sub-EP10_ses-01_task-dots_run-01"
# Expected (row count, lost row count, trial count).
EXPORTS = {
    "tobii-pro-lab/data export.tsv": (1298, 557, 1),
    "tobii-studio/G98.tsv": (10154, 6, 25),
    "tobii-studio/Rec 01.tsv": (252, 0, 2),
    "smi/SMI_Sample_67_Events.txt": (5271, 0, 1),
    "smi/didec_example.txt": (15, 0, 1),
    "eyelink/18sat_fixfinal.csv": (112, 0, 1),
    "eyelink/mono500.asc": (1834, 0, 4),
    "eyelink/bino250.asc": (910, 0, 4),
    "eyelink/binoRemote500.asc": (48224, 54, 4),
    "eyelink/eyelink_binocular_example.asc": (368, 80, 2),
    "eyelink/eyelink_monocular_example.asc": (16, 0, 5),
    "gazepoint/User 1_all_gaze.csv": (1165, 30, 1),
    "gazepoint/User 1_fixations.csv": (48, 0, 1),
    f"{EEG}_recording-eye1_physio.tsv.gz": (51, 1, 1),
    "eyelink/test_raw.edf": (66827, 710, 22),
    "eprime/block1.gazedata": (6412, 3359, 13),
    "imotions/export-2017.txt": (173, 37, 2),
    "imotions/export-2023.csv": (2976, 647, 1),
    "pupil-labs/cloud-surface-gaze.csv": (3917, 0, 3),
    "pupil-labs/gaze_positions.csv": (600, 77, 1),
    "jspsych/s01.json": (2907, 0, 32),
    "gorilla/eyetracking_collection.xlsx": (108, 0, 1),
    "peekbank/xy_timepoints.csv": (31041, 0, 18),
}


@pytest.fixture
def exports(shared_data):
    return shared_data / "exports"


@pytest.mark.parametrize("name", EXPORTS)
def test_export_has_expected_row_and_trial_counts(exports, name):
    recordings = convert(exports / name)
    rows = recordings.samples if recordings.samples is not None else recordings.fixations
    assert (rows.height, rows["x_px"].null_count(), recordings.trials.height) == EXPORTS[name]
    assert TRUNCATED_LINE not in {exclusion.reason for exclusion in read_files(exports / name).exclusions}


def test_unsupported_files_are_rejected(exports):
    causes = {
        "shopper": "metrics export.*Data Export",
        "_physio.tsv": "no rows of gaze",
        "hdf5": "ioHub file with no gaze.*MouseInputEvent",
        "sdk": "Name its columns",
    }
    for path in exports.rglob("*"):
        if path.is_file() and path.relative_to(exports).as_posix() not in EXPORTS:
            cause = next((cause for part, cause in causes.items() if part in path.name), path.name)
            with pytest.raises(InputError, match=cause):
                convert(path)


def test_custom_table_format(exports):
    columns = {f"{side}_{axis}": f"{side[0]}GazePos2d{axis}" for side in ("left", "right") for axis in "xy"}
    path = exports / "other/tobii-sdk-300hz.tsv"
    result = read_files(
        path,
        columns=columns | {"time": "Time"},
        units={"position": "normalized"},
        screen={"size_px": (1920, 1080)},
    )
    samples, file_rows = (
        result.recordings.samples,
        pl.read_csv(path, separator="\t", infer_schema_length=None),
    )
    assert samples["x_px"].is_null().equals((file_rows["LValidity"] == 4) & (file_rows["RValidity"] == 4))
    np.testing.assert_allclose(
        samples["time_ms"] - samples["time_ms"][0], file_rows["RelTimestamp"], atol=0.01
    )


def test_merged_eyes_match_tobii_average(exports):
    path = exports / "tobii-studio/G98.tsv"
    file_rows = pl.read_csv(path, separator="\t", infer_schema=False).drop_nulls("EyeTrackerTimestamp")
    reference = file_rows["GazePointX (ADCSpx)", "GazePointY (ADCSpx)"].cast(pl.Float64)
    np.testing.assert_allclose(read_files(path).recordings.samples["x_px", "y_px"], reference, atol=1)


def test_gazepoint_gaze_and_fixation_files_agree(exports):
    derived_fixations = extract_vendor_fixations(
        read_files(exports / "gazepoint/User 1_all_gaze.csv").recordings.samples
    )
    exported_fixations = read_files(exports / "gazepoint/User 1_fixations.csv").recordings.fixations
    matched = exported_fixations.join(derived_fixations, on=pl.col("start_ms").round(1))
    assert matched.height >= 0.95 * exported_fixations.height
    assert (matched["x_px"] - matched["x_px_right"]).abs().median() < 0.002


@pytest.mark.parametrize(
    "name", ["mono500", "bino250", "eyelink_binocular_example", "eyelink_monocular_example"]
)
def test_asc_samples_and_events_match_pymovements(exports, name):
    path = exports / f"eyelink/{name}.asc"
    with warnings.catch_warnings(action="ignore"):
        reference = pytest.importorskip("pymovements").gaze.from_asc(path, events=True)
    samples = reference.samples.sort("time", maintain_order=True)
    eyes = np.array(samples["pixel"].to_list(), dtype=float).reshape(samples.height, -1, 2)
    actual = read_files(path).recordings.samples.sort("time_ms")
    times = (
        samples["time"].dt.total_microseconds() / 1000
        if samples["time"].dtype.is_temporal()
        else samples["time"]
    )
    np.testing.assert_array_equal(actual["time_ms"], times)
    np.testing.assert_allclose(actual["x_px", "y_px"], np.ma.masked_invalid(eyes).mean(axis=1).filled(np.nan))

    events = asc.parse_asc(SourceFile(path).pages[0]).log.build_event_table()
    reference_events = reference.events.frame.select(
        pl.col("name").str.strip_suffix("_eyelink"), "onset", "offset"
    )
    if reference_events["onset"].dtype.is_temporal():
        reference_events = reference_events.with_columns(
            pl.col("onset", "offset").dt.total_microseconds() / 1000
        )
    assert sorted(events["event", "start", "end"].rows()) == sorted(reference_events.rows())


def test_imotions_vendor_fixations_are_all_read(exports):
    assert convert(exports / "imotions/export-2023.csv", detector="vendor").fixations.height == 101
