"""What Apple's MPS, deterministic CUDA and CUDA graphs require of every network. No hardware is needed."""

import re
from dataclasses import dataclass

import pytest
import torch
from builders import create_quick_method
from network_builders import COUNTERPART_NAMES, NETWORK_LABELS, build_network_training_set
from simulated_accelerator import OperatorTrace, use_simulated_accelerator
from torch.nn import functional

from gazefold.methods._torch import training
from gazefold.methods._torch.cuda_graphs import EAGER_STEP_COUNT

pytestmark = pytest.mark.filterwarnings("ignore:.*(meta parameter|lr_scheduler.step)")

# `torch.use_deterministic_algorithms` documents that these raise an error on CUDA.
NONDETERMINISTIC_OPERATOR = re.compile(
    r"(_?adaptive_(avg|max)_pool.d|avg_pool3d|fractional_max_pool.d|reflection_pad.d|grid_sampler_.d)_backward"
    r"|_?upsample_(linear1d|bicubic2d|trilinear3d|.*_aa)_backward"
    r"|max_unpool|nll_loss2d|put|histc|bincount|(scatter|index)_reduce|_embedding_bag.*backward"
)


@dataclass
class StepRecord:
    calls: list
    transfer_count: int


def find_nondeterministic_operators(trace):
    return {
        name
        for name, (arguments, _) in trace.calls
        # A maximum does not depend on the order of its terms, so `scatter_reduce` allows it.
        if NONDETERMINISTIC_OPERATOR.match(name) and (name, arguments[-1]) != ("scatter_reduce.two", "amax")
    }


@pytest.fixture
def accelerator():
    with use_simulated_accelerator() as simulated:
        yield simulated


@pytest.mark.parametrize("label", NETWORK_LABELS)
def test_network_uses_its_device_single_precision_and_deterministic_operators(
    label, small_cohort, accelerator, tmp_path
):
    method = create_quick_method(label, "mps")
    method.settings = method.settings.model_copy(update={"epochs": 1})
    with OperatorTrace() as trace:
        dataset = build_network_training_set(method, small_cohort, tmp_path)
        state, held_out = method.fit(dataset, seed=0), dataset.select_participants([0]).prepared
        assert method.predict(state, held_out)["probability"].is_between(0, 1).all()
        method.explain(state, held_out)
    assert accelerator.operation_count > 100
    assert not find_nondeterministic_operators(trace)


@pytest.mark.parametrize("label", ["glcf-net", "vit-b16", *COUNTERPART_NAMES])
def test_static_step_repeats_its_operators_without_transfers(
    label, small_cohort, accelerator, tmp_path, monkeypatch
):
    records = []

    def create_recorded_step(run_step, optimizer, device):
        def run_recorded_step(batch):
            for _ in range(EAGER_STEP_COUNT if not records else 0):
                run_step(batch)
            for _ in range(2):
                initial_count = accelerator.transfer_count
                with OperatorTrace() as trace:
                    loss = run_step(batch)
                records.append(StepRecord(trace.calls, accelerator.transfer_count - initial_count))
            return loss

        return run_recorded_step

    monkeypatch.setattr(training, "create_static_step", create_recorded_step)
    method = create_quick_method(label, "cuda")
    method.settings = method.settings.model_copy(update={"epochs": 1, "batch_size": 1024})
    method.fit(build_network_training_set(method, small_cohort, tmp_path), seed=0)
    captured, replayed = records
    assert any("backward" in name for name, _ in captured.calls)
    assert captured.calls == replayed.calls
    assert captured.transfer_count == 0


def test_simulated_accelerator_rejects_float64_and_mixed_devices(accelerator):
    x = torch.ones(2, device="meta")
    with pytest.raises(AssertionError, match="float64"):
        x.double()
    with pytest.raises(AssertionError, match="mixes devices"):
        x + torch.ones(2)


@pytest.mark.parametrize(
    "transfer",
    [
        lambda x: x.sum().item(),
        lambda x: x.cpu(),
        lambda x: x[[0, 1]],
        lambda x: x.copy_(torch.ones(2)),
        lambda x: torch.ones(2).to(x.device),
        lambda x: torch.tensor([1.0], device=x.device),
    ],
)
def test_simulated_accelerator_counts_transfers(accelerator, transfer):
    transfer(torch.ones(2, device="meta"))
    assert accelerator.transfer_count == 1


def test_nondeterministic_backward_pass_is_detected():
    x = torch.ones(1, 1, 5, device="meta", requires_grad=True)
    with OperatorTrace() as trace:
        functional.adaptive_avg_pool1d(x, 2).sum().backward()
    assert find_nondeterministic_operators(trace) == {"_adaptive_avg_pool2d_backward"}
