import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.functional import conv1d

from gazefold.methods.aoi_net.layout import BatchLayout
from gazefold.methods.aoi_net.temporal import PackedConvolution, TemporalExpert, build_window_indices

CPU = torch.device("cpu")
lengths = st.lists(st.integers(1, 40), min_size=1, max_size=5)


@pytest.mark.parametrize(("training", "tolerance"), [(False, 1e-5), (True, 0.02)])
@given(lengths=lengths, kernel_size=st.sampled_from([3, 5, 9]), dilation=st.sampled_from([1, 2, 4]))
def test_convolution_equals_conv1d_on_each_sample(training, tolerance, lengths, kernel_size, dilation):
    torch.manual_seed(0)
    x, layer = (
        torch.randn(sum(lengths), 4, requires_grad=True),
        PackedConvolution(4, 6, kernel_size).train(training),
    )
    actual_output = layer(x, build_window_indices(BatchLayout(np.array(lengths), CPU), kernel_size, dilation))
    kernel = layer.weight.permute(2, 1, 0)
    expected_output = torch.cat(
        [conv1d(sequence.T, kernel, padding="same", dilation=dilation).T for sequence in x.split(lengths)]
    )
    direction = torch.randn_like(actual_output)
    results = (
        [out, *torch.autograd.grad(out, [x, layer.weight], direction)]
        for out in (actual_output, expected_output)
    )
    for actual, expected in zip(*results, strict=True):
        assert (actual - expected).norm() <= tolerance * expected.norm()


@given(lengths=lengths)
def test_expert_matches_padded_masked_reference(lengths):
    torch.manual_seed(0)
    x, expert = torch.randn(sum(lengths), 4), TemporalExpert(4, 16, 3)
    layout = BatchLayout(np.array(lengths), CPU)
    expert(BatchLayout(np.array([50]), CPU), 3 + torch.randn(50, 4))  # so that BatchNorm is no identity
    h = torch.zeros(len(lengths), 4, 50)
    h[layout.sequence_indices, :, layout.preceding_counts] = x
    mask = (torch.arange(50) < torch.tensor(lengths)[:, None])[:, None]
    for block, dilation in zip(expert.eval().blocks, (1, 2, 4), strict=True):
        convolved = conv1d(
            h * mask, block.convolution.weight.permute(2, 1, 0), padding="same", dilation=dilation
        )
        h = block.norm(convolved).relu() + block.skip(h.mT).mT
    torch.testing.assert_close(expert(layout, x), h.where(mask, -torch.inf).amax(dim=2))
