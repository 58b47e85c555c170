"""EmMixformer (Qin et al., 2025): an attention LSTM, a Transformer and a Fourier Transformer."""

import torch
from torch import Tensor, nn

from gazefold.methods.counterparts.inputs import InputProfile
from gazefold.methods.counterparts.networks.layers import (
    AttentionLayer,
    StepEmbedding,
    apply_dense_attention,
    build_classifier,
    create_embedding,
)

# The number of hidden states that a step of the LSTM attends to, including its own.
_LOCAL_SPAN = 4


def apply_local_attention(scores: Tensor, values: Tensor) -> Tensor:
    is_recent = torch.ones(scores.shape[-2:], dtype=torch.bool, device=scores.device)
    return apply_dense_attention(scores.where(is_recent.tril().triu(1 - _LOCAL_SPAN), -torch.inf), values)


class AttentionLstm(nn.Module):
    """Models short dependencies."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(width, width, batch_first=True)
        self.attention = AttentionLayer(width, apply_local_attention)

    def forward(self, x: Tensor) -> Tensor:
        return self.attention(x + self.lstm(x)[0])


class FourierTransformer(nn.Module):
    """Self-attention between frequencies. A token holds the real and imaginary parts of one frequency."""

    def __init__(self, length: int, width: int) -> None:
        super().__init__()
        self.positions = create_embedding(length // 2 + 1, 2 * width)
        self.attention = AttentionLayer(2 * width)

    def forward(self, x: Tensor) -> Tensor:
        spectrum = torch.view_as_real(torch.fft.rfft(x, dim=1, norm="ortho")).flatten(2)
        attended = self.attention(spectrum + self.positions).unflatten(2, (-1, 2))
        return torch.fft.irfft(torch.view_as_complex(attended), x.shape[1], dim=1, norm="ortho")


class EmMixformerNetwork(nn.Module):
    def __init__(self, profile: InputProfile, width: int) -> None:
        super().__init__()
        self.embed = StepEmbedding(profile, width)
        self.branches = nn.ModuleList(
            [AttentionLstm(width), AttentionLayer(width), FourierTransformer(profile.length, width)]
        )
        self.mix = nn.Linear(len(self.branches) * width, width)
        self.classifier = build_classifier(profile.length * width)

    def forward(self, x: Tensor) -> Tensor:
        x = self.embed(x)
        return self.classifier(self.mix(torch.cat([branch(x) for branch in self.branches], dim=2)))
