"""GLCF-Net's mean gate weights on ETSP under each reading of what its paper leaves open.

The paper reports 0.312 for TD and 0.283 for ASD. Gate weights are compared because they are no test score:
this script computes none. It uses the first repeat's five folds, and needs a GPU to finish in minutes.

Run: python benchmarks/glcf_readings.py [WEIGHTS [READING ...]]. It finds the data through GAZEFOLD_DATA.
"""

import copy
import sys

import numpy as np
import torch
from timing import DATA
from torch import nn

from gazefold.config.study import read_study
from gazefold.core.splits import make_outer_splits
from gazefold.evaluation.cross_validation import build_training_set
from gazefold.methods._torch.backbones import load_backbone, normalize_pixels, read_pre_logits
from gazefold.methods._torch.batches import ConcatenatedArray, sample_balanced_indices, split_into_batches
from gazefold.methods._torch.devices import resolve_device, use_seed
from gazefold.methods._torch.training import train_network
from gazefold.methods.glcf.dataset import EncodedImages, run_glcf_network
from gazefold.methods.glcf.network import GlcfNetwork, load_pre_logits
from gazefold.methods.preparation import prepare_participants
from gazefold.methods.registry import create_method
from gazefold.preprocessing.cohort import load_cohort

EPOCH_COUNT = 20
# Each reading lists its differences from PyTorch's initialization, a pretrained pre-logits layer, a frozen
# patch embedding, and BatchNorm statistics that start as a cumulative mean.
READINGS = (
    "base",
    "random-pre-logits",
    "vit-init",
    "default-momentum",
    "vit-init+default-momentum",
    "trainable-embedding",
    "vit-init+trainable-embedding",
)


class Model(nn.Module):
    """The network, on cached ViT outputs or, with a trainable embedding, on the pixels."""

    def __init__(self, vit, options, pre_logits):
        super().__init__()
        self.network = GlcfNetwork()
        if "vit-init" in options:
            for module in self.network.modules():
                if isinstance(module, nn.Linear):
                    nn.init.trunc_normal_(module.weight, std=0.01)
                    nn.init.zeros_(module.bias)
            for kernel in (self.network.local.kernel1, self.network.local.kernel2):
                nn.init.normal_(kernel, std=(2 / (9 * kernel.shape[2])) ** 0.5)  # Kaiming, fan-out
        load_pre_logits(self.network, {} if "random-pre-logits" in options else pre_logits)
        self.vit = None
        if "trainable-embedding" in options:
            self.vit = copy.deepcopy(vit).requires_grad_(False)
            self.vit.patch_embed.requires_grad_(True)

    def forward(self, batch):
        if self.vit is None:
            return run_glcf_network(self.network, batch)
        patches, tokens = self.vit.patch_embed(batch["images"]), self.vit.forward_features(batch["images"])
        grids = (tensor.unflatten(1, (14, 14)).to(patches.dtype) for tensor in (patches, tokens[:, 1:]))
        return self.network(*grids, tokens[:, 0])

    def create_loader(self, participants, device):
        if self.vit is None:
            return EncodedImages(participants, True, device).__getitem__
        pixels = ConcatenatedArray(participants, "pixels", device)
        images = normalize_pixels(pixels[np.arange(len(pixels))], self.vit)
        return lambda indices: {"images": images[indices]}


def fit_model(model, training, options, seed, device):
    participants = list(training.prepared.values())
    load_batch = model.create_loader(participants, device)
    counts = np.array([len(arrays["features"]) for arrays in participants])
    labels, step_count = torch.tensor(np.repeat(training.labels, counts), device=device).long(), 0

    def generate_batches(rng):
        for indices in split_into_batches(sample_balanced_indices(counts, training.labels, rng), 16):
            yield load_batch(indices) | {"label": labels[indices]}

    def compute_loss(batch):
        nonlocal step_count
        step_count += 1
        for norm in (model.network.local.norm1, model.network.local.norm2):
            norm.momentum = 0.1 if "default-momentum" in options else max(0.1, 1 / step_count)
        return nn.functional.cross_entropy(model(batch).logits, batch["label"])

    trainable = [parameter for parameter in model.parameters() if parameter.requires_grad]
    optimizer = torch.optim.AdamW(trainable, 1e-4, weight_decay=1e-4, fused=True)
    scheduler = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, EPOCH_COUNT, 1e-6)
    train_network(
        model,
        generate_batches,
        compute_loss,
        optimizer,
        epochs=EPOCH_COUNT,
        seed=seed,
        scheduler=scheduler,
        is_static=True,
    )


@torch.no_grad()
def compute_mean_gate(model, arrays, device):
    batch = model.create_loader([arrays], device)(np.arange(len(arrays["features"])))
    return model(batch).gate.mean().item()


def main(weights="hub", *readings):
    study, device = read_study(DATA / "etsp"), resolve_device()
    cohort, method = load_cohort(study), create_method("glcf-net", {"glcf-net": {"weights": weights}})
    prepared, _ = prepare_participants(method, cohort.recordings)
    vit, pre_logits = load_backbone(method.backbone, weights), read_pre_logits(method.backbone, weights)
    splits = [split for split in make_outer_splits(cohort, study.evaluation) if split.repeat == 0]
    for reading in readings or READINGS:
        options, gates = reading.split("+"), {}
        for split in splits:
            with use_seed(split.seed):
                model = Model(vit, options, pre_logits).to(device)
            fit_model(
                model, build_training_set(method, prepared, cohort, split.train), options, split.seed, device
            )
            gates |= {test_id: compute_mean_gate(model, prepared[test_id], device) for test_id in split.test}
        for label, class_name in enumerate(cohort.target.class_names):
            values = [gates[test_id] for test_id in cohort.participants.filter(label=label)["participant"]]
            print(
                f"{reading}, {class_name}: {np.mean(values):.3f} (SD {np.std(values, ddof=1):.3f})",
                flush=True,
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
