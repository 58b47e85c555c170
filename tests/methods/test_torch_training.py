import numpy as np
import pytest
import torch
from torch import nn

from gazefold.exceptions import InputError
from gazefold.methods._torch import batches
from gazefold.methods._torch.batches import ConcatenatedArray, sample_balanced_indices, split_into_batches
from gazefold.methods._torch.devices import resolve_device, use_seed
from gazefold.methods._torch.state import export_weights, load_weights
from gazefold.methods._torch.training import train_network

X = torch.tensor(np.random.default_rng(0).normal(size=(64, 3)), dtype=torch.float32)
Y = (X[:, 0] > 0).long()


def build_network(seed):
    with use_seed(seed):
        return nn.Sequential(nn.Linear(3, 8), nn.BatchNorm1d(8), nn.Dropout(0.2), nn.Linear(8, 2))


def fit_model(model, seed, scale=1.0, **options):
    return train_network(
        model,
        lambda rng: split_into_batches(rng.permutation(len(X)), 16),
        lambda rows: scale * nn.functional.cross_entropy(model(X[rows]), Y[rows]),
        torch.optim.Adam(model.parameters(), 0.03),
        **{"epochs": 10, "seed": seed} | options,
    )


def test_training_converges_reproducibly_and_preserves_global_rng_state():
    initial_rng_state = torch.get_rng_state()
    first, repeated, reseeded = (build_network(1) for _ in range(3))
    for model, seed in ((first, 1), (repeated, 1), (reseeded, 2)):
        fit_model(model, seed)
    assert (first(X).argmax(1) == Y).float().mean() > 0.9
    assert torch.equal(first(X), repeated(X))
    assert not torch.equal(first(X), reseeded(X))
    assert torch.equal(torch.get_rng_state(), initial_rng_state)


def test_early_stopping_restores_best_epoch():
    model, losses, epoch_outputs = build_network(0), iter([3, 1, 2, 2, 0]), []

    def compute_validation_loss():
        epoch_outputs.append(model(X))
        return next(losses)

    history = fit_model(
        model,
        0,
        compute_validation_loss=compute_validation_loss,
        early_stopping_epochs=2,
        mixed_precision=False,
    )
    assert (history.selected_epoch, history.validation_losses) == (2, [3, 1, 2, 2])
    assert torch.equal(model(X), epoch_outputs[1])


def test_divergence_raises_input_error():
    with pytest.raises(InputError, match="diverged in epoch 1"):
        fit_model(build_network(0), 0, scale=float("nan"))


def test_weights_round_trip_through_arrays():
    model = build_network(0)
    fit_model(model, 0)
    arrays = export_weights(model, "member.")
    assert torch.equal(load_weights(build_network(1), arrays, "member.")(X), model(X))
    with pytest.raises(InputError, match="do not match"):
        load_weights(nn.Linear(3, 2), arrays)


@pytest.mark.parametrize(
    ("name", "message"), [("gpu", "must be"), ("cpu:1", "must be"), ("cuda:99", "finds")]
)
def test_resolve_device_rejects_unknown_or_unavailable_device(name, message):
    assert resolve_device(" CPU").type == "cpu"
    with pytest.raises(InputError, match=message):
        resolve_device(name)


def test_sampler_balances_classes_and_participants():
    counts, labels, rng = np.array([1, 30, 9, 60]), np.array([1, 0, 0, 0]), np.random.default_rng(0)
    draws = np.concatenate([sample_balanced_indices(counts, labels, rng) for _ in range(200)])
    assert len(draws) == 200 * counts.sum()
    frequencies = np.bincount(np.repeat(range(4), counts)[draws]) / len(draws)
    np.testing.assert_allclose(frequencies, [1 / 2, 1 / 6, 1 / 6, 1 / 6], atol=0.01)


@pytest.mark.parametrize("max_bytes", [0, 1 << 20])
def test_concatenated_array_is_equal_with_and_without_preloading(max_bytes, monkeypatch):
    monkeypatch.setattr(batches, "_MAX_PRELOAD_BYTES", max_bytes)
    samples = ConcatenatedArray(
        [{"x": part} for part in np.split(X.numpy(), [5, 6])], "x", torch.device("cpu")
    )
    rows = np.array([63, 5, 0, 6, 5, 4])
    assert torch.equal(samples[rows], X[rows])
    assert samples.participant_indices[rows].tolist() == [2, 1, 0, 2, 1, 0]
