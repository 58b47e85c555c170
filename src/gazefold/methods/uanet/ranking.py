"""Weighting and ranking of ensembles on validation participants."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TypedDict

import numpy as np

from gazefold._utils.cache import Arrays
from gazefold.methods.uanet.domains import get_domain_mask
from gazefold.methods.uanet.voting import (
    VOTING_RULES,
    Ensemble,
    Member,
    VotingRule,
    compute_accuracy_and_loss,
    compute_fppr_weights,
)


class Vote(TypedDict):
    """An ensemble under one rule, as stored in `State.values`. `rule` is None for a single member."""

    # Indices into the state's `members`.
    members: list[int]
    rule: VotingRule | None
    weights: list[float]
    accuracy: float
    loss: float


@dataclass(frozen=True)
class ValidationPredictions:
    """For each member, one array of per-photograph probabilities per validation participant."""

    participants: Sequence[Arrays]
    labels: np.ndarray
    probabilities: dict[Member, list[np.ndarray]] = field(default_factory=dict)

    def average_photographs(
        self, ensemble: Ensemble, domains: Sequence[str | None]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return mean probabilities in `domains` (members × participants), and those participants' labels."""
        masks = [
            np.any([get_domain_mask(arrays, domain) for domain in domains], axis=0)
            for arrays in self.participants
        ]
        indices = [index for index, mask in enumerate(masks) if mask.any()]
        means = [
            [self.probabilities[member][index][masks[index]].mean() for index in indices]
            for member in ensemble
        ]
        return np.array(means), self.labels[indices]


def _compute_weights(
    ensemble: Ensemble, rule: VotingRule | None, validation: ValidationPredictions
) -> list[float]:
    """FPPR ranks the members on the ensemble's own training domains."""
    if rule != "fppr":
        return [1 / len(ensemble)] * len(ensemble)
    probabilities, labels = validation.average_photographs(ensemble, [member.domain for member in ensemble])
    return compute_fppr_weights(*compute_accuracy_and_loss(probabilities, labels)).tolist()


def evaluate_votes(
    ensembles: Sequence[Ensemble], members: Sequence[Member], validation: ValidationPredictions
) -> list[Vote]:
    """Evaluate each ensemble under each rule, on the validation participants of all training domains."""
    domains, votes = list({member.domain for member in members}), []
    for ensemble in ensembles:
        probabilities, labels = validation.average_photographs(ensemble, domains)
        indices = [members.index(member) for member in ensemble]
        for rule in VOTING_RULES if len(ensemble) > 1 else (None,):
            weights = _compute_weights(ensemble, rule, validation)
            (accuracy,), (loss,) = compute_accuracy_and_loss(np.array([weights]) @ probabilities, labels)
            votes.append(Vote(members=indices, rule=rule, weights=weights, accuracy=accuracy, loss=loss))
    return votes


def select_best_vote(votes: Sequence[Vote], rule: VotingRule, member_indices: list[int] | None = None) -> int:
    """Return the index of the most accurate vote under `rule`, optionally of exactly `member_indices`."""
    candidates = [
        index
        for index, vote in enumerate(votes)
        if vote["rule"] in (rule, None) and member_indices in (vote["members"], None)
    ]
    return min(candidates, key=lambda index: (-votes[index]["accuracy"], votes[index]["loss"]))
