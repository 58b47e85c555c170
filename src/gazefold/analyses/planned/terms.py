"""The terms of a model: the main effects, interactions and pairwise differences that are tested.

Every factor is coded by cell means, so the contrast of a term is a Kronecker product: a difference for each
factor in the term, and an unweighted average for each other factor. The tests are thus of type III.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import combinations, product

import numpy as np

from gazefold.analyses.planned.variables import Variable
from gazefold.config.analyses import AnalysisConfig


@dataclass(frozen=True)
class Term:
    """The hypothesis that `between @ coefficients @ within.T` is zero. Each condition has a column."""

    name: str
    between: np.ndarray
    within: np.ndarray
    # The between-participant variables in the term.
    between_variables: tuple[str, ...]
    is_slope: bool

    @property
    def contrast_count(self) -> int:
        return len(self.between) * len(self.within)


def build_terms(
    config: AnalysisConfig, between: Sequence[Variable], within: Sequence[Variable], column_count: int
) -> list[Term]:
    """List the terms, main effects first. `column_count` includes the covariates, which follow the cells.

    A term with a factor of three or more levels has an F test in a window analysis, followed by the pairwise
    differences if it is a main effect. A time course has the pairwise differences only.
    """
    factors = {factor.name: factor for factor in (*between, *within)}

    def build_term(name: str, contrasts: Mapping[str, np.ndarray]) -> Term:
        between_rows, within_rows = (
            reduce(np.kron, [np.eye(1), *(contrasts.get(item.name, _get_average(item)) for item in part)])
            for part in (between, within)
        )
        return Term(
            name,
            np.pad(between_rows, [(0, 0), (0, column_count - between_rows.shape[1])]),
            within_rows,
            tuple(factor.name for factor in between if factor.name in contrasts),
            is_slope=any(factors[key].levels is None for key in contrasts),
        )

    if not factors:
        return [build_term(f"mean - {config.chance:g}" if config.chance else "mean", {})]
    terms = []
    for size in range(1, len(factors) + 1):
        for names in combinations(config.compare, size):
            differences = [_list_differences(factors[name]) for name in names]
            is_omnibus = config.type == "window" and max(map(len, differences)) > 1
            if is_omnibus:
                spans = {name: _get_span(factors[name]) for name in names}
                terms.append(build_term(":".join(names), spans))
            if size == 1 or not is_omnibus:
                for pairs in product(*(item.items() for item in differences)):
                    labels, contrasts = zip(*pairs, strict=True)
                    terms.append(build_term(":".join(labels), dict(zip(names, contrasts, strict=True))))
    return terms


def _get_average(factor: Variable) -> np.ndarray:
    """Return the row that averages over a factor. A continuous variable has an intercept and a slope."""
    if factor.levels is None:
        return np.array([[1.0, 0.0]])
    return np.full((1, len(factor.levels)), 1 / len(factor.levels))


def _list_differences(factor: Variable) -> dict[str, np.ndarray]:
    """Return the slope, or the difference between each pair of levels, by its label."""
    if factor.levels is None:
        return {factor.name: np.array([[0.0, 1.0]])}
    rows = np.eye(len(factor.levels))[:, None]
    return {
        f"{factor.name} ({factor.levels[first]} - {factor.levels[second]})": rows[first] - rows[second]
        for first, second in combinations(range(len(rows)), 2)
    }


def _get_span(factor: Variable) -> np.ndarray:
    """Return independent contrasts that span all the differences of a factor."""
    if factor.levels is None:
        return _list_differences(factor)[factor.name]
    return np.diff(np.eye(len(factor.levels)), axis=0)
