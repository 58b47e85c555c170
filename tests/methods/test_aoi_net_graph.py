"""The graph layers against PyTorch Geometric's, on explicit edge lists."""

from itertools import combinations

import numpy as np
import pytest
import torch
from geometric_peer import GCNConv, global_mean_pool
from hypothesis import given
from hypothesis import strategies as st

from gazefold.methods.aoi_net.layout import Batch, BatchLayout
from gazefold.methods.aoi_net.settings import Settings
from gazefold.methods.aoi_net.structural import HalfDropout, StructuralExpert

aoi_sequences = st.lists(st.lists(st.integers(0, 4), min_size=1, max_size=12), min_size=1, max_size=4)


def build_explicit_edges(edge_type, sequence_indices, aoi, position, factors):
    """Enumerate all pairs of fixations, and return the edges and their weights."""

    def find_nearest(i):
        others = [j for j in range(len(aoi)) if j != i and sequence_indices[j] == sequence_indices[i]]
        return sorted(others, key=lambda j: np.linalg.norm(position[i] - position[j]))[:2]

    edges, weights = [], [torch.zeros(0)]
    for i, j in combinations(range(len(aoi)), 2):
        if sequence_indices[i] != sequence_indices[j]:
            continue
        is_same_aoi = aoi[i] == aoi[j]
        if (
            j == i + 1
            or (edge_type == "aoi" and is_same_aoi)
            or (edge_type == "knn" and (j in find_nearest(i) or i in find_nearest(j)))
        ):
            weights.append(torch.ones(2))
        elif factors is not None and is_same_aoi:
            weights.append((factors[i] @ factors[j]).expand(2))
        else:
            continue
        edges += [(i, j), (j, i)]
    return torch.tensor(edges, dtype=torch.long).view(-1, 2).T, torch.cat(weights)


@pytest.mark.parametrize("edge_type", ["aoi", "temporal", "knn", "weighted", "dynamic"])
@given(sequences=aoi_sequences, depth=st.integers(1, 3), seed=st.integers(0, 99))
def test_outputs_and_gradients_equal_gcnconv(edge_type, sequences, depth, seed):
    torch.manual_seed(seed)
    layout = BatchLayout(np.array([len(sequence) for sequence in sequences]), torch.device("cpu"))
    aoi, position = np.concatenate(sequences), np.random.default_rng(seed).random((layout.row_count, 2))
    x = torch.randn(layout.row_count, 5, requires_grad=True)
    expert = StructuralExpert(5, 12, Settings(edges=edge_type, graph_layers=depth, neighbours=2)).eval()
    for parameter in expert.parameters():
        torch.nn.init.normal_(parameter, std=0.5)
    actual = expert(Batch(layout, x, x, aoi, position), x)

    factors = expert.compute_edge_factors(x) if edge_type in ("weighted", "dynamic") else None
    edges, weights = build_explicit_edges(edge_type, layout.sequence_indices, aoi, position, factors)
    g = x
    for layer in expert.layers:
        reference_layer = GCNConv(layer.in_features, layer.out_features)
        reference_layer.lin.weight, reference_layer.bias = layer.weight, layer.bias
        g = reference_layer(g, edges, weights).relu()
    expected = global_mean_pool(g, torch.tensor(layout.sequence_indices))

    torch.testing.assert_close(actual, expected, atol=1e-5, rtol=1e-4)
    direction, inputs = torch.randn_like(actual), [x, *expert.parameters()]
    gradients = (
        torch.autograd.grad(out, inputs, direction, materialize_grads=True) for out in (actual, expected)
    )
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-3)


def test_dropout_masks_independently_and_preserves_mean():
    torch.manual_seed(0)
    output = HalfDropout()(torch.ones(20_000, 16))
    assert set(output.unique().tolist()) == {0, 2}
    np.testing.assert_allclose(output.mean(dim=0), 1, atol=0.03)
    np.testing.assert_allclose(torch.corrcoef(output.T), np.eye(16), atol=0.04)
