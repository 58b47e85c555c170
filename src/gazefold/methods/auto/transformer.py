"""The views of `auto` as matrices, selected and centered on training participants."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from gazefold._utils.cache import Arrays
from gazefold.features.table import FeatureTable
from gazefold.methods._tabular.scaler import FeatureScaler
from gazefold.methods.auto.views import DISTRIBUTION_PREFIX, DYNAMICS_VIEW, MAP_VIEW, MEASURES_VIEW
from gazefold.methods.fitting import Prepared, State

# Saved models store these view names and this prefix.
_OVERALL_VIEW, _PER_STIMULUS_VIEW = "statistics", "statistics by stimulus"
_CENTER_PREFIX = "centre/"
# A stimulus gets a fixation map only if this many training participants of each class viewed it.
_MIN_VIEWERS_PER_CLASS = 3
_MAX_MAP_COUNT = 200
_UNNAMED = np.array([""])


class _Densities(NamedTuple):
    """One density view. `MAP_VIEW` has one density per stimulus, and every other view has one in total."""

    # participants × densities × bins
    values: np.ndarray
    # participants × densities
    is_present: np.ndarray


@dataclass(frozen=True)
class _DensityList:
    """All participants' densities in one view. Unlike `_Densities`, it is small if few share a stimulus."""

    participant_count: int
    # The sorted names of the stimuli, or `_UNNAMED`.
    names: np.ndarray
    # One element or row per density.
    participant_indices: np.ndarray
    name_indices: np.ndarray
    values: np.ndarray

    @classmethod
    def from_arrays(cls, prepared: Prepared, view: str) -> Self | None:
        """Return None if no participant has the view."""
        key = "maps" if view == MAP_VIEW else view
        by_row = {row: arrays for row, arrays in enumerate(prepared.values()) if key in arrays}
        if not by_row:
            return None
        names = [arrays["stimuli"] if view == MAP_VIEW else _UNNAMED for arrays in by_row.values()]
        unique_names, name_indices = np.unique(np.concatenate(names), return_inverse=True)
        values = np.vstack([arrays[key] for arrays in by_row.values()])
        return cls(
            len(prepared), unique_names, np.repeat(list(by_row), list(map(len, names))), name_indices, values
        )

    def select_common_names(self, rows: np.ndarray, labels: np.ndarray) -> list[str]:
        """Return the stimuli that enough of the participants at `rows` viewed in each class."""
        viewer_counts = []
        for label in np.unique(labels):
            is_member = np.bincount(rows[labels == label], minlength=self.participant_count)
            viewer_counts.append(np.bincount(self.name_indices, is_member[self.participant_indices]))
        min_counts = np.min(viewer_counts, axis=0)
        indices = np.sort(np.argsort(-min_counts, kind="stable")[:_MAX_MAP_COUNT])
        return self.names[indices[min_counts[indices] >= _MIN_VIEWERS_PER_CLASS]].tolist()

    def stack_rows(self, rows: np.ndarray, names: Sequence[str]) -> _Densities:
        """Return the densities of `names` for the participants at `rows`. Absent ones are arbitrary."""
        columns_by_name = {name: column for column, name in enumerate(names)}
        columns = np.array([columns_by_name.get(name, -1) for name in self.names.tolist()])
        indices = np.full((self.participant_count, len(names) + 1), -1)  # column -1 takes the other names
        indices[self.participant_indices, columns[self.name_indices]] = np.arange(len(self.values))
        indices = indices[rows, :-1]
        return _Densities(self.values.take(indices, axis=0), indices >= 0)


@dataclass(frozen=True)
class ViewInputs:
    """The label-independent arrays of several participants, from which any subset can be fitted."""

    features: FeatureTable
    views_by_feature: dict[str, str]
    densities: dict[str, _DensityList]

    @classmethod
    def from_arrays(cls, prepared: Prepared) -> Self:
        views_by_feature = {
            name: view
            for view in (DYNAMICS_VIEW, MEASURES_VIEW)
            for arrays in prepared.values()
            for name in np.asarray(arrays.get(view, [])).tolist()
        }
        views = sorted(
            {name for arrays in prepared.values() for name in arrays if name.startswith(DISTRIBUTION_PREFIX)}
        )
        densities = {
            view: density_list
            for view in (*views, MAP_VIEW)
            if (density_list := _DensityList.from_arrays(prepared, view))
        }
        return cls(FeatureTable.from_arrays(prepared), views_by_feature, densities)


