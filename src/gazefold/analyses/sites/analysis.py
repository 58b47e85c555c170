"""Leave-one-site-out evaluation: performance at a site that contributed no training data."""

import polars as pl

from gazefold._utils.identifiers import get_natural_sort_key
from gazefold.analyses.base import Analysis
from gazefold.core.result import Result
from gazefold.core.splits import make_site_splits
from gazefold.core.target import ALL_TARGET_KINDS
from gazefold.evaluation.cross_validation import MethodEvaluation
from gazefold.evaluation.experiment import CrossValidation
from gazefold.evaluation.performance import SubgroupMetrics
from gazefold.report.section import Section


class SiteMetrics(SubgroupMetrics):
    """Metrics at one held-out site."""

    site: str
    """Name of the site."""


class SiteResult(Result):
    """One method's performance with each site held out in turn."""

    sites: list[SiteMetrics]
    pooled: SubgroupMetrics | None
    """Metrics over the predictions of all held-out sites together."""
    untested: list[str]
    """Sites that were not held out, because the other sites would not suffice for training."""


class SiteAnalysis(Analysis[CrossValidation, dict[str, SiteResult]]):
    """Refits each method once for each held-out site."""

    name = "sites"
    input_type = CrossValidation
    target_kinds = ALL_TARGET_KINDS
    order = 20

    def is_applicable(self, data: CrossValidation) -> bool:
        return data.cohort.participants["site"].drop_nulls().n_unique() >= 2

    def compute(self, data: CrossValidation) -> dict[str, SiteResult]:
        return {name: _evaluate_sites(method, data) for name, method in data.methods.items()}

    def build_section(self, result: dict[str, SiteResult], data: CrossValidation) -> Section:
        return Section(__package__, "section.html", {"results": result, "target": data.cohort.target})


def _evaluate_sites(method: MethodEvaluation, evaluation: CrossValidation) -> SiteResult:
    scorable = evaluation.cohort.participants.filter(pl.col("participant").is_in(list(method.prepared)))
    splits = make_site_splits(scorable, evaluation.seed, evaluation.cohort.target)
    untested = sorted(set(scorable["site"].drop_nulls()) - set(splits), key=get_natural_sort_key)
    if not splits:
        return SiteResult(sites=[], pooled=None, untested=untested)
    predictions = evaluation.refit_method(method, list(splits.values())).participants
    sites = []
    for site, split in splits.items():
        metrics = evaluation.evaluate_subgroup(predictions.filter(pl.col("participant").is_in(split.test)))
        sites.append(SiteMetrics(site=site, **dict(metrics)))
    return SiteResult(sites=sites, pooled=evaluation.evaluate_subgroup(predictions), untested=untested)
