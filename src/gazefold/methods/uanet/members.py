"""Training and inference of ensemble members: fine-tuned networks, or heads on a frozen backbone."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from gazefold._utils.cache import Arrays
from gazefold.config.weights import UNTRAINED_WEIGHTS
from gazefold.methods._torch.batches import ConcatenatedArray, sample_balanced_indices, split_into_batches
from gazefold.methods._torch.devices import resolve_device, use_deterministic_algorithms, use_seed
from gazefold.methods._torch.memory import retain_freed_memory
from gazefold.methods._torch.state import export_weights, load_weights
from gazefold.methods._torch.training import train_network
from gazefold.methods._torch.weights import compute_weights_fingerprint
from gazefold.methods.uanet.domains import get_domain_mask
from gazefold.methods.uanet.network import (
    Head,
    Trunk,
    compute_grad_cam,
    copy_trainable_trunk,
    copy_trunk_structure,
    load_cached_trunk,
    pool_feature_maps,
)
from gazefold.methods.uanet.settings import HEAD_LEARNING_RATE, UANetSettings
from gazefold.methods.uanet.voting import Member

_TRAINING_BATCH_SIZE = 32
# Small enough for a batch's feature maps to stay in the CPU cache.
_INFERENCE_BATCH_SIZE = 8
_ADAGRAD_INITIAL_ACCUMULATOR = 0.1
# Enough steps for the head to fit a small study, and too few for it to converge alone on a large one.
_WARM_UP_STEPS = 60
_FLOAT16_LIMIT = 6e4


@dataclass(frozen=True)
class FittedMember:
    """A member in evaluation mode. If `trunk` is None, it reads the frozen features from `prepare`."""

    head: Head
    trunk: Trunk | None
    # Index of its network in the `members` setting.
    network_index: int

    def export_arrays(self, prefix: str) -> dict[str, np.ndarray]:
        trunk_arrays = export_weights(self.trunk, prefix + "trunk.") if self.trunk else {}
        return trunk_arrays | export_weights(self.head, prefix + "head.")

    @torch.no_grad()
    def predict_probabilities(self, arrays: Arrays) -> np.ndarray:
        """Predict the probability of the positive class for each photograph of one participant."""
        if self.trunk:
            features = pool_feature_maps(self._get_feature_maps(arrays))
        else:
            features = self._get_frozen_tensor(arrays, "features")
        return self.head(features).softmax(dim=1)[:, 1].cpu().numpy().astype(float)

    def compute_grad_cam(self, arrays: Arrays, size: int) -> np.ndarray:
        return compute_grad_cam(self.head, self._get_feature_maps(arrays), size)

    def _get_feature_maps(self, arrays: Arrays) -> Tensor:
        if self.trunk:
            return _compute_feature_maps(self.trunk, arrays["crops"])
        return self._get_frozen_tensor(arrays, "maps")

    def _get_frozen_tensor(self, arrays: Arrays, name: str) -> Tensor:
        return torch.tensor(arrays[f"{name}{self.network_index}"], dtype=torch.float32)


@torch.no_grad()
def _compute_feature_maps(trunk: Trunk, crops: np.ndarray) -> Tensor:
    """Compute in float32, so that scores do not depend on hardware support for bfloat16."""
    device = next(trunk.parameters()).device
    with retain_freed_memory(), use_deterministic_algorithms(device):
        return torch.cat(
            [trunk(batch.to(device)) for batch in torch.tensor(crops).split(_INFERENCE_BATCH_SIZE)]
        )


def _load_pretrained_trunk(network: str, settings: UANetSettings) -> Trunk:
    weights = settings.get_weights(network)
    return load_cached_trunk(
        network, weights, settings.image_px, compute_weights_fingerprint(network, weights)[1]
    )


def extract_frozen_features(
    crops: np.ndarray, settings: UANetSettings, device_name: str
) -> dict[str, np.ndarray]:
    """Extract each pretrained backbone's pooled `features`, and its feature `maps` for Grad-CAM."""
    arrays, device = {}, resolve_device(device_name)
    for index, network in enumerate(settings.members):
        trunk = _load_pretrained_trunk(network, settings)
        if device.type != "cpu":
            trunk = copy_trainable_trunk(trunk).to(device)
        maps = _compute_feature_maps(trunk, crops).cpu()
        arrays[f"features{index}"] = pool_feature_maps(maps).numpy()
        arrays[f"maps{index}"] = maps.clamp(-_FLOAT16_LIMIT, _FLOAT16_LIMIT).half().contiguous().numpy()
    return arrays


