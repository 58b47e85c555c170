"""Eq. 14 to 19 of the AOI-Net paper."""

from math import exp, log

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from pytorch_metric_learning.losses import MultiSimilarityLoss
from pytorch_metric_learning.miners import MultiSimilarityMiner
from pytorch_metric_learning.reducers import SumReducer

from gazefold.core.target import compute_class_weights
from gazefold.methods.aoi_net import losses
from gazefold.methods.aoi_net.network import NetworkOutput
from gazefold.methods.aoi_net.settings import Settings


def test_losses_match_closed_form_values():
    # Cosines: 0.6 between the first two, 0 between the first and third, 0.8 between the last two.
    embedding = torch.tensor([[2.0, 0], [3, 4], [0, 0.5]])
    labels = torch.tensor([1, 1, 0])
    logits = torch.tensor([[0.2, 0.8], [0.5, 0.5], [0.25, 0.75]]).log()
    gate = torch.tensor([[0.9, 0.1], [0.8, 0.2], [0.4, 0.6]])
    weights = torch.tensor(compute_class_weights(labels.numpy()))

    positive_term = log(1 + exp(-2 * (0.6 - 0.5))) / 2
    far, near = exp(50 * (0 - 0.5)), exp(50 * (0.8 - 0.5))
    class_aware = (2 * positive_term + (log(1 + far) + log(1 + near) + log(1 + far + near)) / 50) / 3
    imbalance_aware = -(0.75 * log(0.8) + 0.75 * log(0.5) + 1.5 * log(0.25)) / 3
    balance = 0.7 * log(0.7 / 0.5) + 0.3 * log(0.3 / 0.5)

    assert losses.compute_class_aware_loss(embedding, labels, miner=False).item() == pytest.approx(
        class_aware, abs=1e-6
    )
    assert losses.compute_imbalance_aware_loss(logits, labels, weights).item() == pytest.approx(
        imbalance_aware, abs=1e-6
    )
    assert losses.compute_load_balance_loss(gate).item() == pytest.approx(balance, abs=1e-6)
    total = losses.compute_total_loss(
        NetworkOutput(logits, embedding, gate), labels, weights, Settings(miner=False)
    )
    assert total.item() == pytest.approx(
        0.25 * class_aware + 0.75 * imbalance_aware + 0.01 * balance, abs=1e-6
    )


@given(seed=st.integers(0, 999), miner=st.booleans(), class_separation=st.floats(0, 2))
def test_class_aware_loss_equals_pytorch_metric_learning(seed, miner, class_separation):
    torch.manual_seed(seed)
    labels = (torch.arange(24) % 3 == 0).long()
    embedding = (torch.randn(24, 6) + class_separation * (2 * labels[:, None] - 1) / 2).requires_grad_()
    pairs = MultiSimilarityMiner(epsilon=0.05)(embedding, labels) if miner else None
    # Eq. 14 divides by the batch size, whereas the library's mean skips samples without a mined pair.
    reference_loss = MultiSimilarityLoss(alpha=2, beta=50, base=0.5, reducer=SumReducer())
    expected = reference_loss(embedding, labels, pairs) / len(labels)
    actual = losses.compute_class_aware_loss(embedding, labels, miner)
    torch.testing.assert_close(actual, expected)
    torch.testing.assert_close(*(torch.autograd.grad(loss, embedding) for loss in (actual, expected)))


@pytest.mark.parametrize("miner", [False, True])
def test_gradients_are_finite_with_single_class_and_zero_gate_weight(miner):
    embedding = torch.zeros(4, 3, requires_grad=True)
    gate = torch.tensor([[1.0, 0]] * 4, requires_grad=True)
    output = NetworkOutput(embedding[:, :2], embedding, gate)
    losses.compute_total_loss(output, torch.ones(4).long(), torch.ones(4), Settings(miner=miner)).backward()
    assert embedding.grad.isfinite().all() and gate.grad.isfinite().all()
