"""The paper's ensembles (Table 5), and the weights of their members (Eq. 1 to 3)."""

from collections.abc import Sequence
from itertools import combinations
from typing import Literal, NamedTuple

import numpy as np

from gazefold.core.target import DECISION_THRESHOLD, compute_class_weights

VotingRule = Literal["fppr", "average"]
VOTING_RULES: tuple[VotingRule, ...] = ("fppr", "average")


class Member(NamedTuple):
    """A timm model name and its training domain, which is None if the domains are pooled."""

    network: str
    domain: str | None

    def __str__(self) -> str:
        return self.network if self.domain is None else f"{self.network} @ {self.domain}"


Ensemble = tuple[Member, ...]


def build_paper_ensemble(networks: Sequence[str], domains: Sequence[str | None]) -> Ensemble:
    """Pair the i-th domain with the i-th network, cyclically. A single domain gets all networks."""
    if len(domains) == 1:
        return tuple(Member(network, domains[0]) for network in networks)
    return tuple(Member(networks[index % len(networks)], domain) for index, domain in enumerate(domains))


def list_candidate_ensembles(networks: Sequence[str], domains: Sequence[str | None]) -> list[Ensemble]:
    """List single members, per-domain full and pairwise ensembles, and per-network cross-domain ones."""
    groups = [*combinations(networks, 1), networks, *combinations(networks, 2)]
    same_domain = [
        tuple(Member(network, domain) for network in group) for domain in domains for group in groups
    ]
    cross_domain = [tuple(Member(network, domain) for domain in domains) for network in networks]
    return list(dict.fromkeys([*same_domain, *cross_domain, build_paper_ensemble(networks, domains)]))


def compute_fppr_weights(accuracies: np.ndarray, losses: np.ndarray | None = None) -> np.ndarray:
    """Apply the Fifty Percent Priority Rule (Eq. 3), normalized to sum to 1. Lower loss breaks ties."""
    order = np.lexsort((np.zeros(len(accuracies)) if losses is None else losses, -accuracies))
    total = accuracies.sum()
    relative_accuracies = accuracies / total if total else np.full(len(accuracies), 1 / len(accuracies))
    weights = 10.0 ** -order.argsort() + relative_accuracies
    return weights / weights.sum()


def compute_accuracy_and_loss(probabilities: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Compute the class-balanced accuracy and log loss of each row of `probabilities`."""
    weights = compute_class_weights(labels) / len(labels)
    likelihoods = np.where(labels == 1, probabilities, 1 - probabilities)
    # Rounded, so that equal accuracies tie.
    accuracy = (((probabilities >= DECISION_THRESHOLD) == labels) @ weights).round(9)
    return accuracy, -np.log(likelihoods.clip(1e-7)) @ weights
