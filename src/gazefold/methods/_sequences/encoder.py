"""Selection and scaling of a sequence model's features and AOIs, fitted on training participants."""

from dataclasses import asdict, dataclass
from itertools import product
from typing import Self

import numpy as np

from gazefold._utils.cache import Arrays
from gazefold.methods._coverage import has_class_coverage
from gazefold.methods._sequences.extraction import FEATURE_NAMES, UNDEFINED_AOI
from gazefold.methods._sequences.packed import PackedSequences
from gazefold.methods.fitting import Prepared, State

_OFF_GRID_AOI = "Off the grid"
# Prevents a single outlier from determining a sequence's max-pooled embedding.
_MAX_Z_SCORE = 6.0
# More indicator channels would dilute the measurements in a model that treats all channels alike.
_MAX_INDICATOR_CHANNELS = 8


def concatenate_arrays(prepared: Prepared, name: str) -> np.ndarray:
    return np.concatenate([arrays[name] for arrays in prepared.values()])


@dataclass(frozen=True)
class SequenceEncoder:
    """Converts prepared arrays to model inputs. Saved models store the field names."""

    features: list[str]
    mean: list[float]
    deviation: list[float]
    # Cells per side of the grid that substitutes for AOIs, or 0 if the study's AOIs are used.
    grid: int
    # Left, top, right and bottom of the training gaze. The grid covers it if the screen size is unknown.
    extent: list[float]

    @classmethod
    def fit(cls, prepared: Prepared, labels: np.ndarray, grid_size: int) -> Self:
        """Select the features with enough coverage, in degrees if all participants have that unit."""
        is_present = np.array([np.isfinite(arrays["features"]).any(axis=0) for arrays in prepared.values()])
        has_degrees = is_present[:, FEATURE_NAMES.index("x_deg")].all()
        redundant_names = ("x_px", "y_px") if has_degrees else ("x_deg", "y_deg")
        columns = [
            column
            for column in np.flatnonzero(has_class_coverage(is_present, labels))
            if FEATURE_NAMES[column].removeprefix("dispersion_") not in redundant_names
        ]
        values = np.concatenate([arrays["features"][:, columns] for arrays in prepared.values()])
        values = np.where(np.isfinite(values), values, np.nan).astype(float)
        standard_deviation = np.nanstd(values, axis=0)
        has_aois = np.array([(arrays["aoi_names"] != UNDEFINED_AOI).any() for arrays in prepared.values()])
        return cls(
            [FEATURE_NAMES[column] for column in columns],
            np.nanmean(values, axis=0).tolist(),
            np.where(standard_deviation > 0, standard_deviation, 1).tolist(),
            0 if has_class_coverage(has_aois, labels) else grid_size,
            np.percentile(concatenate_arrays(prepared, "position_px"), [0.5, 99.5], axis=0).ravel().tolist(),
        )

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(**state.values["encoder"])

    def to_state(self, arrays: Arrays, **values: object) -> State:
        """Store the encoder in a `State`, together with the additional `arrays` and `values`."""
        return State(dict(arrays), {"encoder": asdict(self), **values})

    @property
    def columns(self) -> list[int]:
        """Column indices of the selected features in the prepared `features` array."""
        return [FEATURE_NAMES.index(name) for name in self.features]

    def transform(self, prepared: Prepared) -> PackedSequences:
        """Standardize and pack the sequences. Missing values are imputed with the training mean."""
        columns = self.columns
        values = np.concatenate([arrays["features"][:, columns] for arrays in prepared.values()])
        z_scores = np.nan_to_num((values - self.mean) / self.deviation)
        aoi, aoi_names = self._encode_grid_cells(prepared) if self.grid else _encode_aois(prepared)
        sequence_counts = [len(arrays["lengths"]) for arrays in prepared.values()]
        return PackedSequences(
            features=z_scores.clip(-_MAX_Z_SCORE, _MAX_Z_SCORE).astype(np.float32),
            aoi=aoi,
            position_px=concatenate_arrays(prepared, "position_px"),
            lengths=concatenate_arrays(prepared, "lengths"),
            participant_indices=np.repeat(np.arange(len(prepared)), sequence_counts),
            stimuli=concatenate_arrays(prepared, "stimuli"),
            aoi_names=aoi_names,
        )

    def _normalize_positions(self, arrays: Arrays) -> np.ndarray:
        """Express positions as fractions of the screen size or, if it is unknown, of `extent`."""
        low, high = np.reshape(self.extent, (2, 2))
        screen_fractions = arrays["position_px"] / np.repeat(arrays["screen_px"], arrays["lengths"], axis=0)
        extent_fractions = (arrays["position_px"] - low) / np.where(high > low, high - low, 1)
        return np.where(np.isfinite(screen_fractions), screen_fractions, extent_fractions)

    def _encode_grid_cells(self, prepared: Prepared) -> tuple[np.ndarray, list[str]]:
        positions = np.concatenate([self._normalize_positions(arrays) for arrays in prepared.values()])
        columns, rows = (positions * self.grid).clip(0, self.grid - 1).astype(int).T
        is_on_grid = ((positions >= 0) & (positions <= 1)).all(axis=1)
        names = [f"Row {row}, column {column}" for row, column in product(range(1, self.grid + 1), repeat=2)]
        return np.where(is_on_grid, rows * self.grid + columns, len(names)), [*names, _OFF_GRID_AOI]


def _encode_aois(prepared: Prepared) -> tuple[np.ndarray, list[str]]:
    """Map each participant's AOI codes to indices into the union of all AOI names."""
    names = np.unique(concatenate_arrays(prepared, "aoi_names"))
    codes = [np.searchsorted(names, arrays["aoi_names"])[arrays["aoi"]] for arrays in prepared.values()]
    return np.concatenate(codes), names.tolist()


def select_frequent_aois(sequences: PackedSequences, max_count: int) -> list[str]:
    """Return the names of the AOIs with the highest fixation counts, in descending order."""
    counts = np.bincount(sequences.aoi)
    return [sequences.aoi_names[aoi] for aoi in np.argsort(-counts, kind="stable")[:max_count] if counts[aoi]]


def select_indicator_aois(encoder: SequenceEncoder, sequences: PackedSequences) -> list[str]:
    """Return the AOIs that get an input channel. Grid cells would be redundant with the positions."""
    return [] if encoder.grid else select_frequent_aois(sequences, _MAX_INDICATOR_CHANNELS)


def append_aoi_indicators(sequences: PackedSequences, aois: list[str]) -> np.ndarray:
    """Return the features, followed by a one-hot column for each of `aois` (AOI-Net, Eq. 7)."""
    one_hot = np.array(sequences.aoi_names)[:, None] == np.array(aois, dtype=str)
    return np.hstack([sequences.features, one_hot[sequences.aoi]], dtype=np.float32)
