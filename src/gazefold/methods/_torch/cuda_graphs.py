"""Replay of training steps as CUDA graphs. Launching a step's kernels takes longer than running them."""

import os
from collections import Counter
from collections.abc import Callable, Mapping
from functools import cache

import torch
from torch import Tensor

# These steps run eagerly. They create the optimizer's state and the libraries' handles and plans.
EAGER_STEP_COUNT = 10

type TensorBatch = Mapping[str, Tensor]
type TrainingStep = Callable[[TensorBatch], Tensor]


def create_static_step(
    run_step: TrainingStep, optimizer: torch.optim.Optimizer, device: torch.device
) -> TrainingStep:
    """Return a `GraphedStep` if graph replay is enabled for `device`, else `run_step`."""
    # Opt-in, because graph replay has not been verified on hardware.
    if device.type == "cuda" and os.environ.get("GAZEFOLD_CUDA_GRAPHS") == "1":
        return GraphedStep(run_step, optimizer, device)
    return run_step


class GraphedStep:
    """Calls `run_step`, which updates the weights and returns the loss, with one graph per batch shape.

    After `EAGER_STEP_COUNT` steps, `run_step` must launch the same kernels for all batches of one shape,
    and must not synchronize. `optimizer` must be fused.
    """

    def __init__(
        self,
        run_step: TrainingStep,
        optimizer: torch.optim.Optimizer,
        device: torch.device,
    ) -> None:
        self._run_step, self._optimizer, self._device = run_step, optimizer, device
        self._step_counts: Counter[tuple[torch.Size, ...]] = Counter()
        self._graphs: dict[tuple[torch.Size, ...], tuple[torch.cuda.CUDAGraph, TensorBatch, Tensor]] = {}
        for group in optimizer.param_groups:
            # A graph would keep a float's value, whereas a scheduler updates a tensor in place.
            group["lr"] = torch.tensor(group["lr"], device=device)

    def __call__(self, batch: TensorBatch) -> Tensor:
        shapes = tuple(tensor.shape for tensor in batch.values())
        self._step_counts[shapes] += 1
        if self._step_counts.total() <= EAGER_STEP_COUNT or self._step_counts[shapes] == 1:
            return self._run_step(batch)
        if shapes not in self._graphs:
            self._graphs[shapes] = self._capture_graph(batch)
        graph, inputs, loss = self._graphs[shapes]
        for name, tensor in batch.items():
            inputs[name].copy_(tensor)
        graph.replay()
        return loss.clone()

    def _capture_graph(self, batch: TensorBatch) -> tuple[torch.cuda.CUDAGraph, TensorBatch, Tensor]:
        graph, inputs = torch.cuda.CUDAGraph(), {name: tensor.clone() for name, tensor in batch.items()}
        # The optimizer requires this flag during capture, and warns about it in an eager step.
        self._set_capturable(True)
        with torch.cuda.device(self._device), torch.cuda.graph(graph, stream=_get_stream(self._device)):
            loss = self._run_step(inputs)
        self._set_capturable(False)
        return graph, inputs, loss

    def _set_capturable(self, is_capturable: bool) -> None:
        for group in self._optimizer.param_groups:
            group["capturable"] = is_capturable


@cache
def _get_stream(device: torch.device) -> torch.cuda.Stream:
    """Return one capture stream per device, since cuBLAS keeps a workspace for every stream."""
    return torch.cuda.Stream(device)
