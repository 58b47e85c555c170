"""Duplicate scanpath images, including resized and re-encoded copies."""

from collections.abc import Iterator
from functools import cache

import numpy as np

from gazefold.analyses.audit.duplicates.correlation import find_nearest_pairs, normalize_rows
from gazefold.analyses.audit.duplicates.match import DuplicateMatch
from gazefold.core.cohort import Recordings
from gazefold.io.images import read_scanpath_image
lazy from gazefold.analyses.audit.image_summaries import downsample_image, summarize_images

# An image with fewer foreground pixels is blank or a single dot, which two participants can both produce.
_MIN_INK_FRACTION = 0.0005
_MIN_CANDIDATE_CORRELATION = 0.95
_VERIFICATION_SIZE = (160, 120)
# Per cell, relative to the image's intensity range. A displaced line exceeds it.
_MAX_RELATIVE_DIFFERENCE = 0.3
_MIN_DUPLICATE_CORRELATION = 0.97


def find_duplicate_images(recordings: Recordings) -> Iterator[DuplicateMatch]:
    """Find candidates by thumbnail correlation, and verify them at a higher resolution."""
    if (all_images := recordings.images) is None or all_images.is_empty():
        return
    summaries = summarize_images(all_images)
    has_ink = summaries["ink"] >= _MIN_INK_FRACTION
    images, thumbnails = all_images.filter(has_ink), normalize_rows(summaries["thumbnails"][has_ink])
    nearest_pairs = find_nearest_pairs(thumbnails, thumbnails, images["participant"].rle_id().to_numpy())
    candidates = {
        (first, second)
        for first, second, correlation in nearest_pairs
        if correlation >= _MIN_CANDIDATE_CORRELATION
    }

    @cache
    def load_pixels(index: int) -> np.ndarray:
        image = read_scanpath_image(images["file"][index])
        return downsample_image(image, _VERIFICATION_SIZE).astype(np.float16)

    for first, second in sorted(candidates):
        if _is_duplicate(load_pixels(first).astype(float), load_pixels(second).astype(float)):
            yield DuplicateMatch.from_file_rows(images, [first, second])


def _is_duplicate(first: np.ndarray, second: np.ndarray) -> bool:
    correlation = normalize_rows(first.ravel()) @ normalize_rows(second.ravel())
    tolerance = _MAX_RELATIVE_DIFFERENCE * np.ptp(first)
    return bool(correlation >= _MIN_DUPLICATE_CORRELATION and np.abs(first - second).max() <= tolerance)
