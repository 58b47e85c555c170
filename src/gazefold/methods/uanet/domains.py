"""The split of each domain of a training fold into training and validation participants."""

from dataclasses import dataclass

import numpy as np

from gazefold._utils.cache import Arrays
from gazefold.exceptions import InputError
from gazefold.methods.fitting import TrainingSet

_VALIDATION_FRACTION = 0.2


@dataclass(frozen=True)
class DomainSplit:
    """Participant indices into a `TrainingSet`. If `domain` is None, the split covers all photographs."""

    domain: str | None
    train_indices: np.ndarray
    validation_indices: np.ndarray


def get_domain_mask(arrays: Arrays, domain: str | None) -> np.ndarray:
    """Return a mask of the participant's photographs in `domain`. None selects all."""
    return np.full(len(arrays["domain"]), True) if domain is None else arrays["domain"] == domain


def split_domains(training: TrainingSet, seed: int) -> list[DomainSplit]:
    """Split each domain that has both classes in both parts, in the order of the study file.

    If no domain qualifies, for example when domain and class coincide, the domains are pooled.
    """
    participants = list(training.prepared.values())
    ordered_domains = sorted(
        {
            pair
            for arrays in participants
            for pair in zip(arrays["domain_order"], arrays["domain"].tolist(), strict=True)
        }
    )
    domains = list(dict.fromkeys(domain for _, domain in ordered_domains if domain))
    for candidates in (domains, [None]):
        masks = {
            domain: np.array([get_domain_mask(arrays, domain).any() for arrays in participants])
            for domain in candidates
        }
        is_validation = _select_validation_participants(training, list(masks.values()), seed)
        splits = [
            DomainSplit(domain, np.flatnonzero(mask & ~is_validation), np.flatnonzero(mask & is_validation))
            for domain, mask in masks.items()
        ]
        if valid_splits := [split for split in splits if _has_both_classes(split, training.labels)]:
            return valid_splits
    raise InputError(
        "asd-uanet needs at least two unrelated participants of each class in every training fold: "
        "one for training and one for validation."
    )


def _has_both_classes(split: DomainSplit, labels: np.ndarray) -> bool:
    return all(
        len(np.unique(labels[indices])) == 2 for indices in (split.train_indices, split.validation_indices)
    )


def _select_validation_participants(
    training: TrainingSet, domain_masks: list[np.ndarray], seed: int
) -> np.ndarray:
    """Select whole families for about a fifth of each domain-by-class stratum, never emptying a stratum."""
    family_indices = np.unique(training.families, return_inverse=True)[1]
    strata = [mask & (training.labels == label) for mask in domain_masks for label in (0, 1)]
    family_counts = np.reshape(
        [np.bincount(family_indices, stratum) for stratum in strata], (len(strata), family_indices.max() + 1)
    ).T
    total_counts, selected_counts, selected_families = family_counts.sum(axis=0), np.zeros(len(strata)), []
    target_counts = np.maximum(1, np.round(total_counts * _VALIDATION_FRACTION))
    for family in np.random.default_rng(seed).permutation(len(family_counts)):
        counts = family_counts[family]
        is_needed = (selected_counts < target_counts)[counts > 0].any()
        if is_needed and (selected_counts + counts < total_counts)[counts > 0].all():
            selected_counts += counts
            selected_families.append(family)
    return np.isin(family_indices, selected_families)
