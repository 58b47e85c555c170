"""Image statistics of photographs with the face masked: the inputs of `confound:background`."""

import numpy as np
import polars as pl
from PIL import Image
from scipy.ndimage import laplace

from gazefold._utils.cache import Arrays
from gazefold.core.cohort import Recordings
from gazefold.preprocessing.faces.bounding_box import RotatedBox
from gazefold.preprocessing.faces.crops import load_face_crop

_LUMA_WEIGHTS = np.array([0.299, 0.587, 0.114])
# Horizontal and vertical radii of the elliptical face mask, relative to the bounding box size.
_MASK_RADII = (0.48, 0.62)


def measure_backgrounds(recordings: Recordings) -> pl.DataFrame | None:
    """Return each participant's mean statistics over photographs, or None without photographs."""
    if (faces := recordings.faces) is None or faces.is_empty():
        return None
    measures = pl.DataFrame(
        [_measure_background(load_face_crop(row)) for row in faces.iter_rows(named=True)]
    ).fill_nan(None)
    return measures.group_by(faces["participant"]).mean()


def _measure_background(face_crop: Arrays) -> dict[str, float]:
    scene, face = face_crop["scene"].astype(float), RotatedBox(*face_crop["frame"])
    luma = scene @ _LUMA_WEIGHTS
    height, width = luma.shape
    y_offset, x_offset = np.indices(luma.shape) + 0.5 - np.reshape([face.y, face.x], (2, 1, 1))
    face_coordinates = (x_offset + 1j * y_offset) * np.exp(-1j * np.radians(face.tilt_deg)) / face.size
    distance = np.hypot(face_coordinates.real / _MASK_RADII[0], face_coordinates.imag / _MASK_RADII[1])
    is_background = distance > 1

    def average_background(values: np.ndarray, region: np.ndarray | bool = True) -> float:
        selected_values = values[is_background & region]
        return float(selected_values.mean()) if len(selected_values) else np.nan

    # Sharpness uses the crop, because downsampling the scene masks blur, and is normalized by contrast.
    crop = np.asarray(Image.fromarray(face_crop["crop"]).convert("L"), dtype=float)
    return {
        "brightness": luma.mean(),
        "background_brightness": average_background(luma),
        "background_beside_face": average_background(luma, (distance < 1.4) & (y_offset < 0)),
        "background_above": average_background(luma, y_offset < 0),
        "background_below": average_background(luma, y_offset >= 0),
        "background_left_less_right": average_background(luma, x_offset < 0)
        - average_background(luma, x_offset >= 0),
        "background_contrast": average_background(np.abs(luma - average_background(luma))),
        "background_clutter": np.log1p(average_background(np.abs(laplace(luma)))),
        "background_red_less_green": average_background(scene[..., 0] - scene[..., 1]),
        "background_blue_less_green": average_background(scene[..., 2] - scene[..., 1]),
        "log_pixels": np.log(float(face_crop["pixels"])),
        "aspect": width / height,
        "face_share": face.size / np.sqrt(width * height),
        "sharpness": np.log((laplace(crop).std() + 0.01) / (crop.std() + 1)),
    }
