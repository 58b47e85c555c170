"""Identify the training participants of a model of `[[measures]]` alone, from hashes.

Two children can have the same score, so equal values identify a participant only if chance matches are rare.
Otherwise the ID must be equal too, or a study must have more matches than chance can explain. The hash
is part of the model format.
"""

import hashlib
import json
from collections import Counter
from collections.abc import Sequence
from decimal import Decimal
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
from scipy.special import bdtrc, betaincinv

from gazefold._utils.identifiers import normalize_identifier
from gazefold.config.base import ConfigTable

# Values are compared at this precision, which survives saving a table again.
_VALUE_FORMAT = ".6g"
_MAX_IDENTIFYING_MATCH_RATE = 1e-3
_OVERLAP_ALPHA = 1e-6

type _Values = tuple[str | None, ...]


class MeasureFingerprints(ConfigTable):
    """Hashes of the training rows' values of the measures `names`.

    `match_rate` is the estimated probability that a new participant's values equal a training row.
    """

    names: list[str]
    # Sorted, so that the order identifies no participant.
    hashes: list[int]
    match_rate: float

    @cached_property
    def _hash_set(self) -> set[int]:
        return set(self.hashes)

    @classmethod
    def from_measures(cls, measures: pl.DataFrame, names: Sequence[str]) -> Self:
        rows = _list_rows(measures, names)
        match_rate = _estimate_match_rate([values for _, values in rows])
        hashes = {_hash_row(None, values) for _, values in rows}
        if match_rate > _MAX_IDENTIFYING_MATCH_RATE:
            hashes |= {_hash_row(*row) for row in rows}
        return cls(names=list(names), hashes=sorted(hashes), match_rate=match_rate)

    def matches_participant(self, measures: pl.DataFrame) -> bool:
        """Return whether a row of one participant's `measures` is a training row."""
        needs_id = self.match_rate > _MAX_IDENTIFYING_MATCH_RATE
        return any(
            _hash_row(participant_id if needs_id else None, values) in self._hash_set
            for participant_id, values in _list_rows(measures, self.names)
        )

    def describe_overlap(self, measures: pl.DataFrame) -> str | None:
        """Describe the evidence that `measures` contains training rows under other IDs, if there is any."""
        # Distinct rows, because a frequent value such as 0 is one coincidence and not many.
        rows = {values for _, values in _list_rows(measures, self.names)}
        match_count = sum(_hash_row(None, values) in self._hash_set for values in rows)
        if not match_count or bdtrc(match_count - 1, len(rows), self.match_rate) > _OVERLAP_ALPHA:
            return None
        return (
            f"{match_count} of its {len(rows)} distinct rows of measures equal rows of the model's training "
            f"study, where chance explains about {self.match_rate * len(rows):.0f}"
        )


def _list_rows(measures: pl.DataFrame, names: Sequence[str]) -> list[tuple[str, _Values]]:
    """Return the distinct pairs of a normalized ID and one visit's values. Adding 0.0 turns -0.0 into 0.0."""
    rows = {
        (
            normalize_identifier(row["participant"]),
            tuple(
                None if row.get(name) is None else format(row[name] + 0.0, _VALUE_FORMAT) for name in names
            ),
        )
        for row in measures.iter_rows(named=True)
    }
    return [row for row in rows if any(row[1])]


def _hash_row(participant_id: str | None, values: _Values) -> int:
    return int.from_bytes(
        hashlib.sha256(json.dumps([participant_id, values]).encode()).digest()[:8], "little"
    )


def _estimate_match_rate(rows: Sequence[_Values]) -> float:
    """Estimate from the ties among `rows` or, without ties, from the values' precision and spread."""
    tied_count = sum(count for count in Counter(rows).values() if count > 1)
    if tied_count == len(rows):
        return 1.0
    # Clopper and Pearson's upper limit. Ties come in pairs, so the pairs are the independent events.
    upper_limit = float(betaincinv(tied_count / 2 + 1, (len(rows) - tied_count) / 2, 0.99))
    if tied_count:
        return upper_limit
    tie_probabilities = [_estimate_tie_probability(column) for column in zip(*rows, strict=True)]
    return min(upper_limit, len(rows) * float(np.prod(tie_probabilities)))


def _estimate_tie_probability(column: Sequence[str | None]) -> float:
    """Estimate the probability that two participants have the same value of one measure."""
    values = [Decimal(text) for text in column if text]
    counts = np.array(list(Counter(column).values()))
    if len(set(values)) < 2:
        return 1.0
    resolution = np.median([10.0 ** int(value.as_tuple().exponent) for value in values])
    observed_share = (counts * (counts - 1)).sum() / (len(column) * (len(column) - 1))
    return min(1.0, max(observed_share, resolution / np.std(np.array(values, float))))
