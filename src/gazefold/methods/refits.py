"""Many fits on subsets of the same participants, as in a permutation test.

A `BatchRefitter` does the work that does not depend on the labels once for all of them.
"""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from gazefold.methods._contrasts import split_contrasts
from gazefold.methods.base import Method
from gazefold.methods.fitting import Prepared, TrainingSet


class Refit(NamedTuple):
    """One fit. `training_rows` and `test_rows` index the dataset, and share no family."""

    training: TrainingSet
    training_rows: np.ndarray
    test: Prepared
    test_rows: np.ndarray
    seed: int


class BatchRefitter(Method):
    """A method with one linear model for each contrast of the target, which can be refitted in batches."""

    def predict_refits(self, dataset: TrainingSet, refits: Sequence[Refit]) -> list[np.ndarray]:
        """Return each refit's scores for its test rows. They replace `fit` and `predict`."""
        contrast_refits = [
            refit._replace(training=training, training_rows=refit.training_rows[rows])
            for refit in refits
            for training, rows in split_contrasts(refit.training)
        ]
        linear_scores, target = self._score_refits(dataset, contrast_refits), dataset.target
        return [
            target.combine_linear_scores(list(islice(linear_scores, len(target.contrast_names))))
            for _ in refits
        ]

    @abstractmethod
    def _score_refits(self, dataset: TrainingSet, refits: Sequence[Refit]) -> Iterator[np.ndarray]:
        """Yield the linear scores of each refit, which has a single contrast. Ignore `dataset.labels`."""
