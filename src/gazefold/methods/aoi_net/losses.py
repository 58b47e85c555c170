"""Class-distribution-aware learning and load balance (Eq. 14 to 19)."""

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, normalize

from gazefold.methods.aoi_net.network import NetworkOutput
from gazefold.methods.aoi_net.settings import Settings

ALPHA, BETA, LAMBDA = 2.0, 50.0, 0.5
MINER_MARGIN = 0.05


def compute_class_aware_loss(embedding: Tensor, labels: Tensor, miner: bool) -> Tensor:
    """Eq. 14, on cosine similarities. The miner selects the hard pairs, within `MINER_MARGIN`."""
    normalized = normalize(embedding, dim=1)
    similarity = normalized @ normalized.T
    is_negative = labels[:, None] != labels
    is_positive = (~is_negative).fill_diagonal_(False)
    if miner:
        detached = similarity.detach()
        nearest_negative = detached.where(is_negative, -torch.inf).amax(dim=1, keepdim=True)
        farthest_positive = detached.where(is_positive, torch.inf).amin(dim=1, keepdim=True)
        is_positive &= detached - MINER_MARGIN < nearest_negative
        is_negative &= detached + MINER_MARGIN > farthest_positive
    margin = similarity - LAMBDA
    positive_term = ((-ALPHA * margin).exp() * is_positive).sum(dim=1).log1p() / ALPHA
    # The exponent is at most 25. The clamp prevents subnormal values, which are slow on a CPU.
    negative_term = ((BETA * margin).clamp(min=-30).exp() * is_negative).sum(dim=1).log1p() / BETA
    return (positive_term + negative_term).mean()


def compute_imbalance_aware_loss(logits: Tensor, labels: Tensor, weights: Tensor) -> Tensor:
    """Eq. 15: cross-entropy with sample `weights`."""
    return (weights * cross_entropy(logits, labels, reduction="none")).mean()


def compute_load_balance_loss(gate: Tensor) -> Tensor:
    """Eq. 17 and 18."""
    load = gate.mean(dim=0).clamp(min=1e-12)
    return (load * (load * len(load)).log()).sum()


def compute_total_loss(output: NetworkOutput, labels: Tensor, weights: Tensor, settings: Settings) -> Tensor:
    """Eq. 16 and 19. The load balance term applies only with a gate."""
    loss = (1 - settings.eta) * compute_imbalance_aware_loss(output.logits, labels, weights)
    if settings.eta:
        loss = loss + settings.eta * compute_class_aware_loss(output.embedding, labels, settings.miner)
    if settings.has_gate:
        loss = loss + settings.mu * compute_load_balance_loss(output.gate)
    return loss
