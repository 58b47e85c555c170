"""AOI-Net's structural expert against PyTorch Geometric's, and the memory that long sequences take.

Both sides run two GCN layers (8, 64 and 128 wide), ReLU, dropout and a mean pool, forward and backward, in
float32, on 32 random sequences over 6 AOIs. Our time includes building the graph from the AOI labels.
PyTorch Geometric gets a precomputed edge list. Memory is the peak of a whole executor process that fits
the network for targets epoch on 40 participants with 10,000 fixations each.
"""

import multiprocessing
import resource
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import torch
from timing import measure_seconds, print_figure, print_ratio

from gazefold.methods._sequences.extraction import FEATURE_NAMES
from gazefold.methods.aoi_net.layout import Batch, BatchLayout
from gazefold.methods.aoi_net.settings import Settings
from gazefold.methods.aoi_net.structural import StructuralExpert
from gazefold.methods.fitting import TrainingSet
from gazefold.methods.registry import create_method

SEQUENCE_COUNT, AOI_COUNT = 32, 6


def run_structural_expert(expert, x, aoi):
    layout = BatchLayout(np.full(SEQUENCE_COUNT, aoi.shape[1]), x.device)
    expert(Batch(layout, x, x, aoi.ravel(), np.empty(0)), x).sum().backward()


def build_edge_list(aoi):
    steps = np.arange(aoi.shape[1])
    distance = np.abs(steps[:, None] - steps)
    sample, targets, sources = np.nonzero(
        (aoi[:, :, None] == aoi[:, None]) & (distance > 0) | (distance == 1)
    )
    return torch.tensor(np.stack([targets, sources]) + sample * len(steps))


def compare_with_pyg(length, goal, repeats):
    sys.path.append(str(Path(__file__).parents[1] / "tests"))
    from geometric_peer import GCNConv, global_mean_pool

    aoi, x = (
        np.random.default_rng(0).integers(AOI_COUNT, size=(SEQUENCE_COUNT, length)),
        torch.randn(SEQUENCE_COUNT * length, 8),
    )
    first, second, edges = GCNConv(8, 64), GCNConv(64, 128), build_edge_list(aoi)
    sample = torch.arange(SEQUENCE_COUNT).repeat_interleave(length)

    def run_pyg():
        hidden = torch.nn.functional.dropout(first(x, edges).relu())
        global_mean_pool(second(hidden, edges).relu(), sample, SEQUENCE_COUNT).sum().backward()

    elapsed_s = measure_seconds(
        partial(run_structural_expert, StructuralExpert(8, 128, Settings()), x, aoi), 30
    )
    print_ratio(
        f"Structural expert, {length} fixations", elapsed_s, "PyG", measure_seconds(run_pyg, repeats), goal
    )


def measure_peak_memory_gb(length=10_000, participants=40):
    rng = np.random.default_rng(0)
    prepared = {
        str(index): {
            "features": rng.normal(size=(length, len(FEATURE_NAMES))).astype(np.float32),
            "position_px": rng.uniform(0, 1000, (length, 2)).astype(np.float32),
            "aoi": rng.integers(AOI_COUNT, size=length),
            "aoi_names": np.array(list("abcdef")),
            "lengths": np.array([length]),
            "stimuli": np.array(["film"]),
            "screen_px": np.array([[1000.0, 1000.0]]),
        }
        for index in range(participants)
    }
    indices = np.arange(participants)
    method = create_method("aoi-net", {"aoi-net": {"epochs": 1}}, "cpu")
    method.fit(TrainingSet(prepared, indices % 2, indices, [None] * participants), seed=0)
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


if __name__ == "__main__":
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
        print_figure(
            "Training on sequences of 10,000 fixations",
            executor.submit(measure_peak_memory_gb).result(),
            "GB",
            2,
        )
    compare_with_pyg(32, goal=2, repeats=30)
    compare_with_pyg(256, goal=20, repeats=3)
