"""`normative` on the Kojovic cartoon: agreement with the published index, speed, and scaling.

    python benchmarks/normative.py

Times are CPU times of one fit on four fifths of the participants, plus scoring the remainder.
"""

import time
import tracemalloc
from dataclasses import replace

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits
from timing import DATA, print_figure, print_ratio

from gazefold.config.study import read_study
from gazefold.core.splits import make_outer_splits
from gazefold.evaluation.cross_validation import cross_validate_method
from gazefold.evaluation.runner import JobRunner
from gazefold.methods.fitting import TrainingSet
from gazefold.methods.normative.method import Normative
from gazefold.preprocessing.cohort import load_cohort

METHOD = Normative()
SIGMAS_PX = (48, 96, 192)


def measure_cpu_seconds(function):
    start = time.process_time()
    function()
    return time.process_time() - start


def fit_and_predict(tracks, labels):
    dataset = TrainingSet(tracks, labels, np.arange(len(labels)), [None] * len(labels))
    is_test = np.arange(len(labels)) % 5 == 0
    state = METHOD.fit(dataset.select_participants(np.flatnonzero(~is_test)), 0)
    METHOD.predict(state, dataset.select_participants(np.flatnonzero(is_test)).prepared)


def score_with_pairwise_kernels(positions, labels):
    """The baseline: a vectorized leave-one-out kernel density at every sixth frame, which is 200 ms."""
    x, y = positions[:, :, ::6].astype(np.float32)
    members = np.eye(2, dtype=np.float32)[labels].T * (np.arange(len(labels)) % 5 > 0)
    ratios = []
    for row in range(len(labels)):
        distances = (x - x[row]) ** 2 + (y - y[row]) ** 2
        distances[row] = np.nan
        is_tracked = np.isfinite(distances)
        distances, counts = np.where(is_tracked, distances, np.inf), (members @ is_tracked).clip(1)
        control, case = sum(
            np.log(members @ np.exp(-distances / (2 * s**2)) / counts + 1e-3) for s in SIGMAS_PX
        )
        ratios.append((case - control)[np.isfinite(x[row])].mean())
    return ratios


def build_tracks(recordings, participant_factor, length_factor):
    """Repeat the participants and the video. Each copy is shifted, so that no result is reused."""
    tracks = {}
    for copy in range(participant_factor):
        for participant_id, tables in recordings.split_by_participant().items():
            shift = 1 + copy + 0.1 * participant_factor + 0.01 * length_factor
            samples = pl.concat(
                tables.samples.with_columns(pl.col("time_ms") + 172_000 * part, pl.col("x_px") + shift)
                for part in range(length_factor)
            )
            tracks[f"{participant_id} {copy}"] = METHOD.prepare(replace(tables, samples=samples))
    return tracks


if __name__ == "__main__":
    threadpool_limits(1)  # as in a run, and because idle threads would add CPU time
    study = read_study(DATA / "kojovic")
    cohort = load_cohort(study)
    labels = cohort.participants["label"].to_numpy()
    evaluation = cross_validate_method(
        METHOD, cohort, make_outer_splits(cohort, study.evaluation), JobRunner()
    )
    indices = METHOD.build_tables(METHOD.summarize(evaluation.held_out))["normative"].join(
        pl.read_csv(DATA / "kojovic" / "published-proximity-index.csv"), left_on="participant", right_on="id"
    )
    print(indices.select(r=pl.corr("proximity_index", "proximity_index_right")), indices.mean())

    positions = cohort.recordings.samples["x_px", "y_px"].to_numpy().T.reshape(2, len(labels), -1)
    baseline_s = measure_cpu_seconds(lambda: score_with_pairwise_kernels(positions, labels))
    for participant_factor, length_factor in ((1, 1), (4, 1), (1, 4)):
        tracks = build_tracks(cohort.recordings, participant_factor, length_factor)
        arguments = tracks, np.tile(labels, participant_factor)
        first_s, *refit_s = (measure_cpu_seconds(lambda: fit_and_predict(*arguments)) for _ in range(4))  # noqa: B023
        tracemalloc.start()
        fit_and_predict(*arguments)
        job = f"{len(tracks)} participants, {172 * length_factor} s"
        print_figure(f"{job}, first fit", first_s, "s")
        print_figure(f"{job}, refit", min(refit_s), "s")
        print_figure(f"{job}, peak memory of a refit", tracemalloc.get_traced_memory()[1] / 1e6, "MB")
        tracemalloc.stop()
        if participant_factor == length_factor:
            ten_fits_s = first_s + 9 * min(refit_s)
            print_ratio("Ten fits of a cross-validation", ten_fits_s, "pairwise kernels", 10 * baseline_s, 2)
