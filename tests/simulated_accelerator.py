"""An accelerator that needs no hardware: PyTorch's `meta` device, which computes only shapes and dtypes."""

from contextlib import contextmanager, nullcontext

import numpy as np
import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from gazefold._utils.cache import use_temporary_cache
from gazefold.methods._torch import devices, training

_TENSOR_CONSTRUCTORS = ("tensor", "as_tensor", "asarray", "new_tensor")
_INDEXING_FUNCTIONS = ("__getitem__", "__setitem__")


def list_tensors(tree):
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, torch.Tensor)]


class SimulatedAccelerator(TorchFunctionMode):
    """Rejects float64 and mixed devices, and returns placeholder values on a copy to the host."""

    operation_count = 0
    # Copies between the host and the device, in either direction.
    transfer_count = 0

    def __torch_function__(self, function, types, arguments=(), options=None):
        options, name = options or {}, getattr(function, "__name__", "")
        inputs = list_tensors((arguments, options))
        if any(tensor.is_meta for tensor in inputs):
            self.operation_count += 1
            if name in ("cpu", "item", "__float__"):
                self.transfer_count += 1
                return torch.full(arguments[0].shape, 0.5).to(arguments[0].dtype) if name == "cpu" else 0.5
            if name not in ("copy_", *_INDEXING_FUNCTIONS, "_has_compatible_shallow_copy_type"):
                assert all(tensor.is_meta or tensor.ndim == 0 for tensor in inputs), f"{name} mixes devices"
        result = function(*arguments, **options)
        output = arguments[0] if name == "__setitem__" else result
        if isinstance(output, torch.Tensor) and output.is_meta:
            assert output.dtype != torch.float64, f"{name} returns float64, which MPS does not support"
            self.transfer_count += has_host_input(name, arguments, inputs)
        return result


def has_host_input(function_name, arguments, inputs):
    if function_name in _INDEXING_FUNCTIONS:
        indices = arguments[1] if isinstance(arguments[1], tuple) else (arguments[1],)
        if any(isinstance(index, list | np.ndarray) for index in indices):
            return True
    if function_name in _TENSOR_CONSTRUCTORS and not inputs:
        return True
    return any(tensor.is_cpu and tensor.ndim > 0 for tensor in inputs)


class OperatorTrace(TorchDispatchMode):
    """Records the device's operators, those of the backward pass too, with shapes in place of tensors."""

    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, operator, types, arguments=(), options=None):
        if any(tensor.is_meta for tensor in list_tensors(arguments)):
            signature = tree_map_only(torch.Tensor, lambda tensor: tensor.shape, (arguments, options))
            self.calls.append((operator.name().removeprefix("aten::"), signature))
        return operator(*arguments, **options or {})


def resolve_to_meta(name):
    return torch.device("cpu" if name == "cpu" else "meta")


@contextmanager
def use_simulated_accelerator():
    """Resolve every device but the CPU to a `SimulatedAccelerator`, and yield it."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        # Replacing the code reaches every module that imports the function, also a lazily imported one.
        monkeypatch.setattr(devices.resolve_device, "__code__", resolve_to_meta.__code__)
        # `meta` has no random generator and no fused optimizer.
        monkeypatch.setattr(training, "use_seed", lambda *arguments: nullcontext())
        for optimizer in (torch.optim.AdamW, torch.optim.Adagrad):
            monkeypatch.setattr(optimizer, "step", lambda self: None)
        with use_temporary_cache(), SimulatedAccelerator() as accelerator:
            yield accelerator
