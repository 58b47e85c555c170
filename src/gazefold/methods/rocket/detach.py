"""Sequential feature detachment: a ridge classifier refitted as its smallest coefficients are pruned."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.optimize import minimize_scalar

from gazefold.core.target import compute_class_weights
from gazefold.stats.logistic import compute_log_loss

# L2 penalties, relative to the mean squared error. The default applies if the validation set is empty.
_PENALTIES = (0.01, 0.1, 1.0, 10.0, 100.0)
_DEFAULT_PENALTY = 1.0
_PRUNED_FRACTION_PER_STEP = 0.05
_STEP_COUNT = 150
# Least squares on ±1 targets estimates 2p - 1, which is half the log odds near p = 0.5.
_DEFAULT_SLOPE = 2.0


@dataclass(frozen=True)
class LinearModel:
    """A linear function of selected feature columns. The coefficients include the standardization."""

    columns: np.ndarray
    coefficients: np.ndarray
    intercept: float

    def compute_margins(self, x: np.ndarray) -> np.ndarray:
        return x[:, self.columns] @ self.coefficients + self.intercept


@dataclass(frozen=True)
class Hyperparameters:
    """The values selected on the validation set. Saved models store the field names."""

    penalty: float
    slope: float
    kept_share: float


class RidgeSolver:
    """Class-balanced ridge regression of ±1 targets on a shrinking set of standardized features.

    It solves the primal or the dual system, whichever is smaller, and updates the Gram matrix between fits.
    """

    def __init__(self, x: np.ndarray, labels: np.ndarray) -> None:
        weights = (compute_class_weights(labels) / len(labels)).astype(x.dtype)
        self._mean = weights @ x
        self._x = x - self._mean
        self._x *= np.sqrt(weights)[:, None]
        standard_deviation = np.sqrt(np.einsum("ij,ij->j", self._x, self._x))
        self._scale = np.divide(
            1, standard_deviation, out=np.zeros_like(standard_deviation), where=standard_deviation > 1e-4
        )
        self._x *= self._scale
        self._y = np.sqrt(weights) * (2 * labels - 1).astype(x.dtype)
        self._xy = self._y @ self._x
        self.columns = np.arange(x.shape[1])
        self._gram = self._x @ self._x.T if self._is_dual else self._x.T @ self._x

    @property
    def _is_dual(self) -> bool:
        return len(self.columns) > len(self._x)

    def solve_coefficients(self, penalty: float) -> np.ndarray:
        """Return the coefficients of the standardized features in `columns`."""
        system = self._gram.copy()
        system[np.diag_indices_from(system)] += penalty
        factor = cho_factor(system.T, lower=True, overwrite_a=True, check_finite=False)
        if self._is_dual:
            return (cho_solve(factor, self._y, check_finite=False) @ self._x)[self.columns]
        return cho_solve(factor, self._xy[self.columns], check_finite=False)

    def build_model(self, coefficients: np.ndarray) -> LinearModel:
        raw_coefficients = (coefficients * self._scale[self.columns]).astype(float)
        return LinearModel(
            self.columns, raw_coefficients, -float(self._mean[self.columns] @ raw_coefficients)
        )

    def fit_model(self, penalty: float) -> LinearModel:
        return self.build_model(self.solve_coefficients(penalty))

    def select_columns(self, indices: np.ndarray) -> None:
        """Restrict `columns` to the entries at `indices`."""
        was_dual, pruned_columns = self._is_dual, np.delete(self.columns, indices)
        self.columns = self.columns[indices]
        if self._is_dual:
            pruned = self._x[:, pruned_columns]
            self._gram -= pruned @ pruned.T
        elif was_dual:
            retained = self._x[:, self.columns]
            self._gram = retained.T @ retained
        else:
            self._gram = self._gram.take(indices, axis=0).take(indices, axis=1)


def generate_pruned_models(solver: RidgeSolver, penalty: float) -> Iterator[LinearModel]:
    """Yield the full model, then models of decreasing size. `solver` is modified."""
    sizes = len(solver.columns) * (1 - _PRUNED_FRACTION_PER_STEP) ** np.arange(1, _STEP_COUNT)
    coefficients = solver.solve_coefficients(penalty)
    yield solver.build_model(coefficients)
    for size in np.unique(sizes.astype(int).clip(1))[::-1]:
        solver.select_columns(np.sort(np.argsort(-np.abs(coefficients), kind="stable")[:size]))
        coefficients = solver.solve_coefficients(penalty)
        yield solver.build_model(coefficients)


def fit_pruned_ridge(
    x: np.ndarray, labels: np.ndarray, is_validation: np.ndarray, trade_off: float
) -> tuple[LinearModel, Hyperparameters]:
    """Fit a model whose margins are log odds.

    The rows in `is_validation` select the penalty, the columns and the calibration slope. The columns
    maximize balanced accuracy plus `trade_off` times the pruned fraction. The final fit uses all rows.
    """
    columns, penalty, slope = np.arange(x.shape[1]), _DEFAULT_PENALTY, _DEFAULT_SLOPE
    if is_validation.any():
        solver = RidgeSolver(x[~is_validation], labels[~is_validation])
        validation_x, validation_labels = np.asfortranarray(x[is_validation]), labels[is_validation]
        targets = 2 * validation_labels - 1
        weights = compute_class_weights(validation_labels) / len(validation_labels)

        def compute_squared_error(candidate_penalty: float) -> float:
            return (
                weights @ (solver.fit_model(candidate_penalty).compute_margins(validation_x) - targets) ** 2
            )

        def compute_selection_score(model: LinearModel) -> float:
            balanced_accuracy = weights @ (model.compute_margins(validation_x) * targets > 0)
            return balanced_accuracy - trade_off * len(model.columns) / x.shape[1]

        penalty = min(_PENALTIES, key=compute_squared_error)
        selected = max(generate_pruned_models(solver, penalty), key=compute_selection_score)
        columns = selected.columns
        slope = _fit_calibration_slope(selected.compute_margins(validation_x), validation_labels, weights)
    refitted = RidgeSolver(x[:, columns], labels).fit_model(penalty)
    return (
        LinearModel(columns, slope * refitted.coefficients, slope * refitted.intercept),
        Hyperparameters(penalty, slope, len(columns) / x.shape[1]),
    )


def _fit_calibration_slope(margins: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> float:
    """Platt scaling with a positive slope and no intercept, which preserves the decision boundary."""
    bounds = (_DEFAULT_SLOPE / 4, _DEFAULT_SLOPE * 4)
    return float(
        minimize_scalar(lambda slope: weights @ compute_log_loss(slope * margins, labels), bounds=bounds).x
    )
