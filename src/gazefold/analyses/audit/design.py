"""The confounders that predict the class in a cohort. No method is needed."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from gazefold.analyses.audit.baselines import Baseline, fit_baselines
from gazefold.analyses.audit.confounds import describe_confound, measure_confounds
from gazefold.analyses.audit.result import BaselineResult, SharedLevels
from gazefold.config.evaluation import EvaluationConfig
from gazefold.core.cohort import Cohort
from gazefold.core.splits import Split, encode_families, make_outer_splits
from gazefold.stats.target_metrics import create_scorer

# From this ROC-AUC or r in any contrast, too little variation remains to adjust for the confounder.
_INSEPARABLE_PERFORMANCE = 0.98


def find_confounders(cohort: Cohort) -> dict[str, pl.DataFrame]:
    """Find the confounders whose baseline separates the classes, by descending ROC-AUC.

    Parameters
    ----------
    cohort : Cohort
        Every participant must have a label.

    Returns
    -------
    dict of str to polars.DataFrame
        By the confounder's name in reports, `participant` and the baseline's inputs, in the row order of
        `cohort.participants`. Inputs are numbers, text, dates or Boolean indicators, and can be null.
    """
    study = cohort.resolved_study
    if not (splits := make_baseline_splits(cohort, study.evaluation)):
        return {}
    confounds = measure_confounds(cohort, study.audit.confounds)
    results = evaluate_baselines(fit_baselines(confounds, cohort, splits), cohort, study.evaluation.seed)
    return {
        result.description: cohort.participants.select("participant").hstack(confounds[result.confound])
        for result in sorted(results.values(), key=lambda result: -result.performance.value)
        if result.is_above_chance and result.confound in confounds
    }


def make_baseline_splits(cohort: Cohort, config: EvaluationConfig) -> Sequence[Split]:
    """Return splits with no more folds than the smallest group has families, or none if that is below 2."""
    participants = cohort.participants
    target, families = cohort.target, encode_families(participants)
    groups = target.compute_groups(target.get_values(participants))
    group_count = len(target.class_names) or 2
    fold_count = min(
        config.folds, *(len(np.unique(families[groups == group])) for group in range(group_count))
    )
    if fold_count < 2:
        return []
    cohort = replace(cohort, participants=participants.with_columns(fold=None))
    return make_outer_splits(cohort, config.model_copy(update={"folds": fold_count}))


def evaluate_baselines(
    baselines: Mapping[str, Baseline], cohort: Cohort, seed: int
) -> dict[str, BaselineResult]:
    """Estimate each baseline's performance, and whether the classes overlap enough to adjust for it."""
    target = cohort.target
    scorer = create_scorer(target, target.get_values(cohort.participants))
    estimates = scorer.estimate_primary(
        {name: baseline.scores for name, baseline in baselines.items()},
        encode_families(cohort.participants),
        seed,
    )
    results = {}
    for name, baseline in baselines.items():
        is_above_chance = estimates[name].low > target.chance_level
        contrast_metrics = scorer.compute_contrast_metrics(
            baseline.scores, np.ones((1, len(baseline.scores)))
        )
        overlap = min(baseline.overlaps, key=lambda row: row.is_comparable.sum(), default=None)
        results[name] = BaselineResult(
            confound=baseline.confound,
            description=describe_confound(baseline.confound, baseline.input_names).name,
            input_names=baseline.input_names,
            has_variance=bool(baseline.terms),
            metric=target.primary_metric,
            performance=estimates[name],
            is_above_chance=is_above_chance,
            is_disjoint=baseline.is_disjoint,
            is_inseparable=baseline.is_disjoint
            or (is_above_chance and bool(np.max(contrast_metrics) >= _INSEPARABLE_PERFORMANCE)),
            shared_levels=SharedLevels(shared=overlap.shared_level_count, total=overlap.level_count)
            if overlap and not overlap.is_comparable.all()
            else None,
        )
    return results
