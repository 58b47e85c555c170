"""Tests of contrasts in a linear mixed model with random intercepts, as R's lmerTest computes them."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
lazy import mixedlm
lazy import pandas as pd
lazy from scipy.linalg import null_space

from gazefold.stats.contrasts import ContrastTest, EstimationError

# A random effect whose standard deviation is below this share of the residual one is on the boundary.
_MIN_RELATIVE_DEVIATION = 1e-3


@dataclass(frozen=True)
class MixedModel:
    """A model of `values` with the fixed effects `design`, and a random intercept for each of `groupings`."""

    values: np.ndarray
    design: np.ndarray
    groupings: Mapping[str, np.ndarray]
    # The REML estimate of the covariance of the fixed effects.
    covariance: np.ndarray

    @classmethod
    def fit(cls, values: np.ndarray, design: np.ndarray, groupings: Mapping[str, np.ndarray]) -> Self:
        """Fit by REML, and omit each grouping whose variance is estimated as zero.

        Raises
        ------
        EstimationError
            If the fit does not converge, or no grouping has a positive variance.
        """
        fitted = _fit_model(values, design, groupings)
        deviations = dict(zip(groupings, fitted.theta, strict=True))
        retained = {
            name: codes for name, codes in groupings.items() if deviations[name] > _MIN_RELATIVE_DEVIATION
        }
        if not retained:
            raise EstimationError(
                "The mixed model is singular: the variance between participants is estimated as zero. "
                'Use model = "means".'
            )
        if len(retained) < len(groupings):
            return cls.fit(values, design, retained)
        return cls(values, design, groupings, fitted.vcov())

    def compute_test(self, hypothesis: np.ndarray) -> ContrastTest:
        """Test that `hypothesis @ coefficients` is zero, with Satterthwaite's degrees of freedom."""
        if (count := len(hypothesis)) > 1:
            hypothesis = np.linalg.eigh(hypothesis @ self.covariance @ hypothesis.T)[1].T @ hypothesis
        # The library gives degrees of freedom for coefficients only, so the contrasts become coefficients.
        transform = np.linalg.inv(np.vstack([hypothesis, null_space(hypothesis).T]))
        fitted = _fit_model(self.values, self.design @ transform, self.groupings)
        estimates, errors = fitted.beta[:count], np.sqrt(np.diag(fitted.vcov()))[:count]
        dfs = mixedlm.satterthwaite_df(fitted).df[:count]
        if not dfs.min() > 2:
            raise EstimationError("There are too few participants or trials for this mixed model.")
        if count == 1:
            return ContrastTest(estimates[0] / errors[0], dfs[0], 1, estimates[0], errors[0])
        # The uncorrelated t statistics sum to an F statistic, whose mean determines its degrees of freedom.
        expectation = np.sum(dfs / (dfs - 2))
        return ContrastTest(np.mean((estimates / errors) ** 2), 2 / (1 - count / expectation), count)


def _fit_model(values: np.ndarray, design: np.ndarray, groupings: Mapping[str, np.ndarray]) -> Any:
    # Generated column names keep the user's text out of the formula.
    fixed = {f"x{index}": column for index, column in enumerate(design.T)}
    random = {f"g{index}": codes for index, codes in enumerate(groupings.values())}
    formula = " + ".join(["y ~ 0", *fixed, *(f"(1 | {name})" for name in random)])
    # The library warns of boundary fits, which `MixedModel.fit` handles.
    with warnings.catch_warnings(action="ignore"):
        fitted = mixedlm.lmer(formula, pd.DataFrame({"y": values} | fixed | random))
    if not fitted.converged:
        raise EstimationError('The mixed model did not converge. Use model = "means".')
    return fitted
