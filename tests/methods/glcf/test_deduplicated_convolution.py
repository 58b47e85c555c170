"""The deduplicated convolution against the dense one."""

import copy

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.nn.functional import cross_entropy, gelu

from gazefold.methods._torch.devices import use_seed
from gazefold.methods.glcf import deduplicated_convolution
from gazefold.methods.glcf.network import DENSE_CONVOLUTIONS, GlcfNetwork, convolve_dense


def make_inputs(density, width=32, shape=(4, 14, 14), seed=0):
    """Return patch keys (0 for a blank patch) and the network's three inputs."""
    rng = np.random.default_rng(seed)
    keys = np.where(rng.random(shape) < density, np.arange(np.prod(shape)).reshape(shape) + 1, 0)
    sizes = ((keys.max() + 1, width), (*shape, width), (shape[0], width))
    table, z_vit, z_cls = (torch.tensor(rng.normal(size=size), dtype=torch.float32) for size in sizes)
    return keys, (table[keys], z_vit, z_cls)


def run_step(network, tensors, convolutions):
    network.zero_grad()
    output = network(*tensors, convolutions)
    cross_entropy(output.logits, torch.arange(len(output.logits)) % 2).backward()
    gradients = {f"gradient of {name}": weight.grad for name, weight in network.named_parameters()}
    return {"logits": output.logits, "fused": output.fused} | gradients | dict(network.named_buffers())


def assert_tensors_close(actual, reference):
    assert actual.keys() == reference.keys()
    for name, expected in reference.items():
        assert expected.any(), name
        # Gradients before a BatchNorm nearly cancel, which leaves float32's rounding at about 1e-4 of them.
        assert (actual[name] - expected).abs().max() <= 1e-3 * expected.abs().max(), name


@pytest.mark.parametrize("options", [{}, {"gated": False}, {"class_token": False}])
@pytest.mark.parametrize("density", [0.01, 0.05, 0.3, 1.0])
@pytest.mark.parametrize("allows_dense", [True, False])
def test_outputs_gradients_and_batch_statistics_match_dense_network(
    density, options, allows_dense, monkeypatch
):
    if not allows_dense:
        monkeypatch.setattr(deduplicated_convolution, "MAX_UNIQUE_FRACTION", 2)
    with use_seed(0):
        dense_network = GlcfNetwork(32, **options)
    deduplicated_network = copy.deepcopy(dense_network)
    for seed, training in enumerate([True, True, False]):
        keys, tensors = make_inputs(density, seed=seed)
        assert_tensors_close(
            run_step(
                deduplicated_network.train(training),
                tensors,
                deduplicated_convolution.build_convolutions(keys),
            ),
            run_step(dense_network.train(training), tensors, DENSE_CONVOLUTIONS),
        )


def test_matches_dense_network_at_paper_width():
    with use_seed(0):
        dense_network = GlcfNetwork()
    keys, tensors = make_inputs(0.05, 768, (2, 14, 14))
    assert_tensors_close(
        run_step(copy.deepcopy(dense_network), tensors, deduplicated_convolution.build_convolutions(keys)),
        run_step(dense_network, tensors, DENSE_CONVOLUTIONS),
    )


@pytest.mark.parametrize(
    ("density", "dense"), [(0.05, [False, False]), (0.4, [False, True]), (1, [True, True])]
)
def test_dense_convolution_is_selected_for_mostly_unique_tokens(density, dense):
    assert [
        convolution is convolve_dense
        for convolution in deduplicated_convolution.build_convolutions(make_inputs(density)[0])
    ] == dense


@given(
    st.tuples(st.integers(1, 3), st.integers(1, 9), st.integers(1, 9)), st.integers(1, 4), st.integers(0, 99)
)
def test_arbitrary_duplicate_patterns_match_dense_convolution(shape, unique_count, seed):
    rng = np.random.default_rng(seed)
    keys = rng.integers(unique_count, size=shape)
    x = torch.tensor(rng.normal(size=(unique_count, 3)))[keys].permute(0, 3, 1, 2)
    kernel = torch.tensor(rng.normal(size=(3, 3, 3, 3)))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(deduplicated_convolution, "MAX_UNIQUE_FRACTION", 100)
        first, second = deduplicated_convolution.build_convolutions(keys)
    expected = convolve_dense(convolve_dense(x, kernel).tanh(), kernel)
    torch.testing.assert_close(second(first(x, kernel).tanh(), kernel), expected)


def test_bfloat16_gradients_align_with_float32():
    with use_seed(0):
        network = GlcfNetwork(32)
    keys, tensors = make_inputs(0.05, shape=(16, 14, 14))
    exact = run_step(copy.deepcopy(network), tensors, DENSE_CONVOLUTIONS)
    with torch.autocast("cpu", torch.bfloat16):
        rounded = run_step(
            network,
            [tensor.bfloat16() for tensor in tensors],
            deduplicated_convolution.build_convolutions(keys),
        )
    for name in exact.keys() - dict(network.named_buffers()).keys():
        assert torch.cosine_similarity(rounded[name].flatten().float(), exact[name].flatten(), 0) > 0.995, (
            name
        )


def test_dense_network_matches_paper_equations():
    with use_seed(0):
        network = GlcfNetwork(32)
    patches, z_vit, z_cls = make_inputs(0.3)[1]
    block = nn.Sequential(*(nn.Conv2d(32, 32, 3, padding=1), nn.BatchNorm2d(32), nn.GELU()))
    block.extend([nn.Conv2d(32, 32, 3, padding=1), nn.BatchNorm2d(32)])
    block[0].weight.data = network.local.kernel1.detach().permute(2, 3, 0, 1)
    block[3].weight.data = network.local.kernel2.detach().permute(2, 3, 0, 1)
    f_patch, tokens = patches.permute(0, 3, 1, 2), z_vit.flatten(1, 2)
    z_local = gelu(f_patch + block(f_patch)).flatten(2).transpose(1, 2)
    gate = network.gate(torch.cat([tokens, z_local], dim=2))
    pooled = (gate * tokens + (1 - gate) * z_local).mean(dim=1)
    expected = network.head(torch.cat([pooled, network.pre_logits(z_cls)], dim=1))
    torch.testing.assert_close(network(patches, z_vit, z_cls).logits, expected)


def test_patch_terms_sum_to_log_odds():
    with use_seed(0):
        network = GlcfNetwork(32, class_token=False)
    logits, fused, _ = network(*make_inputs(0.3)[1])
    total = network.compute_patch_log_odds(fused).sum(dim=(1, 2)) + network.head.bias.diff()
    torch.testing.assert_close(total, logits[:, 1] - logits[:, 0])
