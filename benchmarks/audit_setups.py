"""Cohorts whose groups behave alike and differ only in the recording set-up.

A pool of participants is processed with and without the difference. Each cohort draws participants from the
pool, labels them at random, and takes the cases from the altered version.
"""

import os
import tempfile
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

from gazefold.config.study import read_study
from gazefold.core.cohort import Cohort, Recordings
from gazefold.methods.preparation import prepare_participants
from gazefold.methods.registry import create_method
from gazefold.preprocessing.cohort import load_cohort
from gazefold.simulation.cohort import Simulation, simulate_gaze

POOL_SIZE, RATE_HZ, NOISE_PX, LOST_SHARE = 120, 60, 4.0, 0.1
# The magnitude is the cases' viewing distance (the controls' is 60 cm), offset in px, gain, noise ratio
# (one eye has √2 times the noise of the mean of two) or mean gap duration in ms (the controls' is 350).
SETUPS = {
    "ems": [
        ("distance", 50),
        ("offset", 10),
        ("offset", 25),
        ("offset", 45),
        *(("gain", gain) for gain in (0.8, 0.9, 1.2)),
    ],
    "simulated": [
        ("distance", 50),
        ("offset", 25),
        ("gain", 0.9),
        ("one eye", 2**0.5),
        ("flicker", 20),
        ("flicker", 100),
    ],
}
STUDY_TEXT = """
[participants]
file = "sheet.csv"
id = "id"
label = "group"
positive = "ASD"
[screen]
size_px = [1280, 1024]
size_cm = [33.7, 27.0]
distance_cm = 60
[[gaze]]
files = "gaze.csv"
units = { time = "ms", position = "px" }
[gaze.columns]
participant = "participant"
trial = "trial"
stimulus = "stimulus"
time = "time_ms"
x = "x_px"
y = "y_px"
"""


@dataclass(frozen=True)
class Pool:
    cohort: Cohort
    prepared: dict


def load_simulated_cohort(noise_px: float, gap_ms: float) -> Cohort:
    """Simulate samples without a group effect, and pass them through the product's reader and detector."""
    simulation = Simulation(POOL_SIZE // 2, POOL_SIZE // 2, effect=0, lost=(0, 0), noise_px=noise_px)
    samples = pl.concat(simulate_gaze(simulation)).drop("event", "aoi", "pupil_mm")
    rng, gap_rows = np.random.default_rng(0), gap_ms * RATE_HZ / 1000
    row_count = samples.height // POOL_SIZE
    shares = LOST_SHARE * rng.gamma(4, 1 / 4, POOL_SIZE)
    run_lengths = (
        rng.geometric([share / (1 - share) / gap_rows, 1 / gap_rows], (row_count, 2)) for share in shares
    )
    is_tracked = [
        np.searchsorted(lengths.cumsum(), np.arange(row_count), "right") % 2 == 0 for lengths in run_lengths
    ]
    samples = samples.with_columns(
        pl.when(pl.Series(np.concatenate(is_tracked))).then(pl.col("x_px", "y_px"))
    )
    sheet = pl.DataFrame({"id": samples["participant"].unique(), "group": ["ASD", "TD"] * (POOL_SIZE // 2)})
    with tempfile.TemporaryDirectory() as directory:
        samples.write_csv(Path(directory, "gaze.csv"))
        sheet.write_csv(Path(directory, "sheet.csv"))
        Path(directory, "study.toml").write_text(STUDY_TEXT, encoding="utf-8")
        return load_cohort(read_study(directory))


@cache
def load_source(source: str) -> Cohort:
    if source == "simulated":
        return load_simulated_cohort(NOISE_PX, 350)
    cohort = load_cohort(read_study(Path(os.environ.get("GAZEFOLD_DATA", "../shared/data"), source)))
    trials = cohort.recordings.trials.with_columns(px_per_deg=30.0)
    return replace(cohort, recordings=replace(cohort.recordings, trials=trials))


def alter_setup(source: str, kind: str, magnitude: float) -> Cohort:
    if kind == "one eye":
        return load_simulated_cohort(NOISE_PX * magnitude, 350)
    if kind == "flicker":
        return load_simulated_cohort(NOISE_PX, magnitude)
    cohort = load_source(source)
    tables, trials = cohort.recordings.get_tables(), cohort.recordings.trials
    if kind == "distance":
        tables["trials"] = trials.with_columns(pl.col("px_per_deg") * magnitude / 60)
    centers = {"x_px": trials["screen_width_px"][0] / 2, "y_px": trials["screen_height_px"][0] / 2}
    gain, shift = magnitude if kind == "gain" else 1, magnitude / 2**0.5 if kind == "offset" else 0
    for name in tables.keys() & {"samples", "fixations"}:
        tables[name] = tables[name].with_columns(
            (pl.col(axis) - center) * gain + center + shift for axis, center in centers.items()
        )
    return replace(cohort, recordings=Recordings(**tables))


@cache
def build_pool(source: str, method_name: str, kind: str | None = None, magnitude: float = 0) -> Pool:
    cohort = alter_setup(source, kind, magnitude) if kind else load_source(source)
    prepared, _ = prepare_participants(create_method(method_name), cohort.recordings)
    return Pool(cohort, {key: dict(arrays) for key, arrays in prepared.items()})


def draw_cohort(controls: Pool, cases: Pool, size: int, rng: np.random.Generator) -> Pool:
    ids = rng.choice(list(controls.prepared), size, replace=False).tolist()
    members = [(cases, ids[: size // 2]), (controls, ids[size // 2 :])]
    parts = [pool.cohort.recordings.select_participants(pool_ids).get_tables() for pool, pool_ids in members]
    tables = {name: parts[0][name].merge_sorted(parts[1][name], "participant") for name in parts[0]}
    participants = controls.cohort.participants.filter(pl.col("participant").is_in(ids)).with_columns(
        label=pl.col("participant").is_in(ids[: size // 2]).cast(pl.Int64)
    )
    prepared = {key: pool.prepared[key] for pool, pool_ids in members for key in pool_ids}
    cohort = Cohort("set-up", participants, participants.select("participant"), Recordings(**tables))
    return Pool(cohort, dict(sorted(prepared.items())))
