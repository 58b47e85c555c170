"""Face crops of photographs. They are stored only in the cache."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from gazefold._utils import cache
from gazefold.exceptions import require_extra
from gazefold.io.images import read_photograph
from gazefold.preprocessing.faces.bounding_box import RotatedBox
lazy from gazefold.preprocessing.faces.alignment import align_face
lazy from gazefold.preprocessing.faces.detection import detect_faces

# The largest input of the paper's networks, Xception's.
CROP_PX = 299
# Crop size relative to the face box.
CROP_MARGIN = 1.15
_SCENE_PX = 192
# An image declared as cropped is still searched if it reaches this size or aspect ratio.
_CAMERA_PX, _CAMERA_ASPECT = 400, 1.3
# A face below this share of the longer side implies that the image is not cropped.
_UNCROPPED_SHARE = 0.45


def load_face_crop(row: Mapping[str, Any]) -> cache.Arrays:
    """Return the cached arrays for a row of the `faces` table, computing them if necessary.

    Returns
    -------
    Mapping of str to numpy.ndarray
        `faces`: the number of detected faces. `as_given`: whether the whole image is the crop. `pixels`:
        the file's pixel count. Only if `faces` is 1, also `crop`: the aligned RGB face, `CROP_PX` square;
        `scene`: an RGB thumbnail of the image; `frame`: the face's `RotatedBox` in `scene`.
    """
    write_entry = partial(_write_entry, row["file"], row["cropped"])
    return cache.StoredArrays(
        cache.get_cache().get_or_create("faces", compute_face_crop_key(row), write_entry)
    )


def compute_face_crop_key(row: Mapping[str, Any]) -> str:
    """Return the cache key. Results refer to a crop by it, and so contain no pixels or paths."""
    return cache.compute_cache_key(cache.compute_code_version(), row["checksum"], row["cropped"])


def read_cached_face_crop(key: str) -> cache.Arrays:
    return cache.StoredArrays(cache.get_cache().directory / "faces" / key)


def _write_entry(file: str, cropped: bool, directory: Path) -> None:
    image, pixel_count = read_photograph(file)
    faces = _detect_faces_if_uncropped(image, cropped)
    arrays = {"faces": np.array(1 if faces is None else len(faces)), "as_given": np.array(faces is None)}
    if faces is None:
        face = RotatedBox(image.width / 2, image.height / 2, sum(image.size) / 2 / CROP_MARGIN)
        arrays |= _build_arrays(image, face, image.resize((CROP_PX, CROP_PX), Image.Resampling.BICUBIC))
    elif len(faces) == 1:
        face = align_face(image, faces[0])
        arrays |= _build_arrays(image, face, face.scale(CROP_MARGIN).crop_image(image, CROP_PX))
    cache.write_arrays(directory, arrays | {"pixels": np.array(pixel_count)})


def _detect_faces_if_uncropped(image: Image.Image, cropped: bool) -> list[RotatedBox] | None:
    """Return the faces, or None if `image` is a crop. Full camera frames override `cropped`."""
    short_side, long_side = sorted(image.size)
    if cropped and long_side < min(_CAMERA_PX, _CAMERA_ASPECT * short_side):
        return None
    require_extra("networks", "skimage")
    faces = detect_faces(image)
    is_landscape = image.width >= _CAMERA_ASPECT * image.height
    is_scene = max(face.size for face in faces) < _UNCROPPED_SHARE * long_side if faces else is_landscape
    return faces if is_scene or not cropped else None


def _build_arrays(image: Image.Image, face: RotatedBox, crop: Image.Image) -> dict[str, np.ndarray]:
    scene = ImageOps.contain(image, (_SCENE_PX, _SCENE_PX), Image.Resampling.BILINEAR)
    scale = max(scene.size) / max(image.size)
    box = np.array(face) * (scale, scale, scale, 1)
    return {"crop": np.asarray(crop), "scene": np.asarray(scene), "frame": box}
