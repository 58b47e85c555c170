"""AOI-Net, with its default settings, on simulated groups that differ only in how they revisit AOIs.

Each seed is a new cohort with six trials per participant, cross-validated once in five folds.
The run takes several minutes.
"""

import os
import tempfile
from pathlib import Path

import numpy as np

from gazefold.config.evaluation import EvaluationConfig
from gazefold.config.study import read_study
from gazefold.core.splits import make_outer_splits
from gazefold.evaluation.cross_validation import cross_validate_method
from gazefold.evaluation.runner import JobRunner
from gazefold.methods.registry import create_method
from gazefold.preprocessing.cohort import load_cohort
from gazefold.simulation.cohort import Simulation
from gazefold.simulation.revisits import simulate_revisits
from gazefold.stats.metrics import compute_weighted_metrics

# Cases, controls, Cohen's d, and the number of seeds.
COHORTS = {"Different": (30, 30, 3, 3), "No difference": (30, 30, 0, 12), "9:1": (108, 12, 3, 3)}
METRIC_NAMES = ("roc_auc", "sensitivity", "specificity")


def measure_metrics(simulation):
    with tempfile.TemporaryDirectory() as directory:
        os.environ["GAZEFOLD_CACHE"] = directory
        cohort = load_cohort(read_study(simulate_revisits(Path(directory), simulation)))
        splits = make_outer_splits(cohort, EvaluationConfig(repeats=1, seed=simulation.seed))
        predictions = cross_validate_method(
            create_method("aoi-net"), cohort, splits, JobRunner()
        ).held_out.participants
    weights = np.ones((1, predictions.height))
    metrics = compute_weighted_metrics(
        predictions["label"].to_numpy(), predictions["probability"].to_numpy(), weights
    )
    return [metrics[name][0] for name in METRIC_NAMES]


if __name__ == "__main__":
    for name, (cases, controls, effect, seeds) in COHORTS.items():
        runs = np.array(
            [measure_metrics(Simulation(cases, controls, effect, stimuli=6, seed=s)) for s in range(seeds)]
        )
        summaries = (
            f"{n} {v.mean():.2f} ({v.min():.2f} to {v.max():.2f})"
            for n, v in zip(METRIC_NAMES, runs.T, strict=True)
        )
        print(f"{name}, {seeds} seeds: {', '.join(summaries)}", flush=True)
