"""Crossformer's encoder (Zhang & Yan, 2023): segment embedding, two-stage attention and segment merging."""

from torch import Tensor, nn
from torch.nn.functional import pad

from gazefold.methods.counterparts.inputs import LENGTH_MULTIPLE, InputProfile
from gazefold.methods.counterparts.networks.layers import (
    Attention,
    AttentionLayer,
    build_classifier,
    create_embedding,
    split_into_patches,
)

_SEGMENT_LENGTH = LENGTH_MULTIPLE
_ROUTER_COUNT = 3


class TwoStageAttention(nn.Module):
    """Attention across time, then across channels through routers. Batch × channels × segments × width."""

    def __init__(self, segment_count: int, width: int) -> None:
        super().__init__()
        self.routers = create_embedding(segment_count, _ROUTER_COUNT, width)
        self.across_time = AttentionLayer(width)
        self.gather, self.distribute = Attention(width), AttentionLayer(width)

    def forward(self, z: Tensor) -> Tensor:
        by_segment = self.across_time(z).transpose(1, 2)
        return self.distribute(by_segment, self.gather(self.routers, by_segment)).transpose(1, 2)


class CrossformerNetwork(nn.Module):
    def __init__(self, profile: InputProfile, width: int) -> None:
        super().__init__()
        segment_count = profile.length // _SEGMENT_LENGTH
        merged_count = -(-segment_count // 2)
        self.embed, self.norm = nn.Linear(_SEGMENT_LENGTH, width), nn.LayerNorm(width)
        self.positions = create_embedding(profile.channel_count, segment_count, width)
        self.fine = TwoStageAttention(segment_count, width)
        self.merge = nn.Sequential(nn.LayerNorm(2 * width), nn.Linear(2 * width, width))
        self.coarse = TwoStageAttention(merged_count, width)
        self.classifier = build_classifier(profile.channel_count * merged_count * width)

    def forward(self, x: Tensor) -> Tensor:
        z = self.fine(self.norm(self.embed(split_into_patches(x, _SEGMENT_LENGTH)) + self.positions))
        pairs = pad(z, (0, 0, 0, z.shape[2] % 2)).unflatten(2, (-1, 2)).flatten(3)
        return self.classifier(self.coarse(self.merge(pairs)))
