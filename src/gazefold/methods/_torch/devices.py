"""Device selection, numerical precision and seeding."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch

from gazefold.exceptions import InputError, format_quoted_list

DEVICES = ("auto", "cpu", "cuda", "mps")
_FILL_OPTION = "fill_uninitialized_memory"


def resolve_device(name: str = "auto") -> torch.device:
    """Resolve `auto`, `cpu`, `cuda`, `cuda:N` or `mps`. Raise `InputError` if the device is unavailable."""
    device_type, separator, index = name.strip().lower().partition(":")
    if device_type not in DEVICES or (separator and not (device_type == "cuda" and index.isdecimal())):
        raise InputError(
            f'device is "{name}"; it must be {format_quoted_list(DEVICES)}, or "cuda:N" for GPU number N.'
        )
    if device_type == "cpu":
        return torch.device("cpu")
    device_counts = {"cuda": torch.cuda.device_count(), "mps": int(torch.backends.mps.is_available())}
    if device_type == "auto":
        return torch.device(next((candidate for candidate, count in device_counts.items() if count), "cpu"))
    if int(index or 0) >= device_counts[device_type]:
        raise InputError(
            f'device is "{name}", but PyTorch finds {device_counts[device_type]} {device_type.upper()} '
            'device(s). Use "auto" or "cpu", or install a PyTorch build that supports this GPU.'
        )
    return torch.device(device_type + separator + index)


def get_autocast_dtype(device: torch.device) -> torch.dtype:
    """Return bfloat16 if `device` supports it natively, else float32, which is faster than emulation."""
    if device.type == "cuda":
        is_native = torch.cuda.get_device_capability(device)[0] >= 8
    else:
        is_native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if is_native else torch.float32


def describe_device(name: str) -> str:
    """Describe the arithmetic that the device `name` resolves to, such as "cuda, bfloat16"."""
    device = resolve_device(name)
    return f"{device.type}, {str(get_autocast_dtype(device)).removeprefix('torch.')}"


def use_mixed_precision(device: torch.device, enabled: bool = True) -> torch.autocast:
    """Return a context that autocasts to `get_autocast_dtype(device)`."""
    enabled = enabled and get_autocast_dtype(device) == torch.bfloat16
    return torch.autocast("cuda" if device.type == "cuda" else "cpu", torch.bfloat16, enabled)


@contextmanager
def use_deterministic_algorithms(device: torch.device | None) -> Iterator[None]:
    """On CUDA, disable cuDNN's TF32 rounding and every kernel that sums in a varying order."""
    if device is None or device.type != "cuda":
        yield
        return
    cudnn, options = torch.backends.cudnn, torch.utils.deterministic
    with ExitStack() as stack:
        stack.enter_context(
            cudnn.flags(enabled=cudnn.enabled, benchmark=False, deterministic=True, allow_tf32=False)
        )
        stack.callback(torch.set_deterministic_debug_mode, torch.get_deterministic_debug_mode())
        torch.set_deterministic_debug_mode("error")
        # No network reads uninitialized memory, and filling it doubles the number of kernels.
        stack.callback(setattr, options, _FILL_OPTION, getattr(options, _FILL_OPTION))
        setattr(options, _FILL_OPTION, False)
        yield


@contextmanager
def use_seed(seed: int, device: torch.device | None = None) -> Iterator[None]:
    """Seed the generators of the CPU and of `device`, and restore their states on exit."""
    gpus = [device] if device is not None and device.type != "cpu" else []
    with (
        torch.random.fork_rng(gpus, device_type=gpus[0].type if gpus else "cuda"),
        use_deterministic_algorithms(device),
    ):
        torch.default_generator.manual_seed(seed)
        for gpu in gpus:
            rng_state = torch.Generator(gpu).manual_seed(seed).get_state()
            torch.get_device_module(gpu).set_rng_state(rng_state, gpu)
        yield
