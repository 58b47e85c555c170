"""Face detection with scikit-image's LBP cascade: a coarse search, then voting on each candidate."""

from functools import cache

import numpy as np
from PIL import Image, ImageOps
from skimage.data import lbp_frontal_face_cascade_filename
from skimage.feature import Cascade

from gazefold.preprocessing.faces.bounding_box import RotatedBox, crop_with_padding

_WINDOW_PX = 24
# The minimum face size, relative to the image's shorter side, is _WINDOW_PX / _SEARCH_PX.
_SEARCH_PX = 288
_MAX_SEARCH_PX = 1200
_SEARCH_TILTS = (0, -22, 22)
_VOTE_TILTS = (-36, -24, -12, 0, 12, 24, 36)
_VOTE_PX = 56
_VOTE_CONTEXT = 1.75
_MAX_CANDIDATES = 40
# Small windows are more numerous and yield more false positives, so they need more votes.
_MIN_VOTES_SMALL_FACE, _MIN_VOTES_LARGE_FACE = 42, 24
_LARGE_SHARE = 0.4
# Candidates with fewer votes at the two nearest tilts are rejected early.
_MIN_EARLY_VOTES = 4
# Gray levels. The cascade is contrast-invariant and gives false positives on sensor noise.
_MIN_INTENSITY_SD = 6


def detect_faces(image: Image.Image) -> list[RotatedBox]:
    """Return a box from the eyebrows to the chin for each face. `tilt_deg` is approximate."""
    grayscale = image.convert("L")
    detections: list[tuple[int, RotatedBox]] = []
    for candidate in _find_candidates(grayscale)[:_MAX_CANDIDATES]:
        if any(face.contains_center(candidate) and candidate.size < face.size for _, face in detections):
            continue
        votes, box = _count_votes(grayscale, candidate)
        is_large = box.size >= _LARGE_SHARE * min(grayscale.size)
        if votes >= (_MIN_VOTES_LARGE_FACE if is_large else _MIN_VOTES_SMALL_FACE):
            detections.append((votes, box))
    faces: list[RotatedBox] = []
    for _, box in sorted(detections, reverse=True):
        if not any(other.contains_center(box) or box.contains_center(other) for other in faces):
            faces.append(box)
    return faces


def _find_candidates(grayscale: Image.Image) -> list[RotatedBox]:
    """Return the clustered detections of a coarse search, in descending order of hit count."""
    scale = min(1.0, _SEARCH_PX / min(grayscale.size), _MAX_SEARCH_PX / max(grayscale.size))
    # A face can fill the whole image.
    margin = round(0.12 * min(grayscale.size))
    search_image = crop_with_padding(
        grayscale, [-margin, -margin, grayscale.width + margin, grayscale.height + margin], scale
    )
    groups: list[list[RotatedBox]] = []
    for tilt in _SEARCH_TILTS:
        rotated = search_image.rotate(tilt, Image.Resampling.BILINEAR, expand=True)
        origin = RotatedBox(grayscale.width / 2, grayscale.height / 2, 1 / scale, tilt)
        for x, y, size in _detect_windows(rotated, 1.15, 1.7, min(search_image.size)):
            hit = origin.translate(x, y).scale(size)
            group = next((group for group in groups if _is_same_detection(group[0], hit)), None)
            if group is None:
                groups.append([hit])
            else:
                group.append(hit)
    return [RotatedBox(*np.mean(group, axis=0)) for group in sorted(groups, key=len, reverse=True)]


def _is_same_detection(first: RotatedBox, second: RotatedBox) -> bool:
    return first.scale(0.6).contains_center(second) and 2 / 3 < first.size / second.size < 3 / 2


def _count_votes(grayscale: Image.Image, candidate: RotatedBox) -> tuple[int, RotatedBox]:
    """Return the hit count and mean box of a dense search over tilts and both mirror images."""
    context_box = candidate._replace(tilt_deg=0).scale(_VOTE_CONTEXT * 1.5)
    context_image = context_box.crop_image(grayscale, _VOTE_PX * 3 // 2)
    face_image = ImageOps.crop(
        context_image, round(context_image.width * (1 - candidate.size / context_box.size) / 2)
    )
    if np.asarray(face_image).std() < _MIN_INTENSITY_SD:
        return 0, candidate
    hits: list[RotatedBox] = []
    for tilt_index, tilt in enumerate(sorted(_VOTE_TILTS, key=lambda tilt: abs(tilt - candidate.tilt_deg))):
        if tilt_index == 2 and len(hits) < _MIN_EARLY_VOTES:
            break
        patch = ImageOps.crop(context_image.rotate(tilt, Image.Resampling.BILINEAR), _VOTE_PX // 4)
        origin = RotatedBox(context_box.x, context_box.y, context_box.size / context_image.width, tilt)
        for direction, view in ((1, patch), (-1, ImageOps.mirror(patch))):
            windows = (
                origin.translate(direction * x, y).scale(size)
                for x, y, size in _detect_windows(view, 1.1, 1, 46)
            )
            hits += filter(candidate.scale(0.6).contains_center, windows)
    return len(hits), RotatedBox(*np.mean(hits, axis=0).tolist()) if hits else candidate


def _detect_windows(
    grayscale: Image.Image, scale_factor: float, step_ratio: float, max_size_px: int
) -> list[tuple[float, float, float]]:
    """Return the x and y offsets from the image center and the size of each unmerged detection."""
    windows = _load_cascade().detect_multi_scale(
        np.asarray(grayscale),
        scale_factor=scale_factor,
        step_ratio=step_ratio,
        min_size=(_WINDOW_PX, _WINDOW_PX),
        max_size=(max(max_size_px, _WINDOW_PX),) * 2,
        min_neighbor_number=1,
        intersection_score_threshold=2,
    )
    # The cascade's threads return windows in a nondeterministic order.
    return sorted(
        (
            w["c"] + (w["width"] - grayscale.width) / 2,
            w["r"] + (w["height"] - grayscale.height) / 2,
            w["width"],
        )
        for w in windows
    )


@cache
def _load_cascade() -> Cascade:
    return Cascade(lbp_frontal_face_cascade_filename())
