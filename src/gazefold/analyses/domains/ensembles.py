"""Performance of each member and ensemble within and across domains (ASD-UANet paper, Tables 6 to 9)."""

import numpy as np
import polars as pl
from pydantic import Field

from gazefold.core.cohort import Cohort
from gazefold.core.result import Result
from gazefold.core.splits import make_site_splits
from gazefold.evaluation.cross_validation import MethodEvaluation
from gazefold.evaluation.experiment import CrossValidation, Evaluation
from gazefold.evaluation.pooling import pool_participants
from gazefold.methods.base import MAIN_OUTPUT
from gazefold.stats.metrics import compute_weighted_metrics
from gazefold.stats.point_metrics import PointMetrics

# The name of an ensemble and its voting rule, which is None for a single member.
type _EnsembleKey = tuple[str, str | None]


class EnsembleMetrics(PointMetrics):
    """Participant-level metrics of one member or ensemble."""

    participant_count: int = Field(alias="participants")
    """Number of participants who were scored."""


class EnsemblePerformance(Result):
    """The performance of one member, or of an ensemble under one voting rule."""

    ensemble: str
    """Name of the member or ensemble."""
    rule: str | None
    """The voting rule, or null for a single member."""
    is_main: bool = Field(alias="is_answer")
    """Whether it gave the method's main prediction in any fold."""
    in_domain: EnsembleMetrics | None = Field(alias="own")
    """Out-of-fold metrics on photographs from the domains that it was trained on."""
    pooled: EnsembleMetrics | None
    """Out-of-fold metrics on photographs from all domains."""
    held_out: dict[str, EnsembleMetrics]
    """Metrics by domain, each from a model that was trained without that domain's participants."""


def evaluate_ensembles(
    method: MethodEvaluation, evaluation: Evaluation, faces: pl.DataFrame, domains: list[str]
) -> list[EnsemblePerformance]:
    """Evaluate every output of `method`, single members first."""
    samples, cohort = method.held_out.samples, evaluation.cohort
    if isinstance(evaluation, CrossValidation):
        in_domain = _compute_metrics(samples.filter("own_domain"), cohort)
        domain_samples = {
            domain: _predict_held_out_domain(domain, method, evaluation, faces) for domain in domains
        }
    else:
        in_domain, domain_samples = {}, {domain: samples.filter(domain=domain) for domain in domains}
    pooled = _compute_metrics(samples, cohort)
    held_out = {
        domain: _compute_metrics(rows, cohort) for domain, rows in domain_samples.items() if rows is not None
    }
    main_keys = set(samples.filter(output=MAIN_OUTPUT).select("ensemble", "rule").unique().rows())
    keys = dict.fromkeys([*pooled, *(key for metrics in held_out.values() for key in metrics)])
    return [
        EnsemblePerformance(
            ensemble=key[0],
            rule=key[1],
            is_main=key in main_keys,
            in_domain=in_domain.get(key),
            pooled=pooled.get(key),
            held_out={domain: metrics[key] for domain, metrics in held_out.items() if key in metrics},
        )
        for key in sorted(keys, key=lambda key: key[1] is not None)
    ]


def find_untrained_domains(samples: pl.DataFrame, domains: list[str]) -> list[str]:
    """Find the domains that have no member in at least one fit."""
    members = samples.filter(pl.col("rule").is_null()).select("repeat", "fold", "ensemble").unique()
    fit_count = members.n_unique(["repeat", "fold"])
    return [
        domain
        for domain in domains
        if members.filter(pl.col("ensemble").str.ends_with(f" @ {domain}")).n_unique(["repeat", "fold"])
        < fit_count
    ]


def _predict_held_out_domain(
    domain: str, method: MethodEvaluation, evaluation: CrossValidation, faces: pl.DataFrame
) -> pl.DataFrame | None:
    """Predict `domain` after training on the participants outside it. Return None if those lack a class.

    If the domains are the study's sites, this fit is shared with the site analysis through the cache.
    """
    site = pl.when((pl.col("domain") == domain).any()).then(pl.lit(domain)).otherwise(pl.first("domain"))
    participants = evaluation.cohort.participants.drop("site").join(
        faces.group_by("participant").agg(site=site), on="participant", maintain_order="left"
    )
    if (
        split := make_site_splits(participants, evaluation.seed, evaluation.cohort.target).get(domain)
    ) is None:
        return None
    return evaluation.refit_method(method, [split]).samples.filter(domain=domain)


def _compute_metrics(samples: pl.DataFrame, cohort: Cohort) -> dict[_EnsembleKey, EnsembleMetrics]:
    outputs = samples.filter(pl.col("output") != MAIN_OUTPUT)
    metrics = {}
    for (output, ensemble, rule), rows in outputs.group_by("output", "ensemble", "rule", maintain_order=True):
        pooled = pool_participants(rows, cohort, output)
        arrays = compute_weighted_metrics(
            pooled["label"].to_numpy(), pooled["probability"].to_numpy(), np.ones((1, pooled.height))
        )
        values = {name: array.item() for name, array in arrays.items()}
        metrics[ensemble, rule] = EnsembleMetrics(participant_count=pooled.height, **values)
    return metrics
