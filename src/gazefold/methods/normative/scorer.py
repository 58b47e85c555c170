"""The two normative measures as weighted terms of a score, for `normative` and `auto`."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from gazefold.methods.fitting import Prepared, State
from gazefold.methods.normative.model import MEASURES, DensityModel

_MAX_Z_SCORE = 4.0
# Scales z-scores for `fit_meta_learner`. A higher proximity to the controls counts toward the controls.
_INITIAL_WEIGHTS = np.array([0.5, -0.5])
_STATE_KEY = "normative/scaling"


class TermScaler(NamedTuple):
    """Standardizes and weights the measures. A participant with no usable moment has terms of zero."""

    center: np.ndarray
    scale: np.ndarray
    weights: np.ndarray

    @classmethod
    def fit(cls, measures: np.ndarray, labels: np.ndarray) -> Self | None:
        """Return None if no participant has measures."""
        is_scored = np.isfinite(measures[:, 0])
        if not is_scored.any():
            return None
        center = np.mean([measures[is_scored & (labels == label)].mean(axis=0) for label in (0, 1)], axis=0)
        return cls(center, measures[is_scored].std(axis=0).clip(1e-3), _INITIAL_WEIGHTS)

    def compute_terms(self, measures: np.ndarray) -> np.ndarray:
        z_scores = np.nan_to_num((measures - self.center) / self.scale)
        return z_scores.clip(-_MAX_Z_SCORE, _MAX_Z_SCORE) * self.weights


@dataclass(frozen=True)
class NormativeScorer:
    """A `DensityModel` with the scaling of its measures."""

    model: DensityModel
    scaler: TermScaler

    @classmethod
    def fit(
        cls, prepared: Prepared, labels: np.ndarray, families: np.ndarray
    ) -> tuple[Self, np.ndarray] | None:
        """Return the scorer and the leave-one-family-out terms, or None if no moment is usable."""
        if (fitted := DensityModel.fit(prepared, labels, families)) is None:
            return None
        model, scores = fitted
        measures = scores.average_by_participant(len(labels))
        scaler = TermScaler.fit(measures, labels)
        return None if scaler is None else (cls(model, scaler), scaler.compute_terms(measures))

    def multiply_weights(self, factors: np.ndarray) -> Self:
        return replace(self, scaler=self.scaler._replace(weights=self.scaler.weights * factors))

    def compute_terms(self, prepared: Prepared) -> np.ndarray:
        """Return participants × measures."""
        return self.scaler.compute_terms(self.model.score(prepared).average_by_participant(len(prepared)))

    def explain(self, prepared: Prepared) -> dict[str, pl.DataFrame]:
        """Return `contributions` by measure, and `moments`.

        The `log_odds` of a moment is the sum of the terms if every moment had its values, before clipping.
        """
        participant_ids, scores = list(prepared), self.model.score(prepared)
        measures = scores.average_by_participant(len(prepared))
        contributions = {
            "participant": [participant_id for participant_id in participant_ids for _ in MEASURES],
            "feature": MEASURES * len(prepared),
            "value": measures.ravel(),
            "log_odds": self.scaler.compute_terms(measures).ravel(),
        }
        columns = {
            "participant": pl.Series(participant_ids, dtype=pl.String)[scores.participant_indices],
            "log_odds": (scores.values - self.scaler.center) / self.scaler.scale @ self.scaler.weights,
        }
        moments = self.model.describe_moments(scores.moment_indices).hstack(pl.DataFrame(columns))
        return {"contributions": pl.DataFrame(contributions, nan_to_null=True), "moments": moments}

    def add_to_state(self, state: State) -> State:
        model_state = self.model.to_state()
        scaling = {_STATE_KEY: np.array(self.scaler)}
        return State(state.arrays | model_state.arrays | scaling, state.values | model_state.values)

    @classmethod
    def from_state(cls, state: State) -> Self | None:
        model = DensityModel.from_state(state)
        return None if model is None else cls(model, TermScaler(*state.arrays[_STATE_KEY]))
