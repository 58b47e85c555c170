"""Cluster-based permutation tests of a measure over time bins."""

import numpy as np

from gazefold.analyses.planned.design import Design
from gazefold.analyses.planned.measures.timeline import TimeBins
from gazefold.analyses.planned.result import Cluster, Effect, TimeCourse
from gazefold.analyses.planned.terms import Term
from gazefold.config.analyses import AnalysisConfig
from gazefold.stats.cluster_permutation import (
    ClusterTest,
    EffectiveScores,
    compute_effective_scores,
    compute_label_permutation_test,
    compute_sign_flip_test,
)
from gazefold.stats.contrasts import EstimationError, sum_by_code


def compute_time_courses(
    config: AnalysisConfig, design: Design, bins: TimeBins, seed: int
) -> tuple[list[Effect], list[TimeCourse]]:
    """Test every term of `design`. Its effect is that of the cluster with the largest absolute mass."""
    means = design.compute_means() - (config.chance or 0)
    edges_ms = bins.list_edges(means.shape[2])
    effects, time_courses = [], []
    for term in design.terms if config.has_test else []:
        is_used = term.within[0] != 0
        values = np.einsum("c,pcb->pb", term.within[0, is_used], means[:, is_used])
        scores = compute_effective_scores(values, design.matrix, term.between[0])
        name, test = _run_permutation_test(config, design, term, values, scores, seed)
        if not np.isfinite(test.t).any():
            raise EstimationError("No time bin has enough participants whose values vary.")
        clusters = [
            Cluster(start_ms=edges_ms[start], end_ms=edges_ms[stop], mass=mass, p=p)
            for start, stop, mass, p in test.clusters
        ]
        time_courses.append(
            TimeCourse(term=term.name, test=name, estimate=scores.estimates, t=test.t, clusters=clusters)
        )
        mass, p = max(
            ((item.mass, item.p) for item in clusters), key=lambda pair: abs(pair[0]), default=(0, 1)
        )
        effects.append(
            Effect(term=term.name, participants=len(values), statistic_name="mass", statistic=mass, p=p)
        )
    return effects, time_courses


def _run_permutation_test(
    config: AnalysisConfig, design: Design, term: Term, values: np.ndarray, scores: EffectiveScores, seed: int
) -> tuple[str, ClusterTest]:
    """Choose the simplest valid test. The independent unit is the family, usually one participant."""
    families = design.family_codes
    has_covariates = design.matrix.shape[1] > len(design.groups)
    weights = term.between[0, design.group_codes]
    family_weights = _compute_family_means(weights[:, None], families)[:, 0]
    if not has_covariates and len(design.groups) == 1:
        return "t", compute_sign_flip_test(_compute_family_means(values, families), config.permutations, seed)
    is_two_sample = sorted(term.between[term.between != 0]) == [-1, 1]
    if not has_covariates and is_two_sample and np.array_equal(family_weights[families], weights):
        family_means = _compute_family_means(values, families)[family_weights != 0]
        is_first_group = family_weights[family_weights != 0] > 0
        return "Welch", compute_label_permutation_test(
            family_means, is_first_group, config.permutations, seed
        )
    family_scores = _compute_family_means(scores.contributions, families) * sum_by_code(
        np.isfinite(scores.contributions), families
    )
    return "score", compute_sign_flip_test(family_scores, config.permutations, seed, scores.t_scales)


def _compute_family_means(values: np.ndarray, families: np.ndarray) -> np.ndarray:
    counts = sum_by_code(np.isfinite(values), families)
    return sum_by_code(np.nan_to_num(values), families) / np.where(counts > 0, counts, np.nan)