@dataclass(frozen=True)
class MemberTrainer:
    """Fits and restores members. If `is_frozen` is true, only their heads have trained weights."""

    settings: UANetSettings
    is_frozen: bool
    device_name: str

    def fit(
        self, member: Member, participants: Sequence[Arrays], labels: np.ndarray, seed: int
    ) -> FittedMember:
        """Train on the participants' photographs in `member.domain` (the paper's §3.5)."""
        settings, device = self.settings, self._device
        network_index = settings.members.index(member.network)
        inputs = ConcatenatedArray(
            participants, f"features{network_index}" if self.is_frozen else "crops", device
        )
        masks = [get_domain_mask(arrays, member.domain) for arrays in participants]
        indices = np.flatnonzero(np.concatenate(masks))
        sample_counts = np.array([mask.sum() for mask in masks])
        targets = torch.tensor(labels[inputs.participant_indices[indices]], dtype=torch.long, device=device)
        steps_per_epoch = math.ceil(len(indices) / _TRAINING_BATCH_SIZE)
        learning_rate = settings.get_learning_rate(self.is_frozen)
        trunk = None
        if not self.is_frozen:
            trunk = copy_trainable_trunk(_load_pretrained_trunk(member.network, settings)).to(device)
        with use_seed(seed):
            head = Head(trunk.backbone.num_features if trunk else inputs[indices[:1]].shape[1]).to(device)

        def train_module(
            module: nn.Module, get_features: Callable[[np.ndarray], Tensor], epochs: int, learning_rate: float
        ) -> None:
            train_network(
                module,
                # Equal batch sizes: a final batch of one or two photographs would give a noisy gradient.
                lambda rng: np.array_split(
                    sample_balanced_indices(sample_counts, labels, rng), steps_per_epoch
                ),
                lambda batch: cross_entropy(head(get_features(batch)), targets[batch]),
                torch.optim.Adagrad(
                    module.parameters(),
                    learning_rate,
                    initial_accumulator_value=_ADAGRAD_INITIAL_ACCUMULATOR,
                    fused=self.is_frozen or None,
                ),
                epochs=epochs,
                seed=seed,
                mixed_precision=module is not head,
                description=str(member),
            )

        def train_head(features: Tensor, epochs: int, learning_rate: float) -> None:
            _initialize_head(head, features)
            train_module(head, features.__getitem__, epochs, learning_rate)

        if trunk is None:
            train_head(inputs[indices], settings.epochs, learning_rate)
            return FittedMember(head, None, network_index)
        if not settings.as_published:
            with torch.no_grad(), use_deterministic_algorithms(device):
                batches = split_into_batches(indices, _INFERENCE_BATCH_SIZE)
                features = torch.cat([pool_feature_maps(trunk(inputs[batch])) for batch in batches])
            train_head(features, math.ceil(_WARM_UP_STEPS / steps_per_epoch), HEAD_LEARNING_RATE)
            trunk.freezes_batch_statistics = True
        train_module(
            nn.ModuleList([trunk, head]),
            lambda batch: pool_feature_maps(trunk(inputs[indices[batch]])),
            settings.epochs,
            learning_rate,
        )
        return FittedMember(head, trunk, network_index)

    def restore_member(self, member: Member, arrays: Mapping[str, np.ndarray], prefix: str) -> FittedMember:
        head = load_weights(Head(len(arrays[prefix + "head.mean"])), arrays, prefix + "head.").to(
            self._device
        )
        trunk = None
        if not self.is_frozen:
            template = copy_trunk_structure(
                load_cached_trunk(member.network, UNTRAINED_WEIGHTS, self.settings.image_px)
            )
            trunk = load_weights(template, arrays, prefix + "trunk.", assign=True).to(self._device)
        return FittedMember(head, trunk, self.settings.members.index(member.network))

    @property
    def _device(self) -> torch.device:
        """A head alone is too small to benefit from a GPU."""
        return resolve_device("cpu" if self.is_frozen else self.device_name)


def _initialize_head(head: Head, features: Tensor) -> None:
    """Zero the output layer and standardize the input. A floor on the scale damps rarely active features."""
    nn.init.zeros_(head.output.weight)
    nn.init.zeros_(head.output.bias)
    std = features.std(dim=0)
    head.mean.copy_(features.mean(dim=0))
    head.deviation.copy_(std.clamp(min=max(std.mean().item(), 1e-12)))
