"""Reading, side by side with peers on simulated files, from the path to a table of samples.

    python benchmarks/reading.py [FORMAT ...]

With formats, only part 3 runs, and only for them.

1. A binocular ASC file of 200,000 samples at 1,000 Hz, against pymovements' `from_asc` with its events.
2. A BeGaze raw export of 40 children and 576,000 rows, against Polars' bare `read_csv`, which neither makes
   lost gaze null nor merges eyes, cuts trials or takes a checksum. Once with the 16 columns that gazefold
   reads, and once with as many unused ones as a real export has.
3. Each format's rate on one long recording, and for those in `BARE_READERS` the time relative to Polars.
   Pro Lab's file has decimal commas and 40 AOI columns.
"""

import math
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import polars as pl
import pymovements
from timing import measure_seconds, print_figure, print_ratio

from gazefold import Simulation, simulate_study
from gazefold.config.study import read_study
from gazefold.preprocessing.loading import export_cache
from gazefold.preprocessing.loading.gaze import find_gaze_files, load_gaze
from gazefold.simulation.study import WRITERS

read_tsv = partial(pl.read_csv, separator="\t", infer_schema_length=1000)
read_csv = partial(read_tsv, separator=",")
BARE_READERS = {
    "eprime": read_tsv,
    "tobii-sdk": read_tsv,
    "pygaze": partial(read_tsv, skip_lines=4),
    "imotions": partial(read_csv, skip_lines=3),
    "jspsych": pl.read_json,
    **dict.fromkeys(("pupil-neon", "pupil-core", "gorilla", "peekbank", "aoi-table"), read_csv),
}
FIXATION_FORMATS = (
    "smi-event-statistics",
    "smi-iview-events",
    "eyelink-fixation-report",
    "gazepoint-fixations",
)


def simulate_files(directory: Path, vendor: str, **settings) -> list:
    study = simulate_study(directory, Simulation(**{"cases": 1, "controls": 0} | settings), vendor)
    return find_gaze_files(read_study(study))


def benchmark_asc(directory: Path) -> None:
    files = simulate_files(directory, "eyelink-asc", stimuli=20, trial_ms=10_000, rate_hz=1000)
    with warnings.catch_warnings(action="ignore"):
        peer_seconds = measure_seconds(
            lambda: pymovements.gaze.from_asc(files[0].matched_file.path, events=True), 1, warm_up=False
        )
    print_ratio("ASC", measure_seconds(lambda: load_gaze(files)), "pymovements", peer_seconds, goal=10)


def benchmark_begaze(directory: Path) -> None:
    files = simulate_files(directory, "smi-begaze", cases=20, controls=20, stimuli=24, trial_ms=10_000)
    rows = pl.concat(pl.read_csv(file.matched_file.path, infer_schema=False) for file in files)
    unused = [pl.col("Point of Regard Right X [px]").alias(f"Gaze Vector {n}") for n in range(26)]
    path = files[0].matched_file.path
    for table in (rows, rows.with_columns(unused)):
        table.write_csv(path)
        gazefold_seconds, polars_seconds = (
            measure_seconds(lambda: load_gaze(files[:1])),
            measure_seconds(lambda: pl.read_csv(path, null_values="-")),
        )
        print_figure(
            f"BeGaze, {table.width} columns, {gazefold_seconds:.2f} s",
            gazefold_seconds / polars_seconds,
            "x Polars' read_csv",
            limit=3,
        )


def benchmark_format(directory: Path, vendor: str) -> None:
    # Either size gives tens of thousands of rows, so that the fixed cost of a file does not dominate.
    size = (
        {"trial_ms": 1_000_000, "rate_hz": 50}
        if vendor in FIXATION_FORMATS
        else {"trial_ms": 80_000, "rate_hz": 250}
    )
    files = simulate_files(directory / vendor, vendor, stimuli=10, **size)
    recordings = load_gaze(files).recordings
    kind = "fixations" if recordings.samples is None else "samples"
    gazefold_seconds = measure_seconds(partial(load_gaze, files), warm_up=False)
    print_figure(
        vendor, recordings.get_tables()[kind].height / gazefold_seconds / 1e6, f"million {kind} a second"
    )
    if read_bare := BARE_READERS.get(vendor):
        polars_seconds = measure_seconds(lambda: [read_bare(file.matched_file.path) for file in files])
        print_figure(vendor, gazefold_seconds / polars_seconds, "x bare Polars", limit=3)


def benchmark_all_formats(directory: Path) -> None:
    for vendor in sys.argv[1:] or WRITERS:
        benchmark_format(directory, vendor)


if __name__ == "__main__":
    export_cache.MIN_STUDY_BYTES = math.inf  # a repetition must parse the files again
    for benchmark in (*(() if sys.argv[1:] else (benchmark_asc, benchmark_begaze)), benchmark_all_formats):
        with tempfile.TemporaryDirectory() as temporary_directory:
            benchmark(Path(temporary_directory))
