"""The foreground fraction and thumbnail of each scanpath image, computed from one decoding."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from PIL import Image

from gazefold._utils import cache
from gazefold.core.cohort import Recordings
from gazefold.features.image_statistics import compute_foreground_mask
from gazefold.io.images import read_scanpath_image

_THUMBNAIL_SIZE = (32, 24)
_THREAD_COUNT = 4


def summarize_images(images: pl.DataFrame) -> cache.Arrays:
    """Return `ink`, the fraction of foreground pixels, and grayscale `thumbnails`, one row per image."""
    key = cache.compute_cache_key(cache.compute_code_version(), images["checksum"].to_list())
    entry = cache.get_cache().get_or_create("audit", key, partial(_write_summaries, images["file"].to_list()))
    return cache.StoredArrays(entry)


def _write_summaries(files: list[str], directory: Path) -> None:
    with ThreadPoolExecutor(_THREAD_COUNT) as executor:
        ink_fractions, thumbnails = zip(*executor.map(_summarize_image, files), strict=True)
    cache.write_arrays(directory, {"ink": np.array(ink_fractions), "thumbnails": np.array(thumbnails)})


def _summarize_image(file: str) -> tuple[float, np.ndarray]:
    image = read_scanpath_image(file)
    ink_fraction = np.count_nonzero(compute_foreground_mask(image)) / image[..., 0].size
    return ink_fraction, downsample_image(image, _THUMBNAIL_SIZE).ravel()


def downsample_image(image: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Convert to grayscale and box-filter to `size`, given as (width, height)."""
    return np.asarray(Image.fromarray(image).convert("F").resize(size, Image.Resampling.BOX))


def measure_ink(recordings: Recordings) -> pl.DataFrame | None:
    """Return each participant's mean foreground fraction, or None without scanpath images."""
    if (images := recordings.images) is None or images.is_empty():
        return None
    fractions = images.select("participant", ink=np.array(summarize_images(images)["ink"]))
    return fractions.group_by("participant").agg(ink_share=pl.mean("ink"))
