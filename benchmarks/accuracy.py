"""ROC-AUC of quick methods on the real studies, over five fold seeds and with shuffled labels.

    python benchmarks/accuracy.py [STUDY...]

Each figure is that of `gazefold run STUDY -m METHOD --seed N`. Studies are directories under GAZEFOLD_DATA.
"""

import sys
from dataclasses import replace

import numpy as np
import polars as pl
from timing import DATA

from gazefold.config.evaluation import EvaluationConfig
from gazefold.config.study import read_study
from gazefold.core.splits import make_outer_splits
from gazefold.evaluation.cross_validation import fit_splits
from gazefold.evaluation.runner import JobRunner
from gazefold.methods.preparation import prepare_participants
from gazefold.methods.registry import create_method
from gazefold.preprocessing.cohort import load_cohort
from gazefold.stats.metrics import compute_roc_auc

SEEDS = (EvaluationConfig().seed, 1, 2, 3, 4)
PERMUTATION_COUNT = 20


def predict_held_out(method, prepared, cohort, **evaluation):
    splits = make_outer_splits(cohort, EvaluationConfig(**evaluation))
    predictions = fit_splits(method, prepared, cohort, splits, JobRunner(), explain=False).participants
    return predictions["label"].to_numpy(), predictions["probability"].to_numpy()


def permute_labels(cohort, seed):
    return replace(cohort, participants=cohort.participants.with_columns(pl.col("label").shuffle(seed)))


if __name__ == "__main__":
    for name in sys.argv[1:] or ("kojovic", "etsp", "cilia", "ems"):
        cohort = load_cohort(read_study(DATA / name))
        for method in map(create_method, ("features", "normative", "auto")):
            if method.lacks(cohort.recordings):
                continue
            prepared, _ = prepare_participants(method, cohort.recordings)
            runs = [predict_held_out(method, prepared, cohort, seed=seed) for seed in SEEDS]
            aucs = [compute_roc_auc(*run) for run in runs]
            brier = np.mean([(probability - labels) ** 2 for labels, probability in runs])
            null_runs = [
                predict_held_out(method, prepared, permute_labels(cohort, n), repeats=1)
                for n in range(PERMUTATION_COUNT)
            ]
            print(
                f"{name}, {method.label}: default seed {aucs[0]:.3f}, mean {np.mean(aucs):.3f}, "
                f"Brier {brier:.3f}, shuffled {np.mean([compute_roc_auc(*run) for run in null_runs]):.3f}",
                flush=True,
            )
