"""Probabilities and attribution maps of a trained network, in float32 and one participant at a time."""

import base64
import io
from collections.abc import Iterator

import numpy as np
import polars as pl
import torch
from PIL import Image
from torch import Tensor, nn

from gazefold._utils.cache import Arrays
from gazefold.methods._torch.batches import split_into_batches
from gazefold.methods._torch.devices import use_deterministic_algorithms
from gazefold.methods.base import scores
from gazefold.methods.fitting import Prepared
from gazefold.methods.glcf.dataset import Batch, EncodedImages, run_glcf_network
from gazefold.methods.glcf.network import GlcfNetwork

_BATCH_SIZE = 16
_MAP_NAMES = ("gate", "patch_log_odds")


def _iter_outputs(network: nn.Module, batch: Batch) -> Iterator[tuple[str, Tensor]]:
    if isinstance(network, GlcfNetwork):
        logits, fused, gate = run_glcf_network(network, batch)
        yield "patch_log_odds", network.compute_patch_log_odds(fused)
        if gate is not None:
            yield "gate", gate.mean(dim=-1)
    else:
        logits = network(batch["features"])
    yield "log_odds", logits[:, 1] - logits[:, 0]
    yield "probability", logits.softmax(dim=1)[:, 1]


@torch.no_grad()
def score_images(network: nn.Module, arrays: Arrays) -> dict[str, np.ndarray]:
    """Compute each image's `probability` and `log_odds`, and GLCF-Net's maps (images × rows × columns)."""
    device = next(network.parameters()).device
    images = EncodedImages([arrays], isinstance(network, GlcfNetwork), device)
    batches = split_into_batches(np.arange(len(images)), _BATCH_SIZE)
    with use_deterministic_algorithms(device):
        outputs = [dict(_iter_outputs(network, images[indices])) for indices in batches]
    return {name: torch.cat([output[name] for output in outputs]).cpu().numpy() for name in outputs[0]}


def _build_score_table(participant_id: str, arrays: Arrays, probabilities: np.ndarray) -> pl.DataFrame:
    image_count = len(probabilities)
    return scores(
        [participant_id] * image_count,
        probabilities,
        sample=np.arange(image_count),
        stimulus=pl.Series(arrays["stimulus"]).replace("", None),
        source=pl.Series([str(arrays["source"][0])] * image_count),
    )


def predict_images(network: nn.Module, prepared: Prepared) -> pl.DataFrame:
    """Return one row per image, with its `source` and, for a gated network, its mean `gate` weight."""
    tables = []
    for participant_id, arrays in prepared.items():
        outputs = score_images(network, arrays)
        gate = {"gate": outputs["gate"].mean(axis=(1, 2), dtype=float)} if "gate" in outputs else {}
        tables.append(_build_score_table(participant_id, arrays, outputs["probability"]).with_columns(**gate))
    return pl.concat(tables)


def explain_images(network: nn.Module, prepared: Prepared) -> dict[str, pl.DataFrame]:
    """Return each participant's lowest-, median- and highest-scored images (`examples`) and `mean_maps`."""
    examples, mean_maps = [], []
    for participant_id, arrays in prepared.items():
        outputs = score_images(network, arrays)
        maps = {name: outputs[name].astype(float) for name in _MAP_NAMES if name in outputs}
        order = np.argsort(outputs["probability"], kind="stable")
        indices = order[np.unique([0, len(order) // 2, len(order) - 1])]
        examples.append(
            _build_score_table(participant_id, arrays, outputs["probability"])[indices]
            .drop("output")
            .with_columns(
                pl.Series("log_odds", outputs["log_odds"][indices], pl.Float64),
                pl.Series("picture", [_encode_base64_png(pixels) for pixels in arrays["pixels"][indices]]),
                *(pl.Series(name, values[indices].round(5).tolist()) for name, values in maps.items()),
            )
        )
        means = {name: values.mean(axis=0).tolist() for name, values in maps.items()}
        mean_maps.append({"participant": participant_id} | means)
    return {"examples": pl.concat(examples), "mean_maps": pl.DataFrame(mean_maps)}


def _encode_base64_png(pixels: np.ndarray) -> str:
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "PNG")
    return base64.b64encode(buffer.getvalue()).decode()