@dataclass(frozen=True)
class ViewTransformer:
    """Builds centered views. A missing density is imputed with the midpoint of the class means."""

    scaler: FeatureScaler
    # The scaler's column indices in each view of named features.
    columns: dict[str, list[int]]
    stimuli: list[str]
    # The midpoint of the class means in each density view.
    centers: dict[str, np.ndarray]

    @classmethod
    def fit_transform(
        cls, inputs: ViewInputs, rows: np.ndarray, labels: np.ndarray
    ) -> tuple[Self, dict[str, np.ndarray]]:
        """Fit on the participants at `rows`, who have `labels`. Also return their views."""
        scaler, table = FeatureScaler.fit_transform_table(inputs.features.select_rows(rows), labels)
        columns: dict[str, list[int]] = {}
        for column, key in enumerate(table.keys):
            overall_view = inputs.views_by_feature.get(key.name, _OVERALL_VIEW)
            view = overall_view if key.stimulus is None else _PER_STIMULUS_VIEW
            columns.setdefault(view, []).append(column)
        maps = inputs.densities.get(MAP_VIEW)
        stimuli = maps.select_common_names(rows, labels) if maps else []
        densities = {
            view: density_list.stack_rows(rows, names)
            for view, density_list in inputs.densities.items()
            if (names := _get_density_names(view, stimuli))
        }
        centers = {view: _compute_class_midpoint(stacked, labels) for view, stacked in densities.items()}
        centers = {view: center for view, center in centers.items() if np.isfinite(center).all()}
        transformer = cls(scaler, columns, stimuli, centers)
        return transformer, transformer._center_views(table.values, densities)

    def transform(self, prepared: Prepared) -> dict[str, np.ndarray]:
        rows, densities = np.arange(len(prepared)), {}
        for view, center in self.centers.items():
            if density_list := _DensityList.from_arrays(prepared, view):
                densities[view] = density_list.stack_rows(rows, _get_density_names(view, self.stimuli))
            else:
                values = np.zeros((len(rows), *center.shape), np.float32)
                densities[view] = _Densities(values, np.zeros(values.shape[:2], bool))
        return self._center_views(self.scaler.transform(prepared), densities)

    def _center_views(
        self, standardized: np.ndarray, densities: dict[str, _Densities]
    ) -> dict[str, np.ndarray]:
        """Build all views. `densities` is modified in place."""
        views = {name: standardized[:, columns] for name, columns in self.columns.items()}
        for name, center in self.centers.items():
            values, is_present = densities[name]
            values -= center
            values[~is_present] = 0
            views[name] = values.reshape(len(values), -1)
        return views

    def to_state(self, arrays: Arrays, **values: object) -> State:
        centers = {_CENTER_PREFIX + name: center for name, center in self.centers.items()}
        return self.scaler.to_state(
            {**centers, **arrays}, columns=self.columns, stimuli=self.stimuli, **values
        )

    @classmethod
    def from_state(cls, state: State) -> Self:
        centers = {
            key.removeprefix(_CENTER_PREFIX): array
            for key, array in sorted(state.arrays.items())
            if key.startswith(_CENTER_PREFIX)
        }
        return cls(FeatureScaler.from_state(state), state.values["columns"], state.values["stimuli"], centers)


def _get_density_names(view: str, stimuli: list[str]) -> list[str]:
    return stimuli if view == MAP_VIEW else _UNNAMED.tolist()


def _compute_class_midpoint(densities: _Densities, labels: np.ndarray) -> np.ndarray:
    """Average the class means. The result is NaN for a density that no participant of some class has."""
    masks = [densities.is_present & (labels == label)[:, None] for label in np.unique(labels)]
    weights = sum(mask / np.where(mask.any(axis=0), len(masks) * mask.sum(axis=0), np.nan) for mask in masks)
    return np.einsum("ps,psb->sb", np.asarray(weights, np.float32), densities.values)
