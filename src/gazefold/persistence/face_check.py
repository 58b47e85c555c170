"""Refusal of pictures that are declared as cropped faces, but show none."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
import polars as pl
from PIL import Image

from gazefold.config.base import ConfigTable
from gazefold.preprocessing.faces.crops import load_face_crop
lazy from gazefold.preprocessing.faces.detection import detect_faces

_THUMBNAIL_PX, _DETECTION_PX = 16, 128
# The correlation threshold is this quantile of the training faces', and at most the limit.
_CORRELATION_QUANTILE, _CORRELATION_LIMIT = 0.1, 0.35


class FaceTemplate(ConfigTable):
    """The mean of the training faces' standardized grayscale thumbnails, too coarse to identify anyone."""

    pixels: list[float]
    min_correlation: float


def estimate_face_template(faces: pl.DataFrame) -> FaceTemplate:
    thumbnails = np.array([_standardize_crop(_load_crop(row)) for row in faces.iter_rows(named=True)])
    pixels = thumbnails.mean(axis=0)
    correlations = _compute_correlations(thumbnails, pixels)
    return FaceTemplate(
        pixels=pixels.round(3).tolist(),
        min_correlation=min(np.quantile(correlations, _CORRELATION_QUANTILE), _CORRELATION_LIMIT),
    )


def check_faces(template: FaceTemplate, faces: pl.DataFrame) -> Iterator[str]:
    """Yield a message for each photograph that neither resembles `template` nor has a detectable face."""
    for row in faces.iter_rows(named=True):
        # Any other crop is the result of a detection.
        if not load_face_crop(row)["as_given"]:
            continue
        crop = _load_crop(row)
        correlation = _compute_correlations(_standardize_crop(crop), np.array(template.pixels))
        if correlation < template.min_correlation and not detect_faces(crop.resize((_DETECTION_PX,) * 2)):
            yield (
                f'The photograph "{Path(row["file"]).name}" is unlike the model\'s training data: no face '
                "was found in it."
            )


def _load_crop(row: Mapping[str, object]) -> Image.Image:
    return Image.fromarray(np.asarray(load_face_crop(row)["crop"]))


def _standardize_crop(crop: Image.Image) -> np.ndarray:
    """Return a flat thumbnail that depends on neither exposure nor contrast. A uniform crop gives zeros."""
    pixels = np.asarray(crop.convert("F").resize((_THUMBNAIL_PX,) * 2, Image.Resampling.BOX), float).ravel()
    return (pixels - pixels.mean()) / max(pixels.std(), 1)


def _compute_correlations(thumbnails: np.ndarray, template_pixels: np.ndarray) -> np.ndarray:
    return (thumbnails * template_pixels).mean(axis=-1) / (template_pixels.std() or 1)
