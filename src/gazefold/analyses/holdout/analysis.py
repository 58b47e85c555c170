"""One 7:1:2 split of the participants, with sample-level metrics (GLCF-Net paper, §2.2, Tables 3 to 6)."""

import math
from dataclasses import replace

import numpy as np
import polars as pl

from gazefold.analyses.base import Analysis
from gazefold.core.cohort import Cohort
from gazefold.core.result import Result
from gazefold.core.splits import Split, assign_folds, build_split, encode_families
from gazefold.evaluation.cross_validation import MethodEvaluation
from gazefold.evaluation.experiment import CrossValidation
from gazefold.evaluation.performance import get_family_codes
from gazefold.methods.base import MAIN_OUTPUT
from gazefold.report.section import Section
from gazefold.stats.bootstrap import Estimate, bootstrap_statistic
from gazefold.stats.metrics import compute_weighted_metrics

# One fold is the test set. A method takes its validation set from the others, inside `fit`.
_FOLD_COUNT = 5


class HoldoutMetrics(Result):
    """The performance of one method on the test set."""

    samples: int
    """Number of items, such as images, that the method scored in the test set."""
    metrics: dict[str, Estimate]
    """Metrics over these items, by name. The intervals come from resampling participants or families."""


class HoldoutResult(Result):
    """Performance on a single split, which holds out a fifth of the participants."""

    trained: int
    """Number of participants in the training set, including any that a method uses for validation."""
    tested: list[str]
    """IDs of the participants in the test set."""
    methods: dict[str, HoldoutMetrics]
    """Performance by method name."""


class HoldoutAnalysis(Analysis[CrossValidation, HoldoutResult]):
    """Refits each method on one split if `[evaluation] holdout` is true."""

    name = "holdout"
    input_type = CrossValidation
    order = 40

    def is_applicable(self, data: CrossValidation) -> bool:
        return data.study.evaluation.holdout

    def compute(self, data: CrossValidation) -> HoldoutResult:
        split = make_holdout_split(data.cohort.participants, data.seed)
        methods = {name: _evaluate_split(method, split, data) for name, method in data.methods.items()}
        return HoldoutResult(trained=len(split.train), tested=list(split.test), methods=methods)

    def build_section(self, result: HoldoutResult, data: CrossValidation) -> Section:
        return Section(__package__, "section.html", {"analysis": result, "target": data.cohort.target})


def make_holdout_split(participants: pl.DataFrame, seed: int) -> Split:
    """Hold out a stratified fifth of the participants."""
    folds = assign_folds(participants["label"].to_numpy(), encode_families(participants), _FOLD_COUNT, seed)
    return build_split(participants, folds != 0, folds == 0, seed)


def compute_class_metrics(
    labels: np.ndarray, probabilities: np.ndarray, weights: np.ndarray
) -> dict[str, np.ndarray]:
    """Compute the rows of Table 3: precision, recall and F1 for each class, and their macro averages."""
    positive = compute_weighted_metrics(labels, probabilities, weights)
    # `nextafter` keeps a probability that equals the threshold in the positive class.
    negative = compute_weighted_metrics(1 - labels, np.nextafter(1 - probabilities, 0), weights)
    metrics = {name: positive[name] for name in ("accuracy", "roc_auc")}
    for name, key in (("precision", "precision"), ("recall", "sensitivity"), ("f1", "f1")):
        metrics[f"macro_{name}"] = (negative[key] + positive[key]) / 2
        metrics |= {f"negative_{name}": negative[key], f"positive_{name}": positive[key]}
    return metrics


def estimate_sample_metrics(
    samples: pl.DataFrame, participants: pl.DataFrame, cohort: Cohort, seed: int
) -> dict[str, Estimate]:
    """Estimate metrics over samples. The bootstrap resamples participants with all their samples."""
    indexed_participants = participants.select("participant", "label").with_row_index("participant_index")
    rows = samples.join(indexed_participants, on="participant", maintain_order="left")
    labels, probabilities, participant_indices = (
        rows[name].to_numpy() for name in ("label", "probability", "participant_index")
    )

    def compute_metrics(counts: np.ndarray) -> dict[str, np.ndarray]:
        # Chunks bound memory use, because a participant can have hundreds of samples.
        chunks = np.array_split(counts, min(len(counts), math.ceil(rows.height / participants.height)))
        metrics = [
            compute_class_metrics(labels, probabilities, chunk[:, participant_indices]) for chunk in chunks
        ]
        return {name: np.concatenate([values[name] for values in metrics]) for name in metrics[0]}

    strata, families = cohort.target.get_strata(participants), get_family_codes(participants, cohort)
    # No test participant is in the training set of this split.
    return bootstrap_statistic(compute_metrics, strata, families, seed, variance_inflation=1.0)


def _evaluate_split(method: MethodEvaluation, split: Split, evaluation: CrossValidation) -> HoldoutMetrics:
    held_out = evaluation.refit_method(replace(method, method=method.method.configure_for_holdout()), [split])
    samples = held_out.samples.filter(output=MAIN_OUTPUT)
    metrics = estimate_sample_metrics(samples, held_out.participants, evaluation.cohort, evaluation.seed)
    return HoldoutMetrics(samples=samples.height, metrics=metrics)
