"""MedSpaformer (Ye et al., 2026): token-sparse dual attention over granularities and channels."""

import torch
from torch import Tensor, nn

from gazefold.methods.counterparts.inputs import InputProfile
from gazefold.methods.counterparts.networks.layers import (
    Attention,
    AttentionLayer,
    build_classifier,
    create_embedding,
    split_into_patches,
)

_PATCH_LENGTHS = (4, 8, 12)
_TOKENS_PER_GRANULARITY = 2
_OUTPUT_TOKEN_COUNT = 3


class TokenSparseDualAttention(nn.Module):
    """Self-attention gives each token its context, then `output_count` learned queries summarize them."""

    def __init__(self, input_count: int, output_count: int, width: int) -> None:
        super().__init__()
        self.positions = create_embedding(input_count, width)
        self.queries = nn.Parameter(torch.randn(output_count, width))
        self.contextualize, self.sparsify = AttentionLayer(width), Attention(width)

    def forward(self, tokens: Tensor) -> Tensor:
        return self.sparsify(self.queries, self.contextualize(tokens + self.positions))


class MedSpaformerNetwork(nn.Module):
    def __init__(self, profile: InputProfile, width: int) -> None:
        super().__init__()
        self.within_granularities = nn.ModuleList(
            nn.Sequential(
                nn.Linear(patch_length, width),
                TokenSparseDualAttention(-(-profile.length // patch_length), _TOKENS_PER_GRANULARITY, width),
            )
            for patch_length in _PATCH_LENGTHS
        )
        self.across_granularities = TokenSparseDualAttention(
            len(_PATCH_LENGTHS) * _TOKENS_PER_GRANULARITY, 1, width
        )
        self.across_channels = TokenSparseDualAttention(profile.channel_count, _OUTPUT_TOKEN_COUNT, width)
        self.classifier = build_classifier(_OUTPUT_TOKEN_COUNT * width)

    def forward(self, x: Tensor) -> Tensor:
        granularities = [
            encode(split_into_patches(x, patch_length))
            for encode, patch_length in zip(self.within_granularities, _PATCH_LENGTHS, strict=True)
        ]
        channels = self.across_granularities(torch.cat(granularities, dim=2)).squeeze(2)
        return self.classifier(self.across_channels(channels))
