"""Color and layout statistics of scanpath images. Foreground area is a confounder and is excluded."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import starmap
from typing import Any

import numpy as np
import polars as pl

from gazefold.features.distributions import UNIT_SQUARE_AXES, estimate_density
from gazefold.features.fixation_statistics import FeatureValues
from gazefold.io.images import read_scanpath_image

_GRID_SIZE = 8

type _Description = tuple[FeatureValues, dict[str, np.ndarray]]


def estimate_background_color(image: np.ndarray) -> np.ndarray:
    """Return the median color of the image border."""
    border = np.concatenate([image[0], image[-1], image[:, 0], image[:, -1]])
    return np.median(border, axis=0).astype(image.dtype)


def compute_foreground_mask(image: np.ndarray) -> np.ndarray:
    """Return a mask of the pixels that differ from the background color."""
    # A whole row of the color broadcasts much faster than its three channels.
    differs = image != np.tile(estimate_background_color(image), (image.shape[1], 1))
    return differs[..., 0] | differs[..., 1] | differs[..., 2]


def compute_image_features(images: pl.DataFrame) -> FeatureValues:
    """Average each statistic over the rows of `images` that have foreground pixels."""
    means = _average_by_name([features for features, _ in _describe_images(images)])
    return {name: float(value) for name, value in means.items()}


def compute_foreground_distributions(images: pl.DataFrame) -> dict[str, np.ndarray]:
    """Average the position, hue and orientation histograms of the non-empty rows of `images`."""
    return _average_by_name([distributions for _, distributions in _describe_images(images)])


def _average_by_name(rows: Sequence[Mapping[str, Any]]) -> dict[str, np.ndarray]:
    return {name: np.mean([row[name] for row in rows], axis=0) for name in (rows[0] if rows else ())}


def _describe_images(images: pl.DataFrame) -> list[_Description]:
    return list(filter(None, starmap(_describe_image, images.select("file", "checksum").rows())))


@lru_cache(maxsize=8192)
def _describe_image(file: str, checksum: str) -> _Description | None:
    """Decode an image once for both `features` and `auto`. `checksum` invalidates the memoized result."""
    image = read_scanpath_image(file)
    rows, columns = np.divmod(np.flatnonzero(compute_foreground_mask(image)), image.shape[1])
    if not len(rows):
        return None
    return _compute_statistics(image, rows, columns), _compute_distributions(image, rows, columns)


def _get_pixels(image: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Return channels × pixels."""
    return image.reshape(-1, 3).take(rows * image.shape[1] + columns, axis=0).T.copy()


def _compute_statistics(image: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> FeatureValues:
    color = _get_pixels(image, rows, columns) / 255
    red, green, blue = color
    x, y = (columns + 0.5) / image.shape[1], (rows + 0.5) / image.shape[0]
    cells = (y * _GRID_SIZE).astype(int) * _GRID_SIZE + (x * _GRID_SIZE).astype(int)
    cell_shares = np.bincount(cells) / len(cells)
    cell_shares = cell_shares[cell_shares > 0]
    features = {
        "ink_red_mean": red.mean(),
        "ink_green_mean": green.mean(),
        "ink_blue_mean": blue.mean(),
        "ink_brightness_spread": color.mean(axis=0).std(),
        "ink_warm_share": np.mean(red > blue),
        "ink_cool_share": np.mean((red < green) & (red < blue)),
        "ink_centre_x": x.mean(),
        "ink_centre_y": y.mean(),
        "ink_spread_x": x.std(),
        "ink_spread_y": y.std(),
        "ink_distance_from_centre": np.hypot(x - 0.5, y - 0.5).mean(),
        "ink_entropy_bits": -(cell_shares * np.log2(cell_shares)).sum(),
    }
    return {name: float(value) for name, value in features.items()}


def _compute_distributions(image: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> dict[str, np.ndarray]:
    height, width, _ = image.shape
    color = _get_pixels(image, rows, columns).astype(float)
    red, _, blue = color / (color.sum(axis=0) + 1e-6)

    def get_brightness(down: int, right: int) -> np.ndarray:
        neighbors = _get_pixels(
            image, (rows + down).clip(0, height - 1), (columns + right).clip(0, width - 1)
        )
        return neighbors.max(axis=0).astype(float)

    gradient_x, gradient_y = (
        abs(get_brightness(0, 1) - get_brightness(0, -1)),
        abs(get_brightness(1, 0) - get_brightness(-1, 0)),
    )
    gradient_magnitude = np.hypot(gradient_x, gradient_y) + 1e-9
    return {
        "where the ink lies": estimate_density(
            [(columns + 0.5) / width, (rows + 0.5) / height], UNIT_SQUARE_AXES
        ),
        "the ink's hue": estimate_density([red, blue], [(0, 1, 12)] * 2),
        "the lines' directions": estimate_density(
            [np.arctan2(gradient_y, gradient_x)], [(0, np.pi / 2, 10)], 0.3, gradient_magnitude
        ),
    }
