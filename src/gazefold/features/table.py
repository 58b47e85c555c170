"""Named features of several participants as one matrix."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from threading import Lock
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from gazefold._utils.cache import Arrays

_STIMULUS_SEPARATOR = " @ "

# Feature names are interned as integers. Matching strings in every fit would double its run time.
_codes_by_name: dict[str, int] = {}
_codes_lock = Lock()


class FeatureKey(NamedTuple):
    """Identifies a feature.

    Attributes
    ----------
    name : str
        The statistic.
    stimulus : str or None, default None
        None for a statistic over all stimuli.
    aoi : str or None, default None
        The AOI or AOI group, or "A to B" for a transition.
    """

    name: str
    stimulus: str | None = None
    aoi: str | None = None

    @property
    def column_name(self) -> str:
        """The name in `features.csv` and saved models: "name @ stimulus, AOI", without the absent parts."""
        stimulus = "" if self.stimulus is None else _STIMULUS_SEPARATOR + self.stimulus
        return self.name + stimulus + ("" if self.aoi is None else f", {self.aoi}")


def get_statistic_name(column_name: str) -> str:
    """Return the name that the per-stimulus features of one statistic share, or an overall feature's name."""
    statistic, separator, _ = column_name.partition(_STIMULUS_SEPARATOR)
    return f"{statistic}, by stimulus" if separator else statistic


def encode_features(features: Mapping[FeatureKey, float]) -> dict[str, np.ndarray]:
    """Return one participant's features as the arrays `keys` (UTF-8 JSON) and `values`."""
    keys = np.frombuffer(json.dumps(list(features)).encode(), np.uint8)
    return {"keys": keys, "values": np.array(list(features.values()), dtype=float)}


def drop_features(features: Arrays, names: Collection[str]) -> dict[str, np.ndarray]:
    """Return the output of `encode_features` without the overall features `names`."""
    keys, dropped_keys = json.loads(features["keys"].tobytes()), set(map(FeatureKey, names))
    pairs = zip(map(FeatureKey._make, keys), features["values"], strict=True)
    return encode_features({key: value for key, value in pairs if key not in dropped_keys})


def align_features(features: Mapping[str, Arrays], column_names: Sequence[str]) -> np.ndarray:
    """Return participants × `column_names` from the outputs of `encode_features`, with NaN where absent."""
    return _fill_matrix(features, _decode_rows(features), _intern_names(tuple(column_names)))


class _DecodedKeys(NamedTuple):
    codes: np.ndarray
    keys_by_code: dict[int, FeatureKey]


@lru_cache(maxsize=256)
def _intern_names(names: tuple[str, ...]) -> np.ndarray:
    with _codes_lock:
        return np.array([_codes_by_name.setdefault(name, len(_codes_by_name)) for name in names], dtype=int)


@lru_cache(maxsize=2048)
def _decode_keys(buffer: bytes) -> _DecodedKeys:
    keys = [FeatureKey(*parts) for parts in json.loads(buffer)]
    codes = _intern_names(tuple(key.column_name for key in keys))
    return _DecodedKeys(codes, dict(zip(codes.tolist(), keys, strict=True)))


def _decode_rows(features: Mapping[str, Arrays]) -> list[_DecodedKeys]:
    return [_decode_keys(row["keys"].tobytes()) for row in features.values()]


def _fill_matrix(
    features: Mapping[str, Arrays], decoded_rows: Sequence[_DecodedKeys], selected_codes: np.ndarray
) -> np.ndarray:
    column_by_code = np.full(len(_codes_by_name), -1)
    column_by_code[selected_codes] = np.arange(len(selected_codes))
    values = np.full((len(features), len(selected_codes) + 1), np.nan)  # column -1 takes the other features
    for row_values, decoded, row in zip(values, decoded_rows, features.values(), strict=True):
        row_values[column_by_code[decoded.codes]] = row["values"]
    return values[:, :-1]


@dataclass(frozen=True)
class FeatureTable:
    """A matrix of features, with one row per participant.

    Attributes
    ----------
    participant_ids : list of str
        Row labels.
    keys : list of FeatureKey
        Column labels.
    values : ndarray of shape (participant_count, feature_count)
        NaN where a participant does not have a feature.
    """

    participant_ids: list[str]
    keys: list[FeatureKey]
    values: np.ndarray

    @classmethod
    def from_arrays(cls, features: Mapping[str, Arrays]) -> Self:
        """Align the features of several participants. Columns are sorted, with the per-stimulus ones last.

        Parameters
        ----------
        features : mapping of str to mapping of str to ndarray
            The output of `encode_features`, by participant ID.
        """
        decoded_rows = _decode_rows(features)
        keys: dict[int, FeatureKey] = {}
        for decoded in {id(row): row for row in decoded_rows}.values():
            keys |= decoded.keys_by_code
        codes = sorted(keys, key=lambda code: (keys[code].stimulus is not None, keys[code].column_name))
        values = _fill_matrix(features, decoded_rows, np.array(codes, dtype=int))
        return cls(list(features), [keys[code] for code in codes], values)

    @property
    def names(self) -> list[str]:
        """The `column_name` of each key."""
        return [key.column_name for key in self.keys]

    def select_columns(self, columns: Sequence[int]) -> Self:
        """Return the table with only the columns at the indices `columns`."""
        return type(self)(
            self.participant_ids, [self.keys[index] for index in columns], self.values[:, columns]
        )

    def select_rows(self, rows: np.ndarray) -> Self:
        """Return the table with only the participants at the indices `rows`."""
        return type(self)([self.participant_ids[index] for index in rows], self.keys, self.values[rows])

    def select_overall(self) -> Self:
        """Return the table without its per-stimulus features."""
        return self.select_columns([index for index, key in enumerate(self.keys) if key.stimulus is None])

    def to_frame(self) -> pl.DataFrame:
        """Convert to a data frame with a `participant` column, and null for missing values."""
        frame = pl.DataFrame(dict(zip(self.names, self.values.T, strict=True)), nan_to_null=True)
        return frame.insert_column(0, pl.Series("participant", self.participant_ids, dtype=pl.String))
