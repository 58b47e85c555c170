"""Every neural method on a CUDA device: reproducibility, and parity with the CPU."""

from unittest.mock import patch

import numpy as np
import pytest
import torch
from builders import create_quick_method
from network_builders import NETWORK_LABELS, build_network_training_set
from torch.cuda import CUDAGraph

from gazefold.methods.fitting import State

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")


@pytest.fixture(scope="module", params=NETWORK_LABELS)
def gpu_fit(request, small_cohort, tmp_path_factory):
    method = create_quick_method(request.param, "cuda")
    if method.name != "asd-uanet":  # enough steps to capture and replay a CUDA graph
        method.settings = method.settings.model_copy(update={"epochs": 12, "batch_size": 7})
    training = build_network_training_set(method, small_cohort, tmp_path_factory.mktemp("faces"))
    return method, training, method.fit(training, seed=1)


def test_cpu_and_gpu_scores_match_for_equal_weights(gpu_fit):
    method, training, state = gpu_fit
    expected = create_quick_method(method.label).predict(State(state.arrays, state.values), training.prepared)
    actual = method.predict(state, training.prepared)
    np.testing.assert_allclose(actual["probability"], expected["probability"], atol=1e-5)
    assert all("participant" in table for table in method.explain(state, training.prepared).values())


def test_two_fits_give_identical_predictions(gpu_fit):
    method, training, state = gpu_fit
    refitted = method.fit(training, seed=1)
    assert method.predict(refitted, training.prepared).equals(method.predict(state, training.prepared))


def test_graph_replay_equals_eager_training(gpu_fit, monkeypatch):
    method, training, _ = gpu_fit
    if method.name in ("aoi-net", "asd-uanet"):
        pytest.skip("its training step is not replayed")
    monkeypatch.setenv("GAZEFOLD_CUDA_GRAPHS", "1")
    # Without a validation loss, the last epoch's weights are kept, and they result from replayed steps.
    monkeypatch.setattr("gazefold.methods._sequences.training.make_inner_splits", lambda *_: [])
    with patch.object(CUDAGraph, "replay", autospec=True, side_effect=CUDAGraph.replay) as replay:
        actual = method.fit(training, seed=1).arrays
    assert replay.called
    monkeypatch.delenv("GAZEFOLD_CUDA_GRAPHS")
    for name, expected in method.fit(training, seed=1).arrays.items():
        np.testing.assert_allclose(actual[name], expected, atol=1e-5, err_msg=name)
