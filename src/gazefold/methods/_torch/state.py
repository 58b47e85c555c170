"""Conversion between a network's state dictionary and `State.arrays`."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import nn

from gazefold.exceptions import InputError


def export_weights(network: nn.Module, prefix: str = "") -> dict[str, np.ndarray]:
    """Copy the parameters and buffers. `prefix` lets several networks share one `State`."""
    return {prefix + name: tensor.cpu().numpy().copy() for name, tensor in network.state_dict().items()}


def load_weights[NetworkT: nn.Module](
    network: NetworkT, arrays: Mapping[str, np.ndarray], prefix: str = "", assign: bool = False
) -> NetworkT:
    """Load `arrays` into `network`, ignoring unused keys, and return it in evaluation mode.

    If `assign` is true, the tensors are replaced; otherwise they are overwritten in place.
    """
    try:
        weights = {name: torch.tensor(arrays[prefix + name]) for name in network.state_dict()}
        network.load_state_dict(weights, assign=assign)
    except (KeyError, RuntimeError) as error:
        raise InputError(f"The model's weights do not match the network in its settings: {error}") from None
    return network.eval()
