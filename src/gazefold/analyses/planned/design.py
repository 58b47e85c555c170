"""The linear model of an analysis: its participants, factors and covariates."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import polars as pl

from gazefold.analyses.planned.observations import Observations
from gazefold.analyses.planned.terms import Term, build_terms
from gazefold.analyses.planned.variables import Variable
from gazefold.config.analyses import AnalysisConfig
from gazefold.core.splits import encode_families
from gazefold.stats.contrasts import EstimationError, require_full_rank
from gazefold.stats.group_tests import MIN_GROUP_SIZE

_MAX_CELL_COUNT = 100


@dataclass(frozen=True)
class Design:
    """The participants of an analysis, and the model of their means in each condition.

    A group is a combination of the levels of the between-participant factors, and a condition one of the
    within-participant factors. Without such a factor there is one, named "".
    """

    observations: Observations
    groups: list[str]
    conditions: list[str]
    # One element or row for each participant.
    group_codes: np.ndarray
    family_codes: np.ndarray
    matrix: np.ndarray
    # The continuous variable of `compare`, with one value for each participant.
    score: Variable | None
    # One element or row for each unit.
    condition_codes: np.ndarray
    unit_covariates: np.ndarray
    covariate_names: list[str]
    terms: list[Term]

    @property
    def has_relatives(self) -> bool:
        return self.family_codes.max() + 1 < len(self.family_codes)

    def compute_means(self) -> np.ndarray:
        """Return an array of shape (participant, condition, bin), with NaN for no data."""
        shape = len(self.matrix), len(self.conditions)
        codes = np.ravel_multi_index((self.observations.participant_codes, self.condition_codes), shape)
        means = np.full((math.prod(shape), self.observations.values.shape[1]), np.nan)
        means[: codes.max() + 1] = self.observations.compute_means(codes)
        return means.reshape(*shape, -1)


def build_design(
    config: AnalysisConfig, observations: Observations, participants: pl.DataFrame, adjustments: pl.DataFrame
) -> Design:
    """Build the model, or raise an `EstimationError` that says why the data do not determine it.

    `participants` has `participant` and `family`. `adjustments` has `participant` and further covariates,
    such as the site, each of which is omitted if the other covariates already contain it.
    """
    adjustments = adjustments.with_columns(pl.col(pl.String).exclude("participant").fill_null(""))
    has_adjustments = observations.units["participant"].is_in(
        adjustments.drop_nulls()["participant"].implode()
    )
    observations = observations.select_units(has_adjustments, "a confounder is missing")
    observations = _merge_visit_scores(
        observations, [*config.compare, *(config.covariates if config.model == "means" else [])]
    )
    within_names = [
        name for name in (*config.compare, *config.covariates) if _is_within_factor(observations, name)
    ]
    within_factors = [name for name in config.compare if name in within_names]
    if config.model == "means":
        observations = _select_complete_participants(observations, within_factors)
    ids = observations.participant_ids.to_frame()
    is_first_unit = observations.units["participant"].is_first_distinct()
    variables = {
        name: variable
        if name in within_names
        else replace(variable, values=variable.values.filter(is_first_unit))
        for name, variable in observations.variables.items()
    }
    factors = [variables[name] for name in config.compare]
    scores = [factor for factor in factors if factor.levels is None]
    if len(scores) > 1:
        raise EstimationError("compare has two continuous variables. Move one of them to covariates.")
    between = [factor for factor in factors if factor.levels is not None and factor.name not in within_names]
    within = [variables[name] for name in within_factors]
    groups, group_codes = _cross_factors(between, ids.height)
    conditions, condition_codes = _cross_factors(within, observations.units.height)
    _require_cell_sizes(observations, groups, conditions, group_codes, condition_codes)

    unit_names = [name for name in config.covariates if name in within_names]
    if unit_names and config.model == "means":
        raise EstimationError(
            f'The covariate "{unit_names[0]}" varies within participants. Move it to compare or, '
            'for a window, set model = "mixed".'
        )
    covariates = _encode_columns(
        [variables[name].values for name in config.covariates if name not in unit_names], ids.height
    )
    covariate_names = list(config.covariates)
    for column in ids.join(adjustments, on="participant", maintain_order="left").drop("participant"):
        for encoded in _encode_columns([column], ids.height).T:
            if np.linalg.matrix_rank(extended := np.column_stack([covariates, encoded])) == extended.shape[1]:
                covariates, covariate_names = extended, [*covariate_names, column.name]
    cells = np.eye(len(groups))[group_codes]
    for score in scores:
        centered = score.values.to_numpy() - score.values.mean()
        cells = np.stack([cells, cells * centered[:, None]], axis=2).reshape(ids.height, -1)
    matrix = np.hstack([cells, covariates])
    require_full_rank(matrix, list(dict.fromkeys([*config.compare, *covariate_names])))
    return Design(
        observations=observations,
        groups=groups,
        conditions=conditions,
        group_codes=group_codes,
        family_codes=encode_families(ids.join(participants, on="participant", maintain_order="left")),
        matrix=matrix,
        score=scores[0] if scores else None,
        condition_codes=condition_codes,
        unit_covariates=_encode_columns(
            [variables[name].values for name in unit_names], len(condition_codes)
        ),
        covariate_names=list(dict.fromkeys(covariate_names)),
        terms=build_terms(config, [*between, *scores], within, matrix.shape[1]),
    )


def _merge_visit_scores(observations: Observations, names: Sequence[str]) -> Observations:
    """Replace each continuous sheet column that differs between visits with the participant's mean."""
    variables = dict(observations.variables)
    for name in names:
        variable = variables[name]
        is_sheet_score = variable.levels is None and variable.values.name not in observations.units.columns
        if is_sheet_score and _is_within_factor(observations, name):
            table = observations.units.select("participant", value=variable.values)
            means = table.select(pl.mean("value").over("participant")).to_series()
            variables[name] = replace(variable, values=means.alias(variable.values.name))
    return replace(observations, variables=variables)


