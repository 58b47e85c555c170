"""The trainable layers of GLCF-Net and its baselines. Equation numbers are the paper's."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, gelu

_GATE_REDUCTION = 4
# Takes a feature map (batch × width × rows × columns) and a kernel (3 × 3 × output width × input width).
Convolution = Callable[[Tensor, Tensor], Tensor]


def convolve_dense(x: Tensor, kernel: Tensor) -> Tensor:
    return conv2d(x, kernel.permute(2, 3, 0, 1), padding=1)


DENSE_CONVOLUTIONS: tuple[Convolution, Convolution] = (convolve_dense, convolve_dense)


class GlcfOutput(NamedTuple):
    logits: Tensor
    # Both batch × rows × columns × width. A gate of 1 selects the ViT's token, and 0 the CNN's.
    fused: Tensor
    gate: Tensor | None


class LocalBranch(nn.Module):
    """The residual block of Eq. 5."""

    def __init__(self, width: int) -> None:
        super().__init__()
        # Initialized like `nn.Conv2d`, but tap-major for deduplication. BatchNorm makes a bias redundant.
        bound = (9 * width) ** -0.5
        self.kernel1, self.kernel2 = (
            nn.Parameter(torch.empty(3, 3, width, width).uniform_(-bound, bound)) for _ in range(2)
        )
        self.norm1, self.norm2 = nn.BatchNorm2d(width), nn.BatchNorm2d(width)

    def forward(self, patches: Tensor, convolutions: tuple[Convolution, Convolution]) -> Tensor:
        convolve_first, convolve_second = convolutions
        x = patches.permute(0, 3, 1, 2)
        hidden = gelu(self.norm1(convolve_first(x, self.kernel1)))
        return gelu(x + self.norm2(convolve_second(hidden, self.kernel2))).permute(0, 2, 3, 1)


class PreLogits(nn.Sequential):
    """The ViT's projection of its class token."""

    def __init__(self, width: int) -> None:
        super().__init__(nn.Linear(width, width), nn.Tanh())


def load_pre_logits(network: nn.Module, weights: dict[str, Tensor]) -> None:
    """Initialize the pre-logits layer of `network`, if it has one, with a checkpoint's `weights`, if any."""
    for module in network.modules():
        if weights and isinstance(module, PreLogits):
            module[0].load_state_dict(weights)


class GlcfNetwork(nn.Module):
    """The layers after the frozen ViT: local branch, gated fusion and classifier."""

    def __init__(self, width: int = 768, gated: bool = True, class_token: bool = True) -> None:
        super().__init__()
        gate_width = width // _GATE_REDUCTION
        self.local = LocalBranch(width)
        self.gate = (
            nn.Sequential(
                nn.Linear(2 * width, gate_width), nn.GELU(), nn.Linear(gate_width, width), nn.Sigmoid()
            )
            if gated
            else None
        )
        self.pre_logits = PreLogits(width) if class_token else None
        self.head = nn.Linear(2 * width if class_token else width, 2)

    def forward(
        self,
        patches: Tensor,
        z_vit: Tensor,
        z_cls: Tensor,
        convolutions: tuple[Convolution, Convolution] = DENSE_CONVOLUTIONS,
    ) -> GlcfOutput:
        """`patches` are the shared embedding and `z_vit` the ViT's output: batch × rows × columns × width."""
        z_local = self.local(patches, convolutions)
        if self.gate is None:
            gate, fused = None, (z_vit + z_local) / 2
        else:
            gate = self.gate(torch.cat([z_vit, z_local], dim=-1))  # Eq. 11 to 13
            fused = torch.lerp(z_local, z_vit, gate)  # Eq. 14: gate · z_vit + (1 − gate) · z_local
        z_final = fused.mean(dim=(1, 2))  # Eq. 15
        if self.pre_logits is not None:
            z_final = torch.cat([z_final, self.pre_logits(z_cls)], dim=-1)  # Eq. 17
        return GlcfOutput(self.head(z_final), fused, gate)

    def compute_patch_log_odds(self, fused: Tensor) -> Tensor:
        """Compute each patch's term in the log odds, which are linear in the fused tokens."""
        _, row_count, column_count, width = fused.shape
        coefficients = self.head.weight[1, :width] - self.head.weight[0, :width]
        return fused @ coefficients / (row_count * column_count)


def build_probe(width: int, with_pre_logits: bool) -> nn.Module:
    """Build a baseline's classifier for its backbone's pooled features."""
    return nn.Sequential(PreLogits(width) if with_pre_logits else nn.Identity(), nn.Linear(width, 2))
