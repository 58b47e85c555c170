"""Refits on the same folds with different training seeds (GLCF-Net paper, §2.4.3)."""

from dataclasses import replace

import polars as pl

from gazefold.analyses.base import Analysis
from gazefold.core.result import Result
from gazefold.core.splits import REPEAT_SEED_STEP
from gazefold.evaluation.cross_validation import MethodEvaluation
from gazefold.evaluation.experiment import CrossValidation
from gazefold.evaluation.method_results import FoldSummary
from gazefold.evaluation.performance import compute_fold_metrics, summarize_folds
from gazefold.report.section import Section
from gazefold.stats.point_metrics import PointMetrics


class SeedMetrics(PointMetrics):
    """Metrics of one run, averaged over folds."""

    seed: int
    """The run's seed. Each fold is trained with this value plus the fold's index."""


class SeedSensitivity(Result):
    """One method's runs, and each metric's mean and standard deviation over them."""

    runs: list[SeedMetrics]
    summary: dict[str, FoldSummary]


class InitialisationAnalysis(Analysis[CrossValidation, dict[str, SeedSensitivity]]):
    """Train each method `[evaluation] initialisations` times on the folds of the first repeat."""

    name = "initialisations"
    input_type = CrossValidation
    order = 50

    def is_applicable(self, data: CrossValidation) -> bool:
        return bool(data.study.evaluation.initialisations)

    def compute(self, data: CrossValidation) -> dict[str, SeedSensitivity]:
        return {name: _evaluate_seeds(method, data) for name, method in data.methods.items()}

    def build_section(self, result: dict[str, SeedSensitivity], data: CrossValidation) -> Section:
        return Section("gazefold.analyses.initialisations", "section.html", {"methods": result})


def _evaluate_seeds(method: MethodEvaluation, evaluation: CrossValidation) -> SeedSensitivity:
    # Run 0 is the existing first repeat. Further runs are numbered as repeats, to be fitted in parallel.
    splits = [
        replace(split, repeat=run_index, seed=split.seed + REPEAT_SEED_STEP * run_index)
        for run_index in range(1, evaluation.study.evaluation.initialisations)
        for split in evaluation.splits
        if split.repeat == 0
    ]
    sample_tables = [method.held_out.samples.filter(repeat=0)]
    if splits:
        sample_tables.append(evaluation.refit_method(method, splits).samples)
    fold_metrics = pl.concat(
        (compute_fold_metrics(samples, evaluation.cohort) for samples in sample_tables),
        how="vertical_relaxed",
    )
    means = fold_metrics.group_by("repeat", maintain_order=True).mean()
    runs = means.select(
        pl.exclude("repeat", "fold"), seed=evaluation.seed + REPEAT_SEED_STEP * pl.col("repeat")
    )
    return SeedSensitivity(
        runs=[SeedMetrics(**row) for row in runs.to_dicts()], summary=summarize_folds(means)
    )