def _is_within_factor(observations: Observations, name: str) -> bool:
    pairs = observations.units.select("participant", value=observations.variables[name].values).unique()
    return pairs.height > len(observations.participant_ids)


def _cross_factors(factors: Sequence[Variable], row_count: int) -> tuple[list[str], np.ndarray]:
    """Return the names of all combinations of levels, and each row's index into them."""
    levels, codes = [factor.levels or [] for factor in factors], np.zeros(row_count, dtype=int)
    if (cell_count := math.prod(map(len, levels))) > _MAX_CELL_COUNT:
        raise EstimationError(f"compare gives {cell_count} combinations; the limit is {_MAX_CELL_COUNT}.")
    for factor, names in zip(factors, levels, strict=True):
        if len(names) < 2:
            raise EstimationError(
                f'"{factor.name}" has only the value "{names[0]}", so nothing can be compared.'
            )
        codes = codes * len(names) + factor.values.cast(pl.Enum(names)).to_physical().to_numpy()
    return [", ".join(names) for names in product(*levels)], codes


def _select_complete_participants(observations: Observations, names: list[str]) -> Observations:
    conditions, codes = _cross_factors(
        [observations.variables[name] for name in names], observations.units.height
    )
    counts = observations.units.select("participant", code=codes).select(
        pl.n_unique("code").over("participant")
    )
    return observations.select_units(
        counts["code"] == len(conditions), f"no data for a value of {' or '.join(names)}"
    )


def _require_cell_sizes(
    observations: Observations,
    groups: list[str],
    conditions: list[str],
    group_codes: np.ndarray,
    condition_codes: np.ndarray,
) -> None:
    has_condition = np.zeros((len(group_codes), len(conditions)))
    has_condition[observations.participant_codes, condition_codes] = 1
    counts = np.eye(len(groups))[group_codes].T @ has_condition
    for (group, condition), count in zip(product(groups, conditions), counts.ravel(), strict=True):
        if count < MIN_GROUP_SIZE:
            cell = ", ".join(filter(None, [group, condition]))
            raise EstimationError(
                f"There are too few participants{f' in {cell}' if cell else ''}: {count:.0f}; "
                f"at least {MIN_GROUP_SIZE} are required."
            )


def _encode_columns(columns: Sequence[pl.Series], row_count: int) -> np.ndarray:
    """Standardize numbers and indicators, so that the cell means are those at the average covariates."""
    parts = [
        column.cast(pl.Float64) if column.dtype != pl.String else column.to_dummies(drop_first=True)
        for column in columns
        if column.n_unique() > 1
    ]
    matrix = np.column_stack([np.empty((row_count, 0)), *(part.to_numpy() for part in parts)])
    return (matrix - matrix.mean(axis=0)) / matrix.std(axis=0)
