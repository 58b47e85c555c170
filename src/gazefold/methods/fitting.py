"""The input and the output of `Method.fit`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gazefold._utils.cache import Arrays
from gazefold.core.target import BinaryTarget, Target

# Maps each participant ID to the arrays that `Method.prepare` returned.
Prepared = Mapping[str, Arrays]


@dataclass(frozen=True)
class TrainingSet:
    """The training participants of one fit. All sequences are in the order of `prepared`.

    Attributes
    ----------
    prepared : mapping of str to mapping of str to ndarray
        The output of `Method.prepare`, by participant ID.
    labels : ndarray
        Class indices: 0 for the negative class and 1 for the positive class. A method that declares other
        `target_kinds` can also receive the indices of three or more classes, or continuous outcomes.
    families : ndarray of int
        Family codes, equal for relatives. Inner splits must not separate a family.
    sites : sequence of str or None
        Recording sites, None where unknown.
    target : Target, default BinaryTarget()
        The meaning of `labels`.
    """

    prepared: Prepared
    labels: np.ndarray
    families: np.ndarray
    sites: Sequence[str | None]
    target: Target = field(default_factory=BinaryTarget)

    @property
    def weights(self) -> np.ndarray:
        """Sample weights with a mean of 1, which balance any classes."""
        return self.target.compute_weights(self.labels)

    @property
    def groups(self) -> np.ndarray:
        """The class indices, or 0 and 1 for the lower and the upper half of a continuous outcome."""
        return self.target.compute_groups(self.labels)

    def select_participants(self, indices: np.ndarray) -> TrainingSet:
        """Return the participants at `indices`, in that order."""
        participant_ids = list(self.prepared)
        return TrainingSet(
            {participant_ids[index]: self.prepared[participant_ids[index]] for index in indices},
            self.labels[indices],
            self.families[indices],
            [self.sites[index] for index in indices],
            self.target,
        )


@dataclass(frozen=True)
class State:
    """The parameters of a fitted model. They must contain no participant ID.

    Attributes
    ----------
    arrays : dict of str to ndarray, default empty
        Numeric arrays.
    values : dict, default empty
        JSON values.
    cache : dict
        Objects that the method derives from the parameters and reuses between calls. It is never saved.
    """

    arrays: dict[str, np.ndarray] = field(default_factory=dict)
    values: dict[str, Any] = field(default_factory=dict)
    cache: dict[Any, Any] = field(default_factory=dict, init=False, repr=False, compare=False)
