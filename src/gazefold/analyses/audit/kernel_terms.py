"""The feature maps of the baselines' kernels: linear, quadratic, radial basis, categorical and products.

No label is used, so the terms are built once and serve every fold and every kind of target.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import polars as pl

_MAX_INTERACTION_LEVELS = 8
_MAX_INTERACTION_VARIABLES = 10
# The more numerous kinds of term have larger penalties, as a correction for multiplicity.
LINEAR_PENALTY, _QUADRATIC_PENALTY, _INTERACTION_PENALTY, _RBF_PENALTY = 0.5, 3.0, 5.0, 8.0
# Numbers of radial basis functions over a variable's ranks, from a smooth curve to narrow batch effects.
_RBF_COUNTS = (8, 30, 90, 270)


@dataclass(frozen=True)
class ConfoundVariable:
    """A number, a category code or a row of indicators for each participant. NaN is a missing value."""

    values: np.ndarray
    is_numeric: bool = False
    is_categorical: bool = False


@dataclass(frozen=True)
class KernelTerm:
    """A feature map of shape (participants, features), and the penalty on its variance."""

    features: np.ndarray
    penalty_factor: float


def encode_variables(table: pl.DataFrame) -> list[ConfoundVariable]:
    """Encode text as categorical, dates as numeric and categorical, and all Boolean columns jointly."""
    variables = []
    for column in table.select(pl.exclude(pl.Boolean)):
        is_date, is_text = column.dtype == pl.Date, column.dtype == pl.String
        values = (column.rank("dense") if is_text else column.to_physical()).cast(pl.Float64).to_numpy()
        variables.append(ConfoundVariable(values, is_numeric=not is_text, is_categorical=is_date or is_text))
    if (boolean_columns := table.select(pl.col(pl.Boolean))).width:
        indicators = boolean_columns.to_numpy()
        pattern_codes = np.unique(np.packbits(indicators, axis=1), axis=0, return_inverse=True)[1]
        variables.append(ConfoundVariable(indicators.astype(float)))
        variables.append(ConfoundVariable(pattern_codes.astype(float), is_categorical=True))
    return variables


def build_kernel_terms(variables: Sequence[ConfoundVariable]) -> list[KernelTerm]:
    """Build the non-constant terms, each centered and scaled to unit total variance."""
    raw_terms = [term for variable in variables for term in _build_main_terms(variable)]
    encodings = (_encode_interaction_factor(variable) for variable in variables)
    factors = [factor for factor in encodings if factor is not None][:_MAX_INTERACTION_VARIABLES]
    for first, second in combinations(factors, 2):
        products = (first[:, :, None] * second[:, None, :]).reshape(len(first), -1)
        raw_terms.append(KernelTerm(products, _INTERACTION_PENALTY))
    terms = []
    for term in raw_terms:
        centered = term.features - term.features.mean(axis=0)
        if (scale := np.linalg.norm(centered) / np.sqrt(len(centered))) > 1e-9:
            terms.append(KernelTerm(centered / scale, term.penalty_factor))
    return terms


def _build_main_terms(variable: ConfoundVariable) -> Iterator[KernelTerm]:
    values = variable.values
    if values.ndim == 2:
        yield KernelTerm(values, LINEAR_PENALTY)
    if variable.is_categorical:
        yield KernelTerm(_encode_one_hot(values), LINEAR_PENALTY)
    is_observed = np.isfinite(values)
    if not (variable.is_numeric and is_observed.any()):
        return
    observed = values[is_observed]
    if not is_observed.all():
        yield KernelTerm(np.isnan(values)[:, None].astype(float), LINEAR_PENALTY)
    deviations = np.nan_to_num(values - observed.mean())
    yield KernelTerm(deviations[:, None], LINEAR_PENALTY)
    ranks = _compute_ranks(values)
    yield KernelTerm(ranks, LINEAR_PENALTY)
    yield KernelTerm((ranks - 0.5) ** 2, _QUADRATIC_PENALTY)
    # Batch effects are a priori likely in dates, the only variables that are numeric and categorical.
    rbf_penalty = LINEAR_PENALTY if variable.is_categorical else _RBF_PENALTY
    for count in _RBF_COUNTS:
        if count <= max(30, len(observed) / 2):
            yield KernelTerm(np.exp(-((ranks * (count - 1) - np.arange(count)) ** 2)), rbf_penalty)


def _encode_interaction_factor(variable: ConfoundVariable) -> np.ndarray | None:
    """Return centered ranks or indicators, or None if the variable takes no part in interactions."""
    if variable.is_numeric:
        return _compute_ranks(variable.values) - 0.5
    if variable.is_categorical:
        indicators = _encode_one_hot(variable.values)
        if 1 < indicators.shape[1] <= _MAX_INTERACTION_LEVELS:
            return indicators - indicators.mean(axis=0)
    return None


def _encode_one_hot(codes: np.ndarray) -> np.ndarray:
    """Encode the levels that occur in at least two rows. A missing value is a level."""
    codes = np.nan_to_num(codes, nan=np.inf)
    levels, counts = np.unique(codes, return_counts=True)
    return (codes[:, None] == levels[counts > 1]).astype(float)


def _compute_ranks(values: np.ndarray) -> np.ndarray:
    """Return a column of mid-ranks, scaled to [0, 1]. A missing value gets 0.5."""
    observed = np.sort(values[np.isfinite(values)])
    ranks = (observed.searchsorted(values, "left") + observed.searchsorted(values, "right")) / 2
    return np.where(np.isnan(values), 0.5, ranks / max(len(observed), 1))[:, None]
