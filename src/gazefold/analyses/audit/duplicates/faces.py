"""Duplicate photographs, including resized, cropped, mirrored and brightened copies.

Only the face crops are compared, because photographs with a common background are all highly correlated.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
lazy from PIL import Image
lazy from scipy.ndimage import gaussian_filter, map_coordinates

from gazefold._utils import cache
from gazefold.analyses.audit.duplicates.correlation import find_nearest_pairs, normalize_rows
from gazefold.analyses.audit.duplicates.match import DuplicateMatch
from gazefold.core.cohort import Recordings
lazy from gazefold.preprocessing.faces.crops import load_face_crop

_CROP_SIZE_PX = 64
# Pixel offsets of the central region, which a cropped copy retains.
_CENTER_OFFSETS = (np.indices((44, 44)).reshape(2, -1) - 21.5).astype(np.float32)
# Standard deviations, in pixels, of the difference-of-Gaussians filters.
_COARSE_BAND, _FINE_BAND = (2, 8), (0.8, 2.5)
_ALIGNMENT_ITERATIONS = 7
# The maximum similarity between different people in the ORL data set is 0.82.
_MIN_DUPLICATE_SIMILARITY = 0.92
# A duplicate must also be this many times closer than the upper quartile of nearest-neighbor distances.
_MIN_DISTANCE_RATIO = 5


def find_duplicate_faces(recordings: Recordings) -> Iterator[DuplicateMatch]:
    if (faces := recordings.faces) is None or faces["participant"].n_unique() < 2:
        return

    def write_pairs(directory: Path) -> None:
        cache.write_arrays(directory, {"pairs": _find_duplicate_pairs(faces)})

    inputs = faces.select("participant", "checksum", "cropped")
    key = cache.compute_cache_key(cache.compute_code_version(), inputs)
    entry = cache.get_cache().get_or_create("audit", key, write_pairs)
    for pair in cache.StoredArrays(entry)["pairs"].tolist():
        yield DuplicateMatch.from_file_rows(faces, pair)


def _find_duplicate_pairs(faces: pl.DataFrame) -> np.ndarray:
    """Return pairs of row indices with equal checksums or a high similarity after alignment."""
    images = (
        Image.fromarray(load_face_crop(row)["crop"]).convert("L") for row in faces.iter_rows(named=True)
    )
    crops = np.array([image.resize((_CROP_SIZE_PX, _CROP_SIZE_PX), Image.Resampling.BOX) for image in images])
    candidates = _find_candidates(crops, faces["participant"].rle_id().to_numpy())
    similarities = np.array(
        [
            compute_face_similarity(crops[first], crops[second, :, ::step])
            for first, second, step in candidates
        ]
    )
    threshold = max(
        _MIN_DUPLICATE_SIMILARITY, 1 - (1 - np.quantile(similarities, 0.25)) / _MIN_DISTANCE_RATIO
    )
    pairs = {(first, second) for first, second, _ in candidates[similarities >= threshold].tolist()}
    for indices in faces.with_row_index().group_by("checksum").agg("index")["index"].to_list():
        pairs |= {(indices[0], index) for index in indices[1:]}
    return np.array(sorted(pairs), dtype=int)


def _find_candidates(crops: np.ndarray, participant_codes: np.ndarray) -> np.ndarray:
    """Return rows of two crop indices and a column step, which is -1 if the second crop is mirrored."""
    thumbnails = np.array([_apply_band_pass(crop, _COARSE_BAND)[8:-8:2, 8:-8:2] for crop in crops])
    vectors = {step: normalize_rows(thumbnails[..., ::step].reshape(len(crops), -1)) for step in (1, -1)}
    candidates = {
        (first, second, step)
        for step in vectors
        for first, second, _ in find_nearest_pairs(vectors[1], vectors[step], participant_codes)
    }
    return np.array(sorted(candidates))


def compute_face_similarity(first: np.ndarray, second: np.ndarray) -> float:
    """Correlate two band-pass filtered crops after coarse-to-fine affine Lucas-Kanade alignment."""
    basis = np.vstack([_CENTER_OFFSETS, np.ones(_CENTER_OFFSETS.shape[1])])
    warp = np.c_[np.eye(2), np.full(2, (_CROP_SIZE_PX - 1) / 2)]
    center_indices = tuple((warp @ basis).round().astype(int))
    for band in (_COARSE_BAND, _FINE_BAND):
        fixed, moving = _apply_band_pass(first, band), _apply_band_pass(second, band)
        target = fixed[center_indices] - fixed[center_indices].mean()
        jacobian = np.vstack([gradient[center_indices] * basis for gradient in np.gradient(fixed)])
        pseudoinverse = np.linalg.pinv(jacobian @ jacobian.T) @ jacobian
        for _ in range(_ALIGNMENT_ITERATIONS):
            aligned = normalize_rows(map_coordinates(moving, warp @ basis, order=1, mode="nearest"))
            warp += (pseudoinverse @ (target - aligned * np.linalg.norm(target))).reshape(2, 3)
    return float(normalize_rows(target) @ aligned)


def _apply_band_pass(image: np.ndarray, sigmas: tuple[float, float]) -> np.ndarray:
    narrow, wide = (gaussian_filter(image, sigma, output=np.float32) for sigma in sigmas)
    return narrow - wide
