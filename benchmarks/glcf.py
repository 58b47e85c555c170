"""GLCF-Net on the ETSP images: a training step against a reference PyTorch loop, then latency and throughput.

The reference step runs the frozen ViT and the dense network in float32 on 16 preloaded images. gazefold's
step is the mean over the real training loop, including sampler and optimizer, on two images of each of 48
participants. The ViT pass that fills the cache is timed separately. Latency is as in the paper's
§3.8: a finished image to its probability, without and with reading and resizing the file.

Run: python benchmarks/glcf.py [DEVICE [WEIGHTS]]. It finds the data through GAZEFOLD_DATA, and downloads
the ViT unless WEIGHTS is a file or "untrained", which takes the same time.
"""

import sys
import time
from dataclasses import replace

import numpy as np
import polars as pl
import torch
from PIL import Image
from timing import DATA, measure_seconds, print_figure, print_ratio
from torch.nn.functional import cross_entropy

from gazefold.config.study import read_study
from gazefold.evaluation.cross_validation import build_training_set
from gazefold.io.images import read_scanpath_image
from gazefold.methods._torch.backbones import load_backbone, normalize_pixels
from gazefold.methods._torch.devices import get_autocast_dtype, resolve_device
from gazefold.methods.glcf.encoder import Encoder
from gazefold.methods.glcf.images import resize_image
from gazefold.methods.glcf.inference import score_images
from gazefold.methods.glcf.network import GlcfNetwork
from gazefold.methods.glcf.training import fit_network
from gazefold.methods.registry import create_method
from gazefold.preprocessing.cohort import load_cohort

IMAGE_COUNT, BATCH_SIZE, LATENCY_RUNS = 96, 16, 20


def measure_reference_step(backbone: str, weights: str, pixels: np.ndarray, device: torch.device) -> float:
    vit, network = load_backbone(backbone, weights).to(device), GlcfNetwork().to(device)
    optimizer = torch.optim.AdamW(network.parameters(), 1e-4, weight_decay=1e-4)
    images = normalize_pixels(torch.tensor(pixels, device=device), vit).contiguous()
    labels = torch.arange(BATCH_SIZE, device=device) % 2

    def run_step() -> float:
        with torch.no_grad():
            patches, tokens = vit.patch_embed(images), vit.forward_features(images)
        grids = (tensor.unflatten(1, (14, 14)) for tensor in (patches, tokens[:, 1:]))
        loss = cross_entropy(network(*grids, tokens[:, 0]).logits, labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        return loss.item()

    return measure_seconds(run_step, repeats=1 if device.type == "cpu" else 20)


def print_latency(job: str, function, inputs) -> None:
    times = [1000 * measure_seconds(lambda item=item: function(item), 1, warm_up=False) for item in inputs]
    print_figure(f"{job}, mean", np.mean(times), "ms")
    print_figure(f"{job}, 95th percentile", np.quantile(times, 0.95), "ms")


def main(device_name: str = "auto", weights: str = "hub") -> None:
    device = resolve_device(device_name)
    print(f"{device}, {get_autocast_dtype(device)}, {torch.get_num_threads()} thread(s)")
    cohort = load_cohort(read_study(DATA / "etsp"))
    images = cohort.recordings.images.filter(pl.int_range(pl.len()).over("participant") < 2).head(IMAGE_COUNT)
    # On a GPU, use the step count of one fold of the paper's protocol.
    epochs, goal = (4, 25) if device.type == "cpu" else (100, 10)
    method = create_method("glcf-net", {"glcf-net": {"epochs": epochs, "weights": weights}}, device_name)
    encoder = Encoder(method.backbone, weights, device, mixed_precision=True, with_tokens=True)

    start = time.perf_counter()
    recordings = replace(cohort.recordings, images=images).split_by_participant()
    prepared = {participant_id: method.prepare(data) for participant_id, data in recordings.items()}
    print_figure("filling the cache, once an image", 1000 * (time.perf_counter() - start) / IMAGE_COUNT, "ms")

    pixels = np.concatenate([arrays["pixels"] for arrays in prepared.values()])[:: IMAGE_COUNT // BATCH_SIZE]
    reference_s = measure_reference_step(method.backbone, weights, pixels, device)
    network, training = (
        GlcfNetwork().to(device),
        build_training_set(method, prepared, cohort, cohort.participant_ids),
    )
    elapsed_s = measure_seconds(lambda: fit_network(network, training, method.settings, 0, None), repeats=1)
    print_ratio(
        "GLCF-Net training step",
        elapsed_s / (epochs * IMAGE_COUNT / BATCH_SIZE),
        "plain PyTorch",
        reference_s,
        goal,
    )

    def score_batch(pixels: np.ndarray) -> None:
        score_images(network, encoder(pixels))

    def read_image(file: str) -> np.ndarray:
        return resize_image(Image.fromarray(read_scanpath_image(file)), encoder.input_size)[None]

    print_figure(
        "batches of 16",
        BATCH_SIZE / measure_seconds(lambda: score_batch(pixels), repeats=1),
        "images a second",
    )
    files = images["file"].gather_every(IMAGE_COUNT // LATENCY_RUNS)[:LATENCY_RUNS]
    score_batch(pixels[:1])
    print_latency("one image, model only", score_batch, list(map(read_image, files)))
    print_latency("one image from its file", lambda file: score_batch(read_image(file)), files)


if __name__ == "__main__":
    main(*sys.argv[1:])
