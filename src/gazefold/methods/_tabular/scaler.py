"""Selection and standardization of named features, fitted on training participants."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Self

import numpy as np

from gazefold.features.table import FeatureTable, align_features, get_statistic_name
from gazefold.methods._coverage import has_class_coverage
from gazefold.methods.fitting import Prepared, State

_MAX_Z_SCORE = 4.0


@dataclass(frozen=True)
class FeatureScaler:
    """Standardizes features, and imputes missing values with the training mean."""

    names: list[str]
    mean: np.ndarray
    standard_deviation: np.ndarray

    @classmethod
    def fit_transform(cls, prepared: Prepared, labels: np.ndarray) -> tuple[Self, FeatureTable]:
        """Select the non-constant features with enough coverage in every class, and standardize them."""
        return cls.fit_transform_table(FeatureTable.from_arrays(prepared), labels)

    @classmethod
    def fit_transform_table(cls, table: FeatureTable, labels: np.ndarray) -> tuple[Self, FeatureTable]:
        """Do the same for features that are already aligned."""
        columns = np.flatnonzero(has_class_coverage(np.isfinite(table.values), labels))
        values = table.values[:, columns]
        mean, standard_deviation = np.nanmean(values, axis=0), np.nanstd(values, axis=0)
        is_variable = standard_deviation > 1e-9 * np.abs(mean)
        table = table.select_columns(columns[is_variable].tolist())
        scaler = cls(table.names, mean[is_variable], standard_deviation[is_variable])
        return scaler, replace(table, values=scaler._standardize_values(table.values))

    def transform(self, prepared: Prepared) -> np.ndarray:
        return self._standardize_values(align_features(prepared, self.names))

    def _standardize_values(self, values: np.ndarray) -> np.ndarray:
        z_scores = ((values - self.mean) / self.standard_deviation).clip(-_MAX_Z_SCORE, _MAX_Z_SCORE)
        return np.where(np.isnan(z_scores), 0, z_scores) * _compute_column_weights(tuple(self.names))

    def to_state(self, arrays: Mapping[str, np.ndarray] = {}, **values: object) -> State:
        """Store the scaler in a `State`, together with the additional `arrays` and `values`."""
        return State(
            {"mean": self.mean, "deviation": self.standard_deviation, **arrays},
            {"names": self.names, **values},
        )

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(state.values["names"], state.arrays["mean"], state.arrays["deviation"])


@lru_cache(maxsize=64)
def _compute_column_weights(names: tuple[str, ...]) -> np.ndarray:
    """Return factors that give all per-stimulus features of one statistic a total variance of 1."""
    statistic_names = list(map(get_statistic_name, names))
    counts = Counter(statistic_names)
    return 1 / np.sqrt([counts[name] for name in statistic_names])
