"""Face alignment by maximizing left-right symmetry."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image
from scipy.ndimage import gaussian_filter

from gazefold.preprocessing.faces.bounding_box import RotatedBox

_FACE_PX = 48
_ANGLES_DEG = np.arange(-15, 15.1, 1.5)
_MAX_SHIFT_PX = 5
# The compared region excludes hair and background.
_HALF_WIDTH_PX, _HALF_HEIGHT_PX = 18, 20


def align_face(image: Image.Image, face: RotatedBox) -> RotatedBox:
    """Rotate and translate `face` onto the axis of maximal mirror symmetry."""
    patch = np.asarray(face.scale(1.5).crop_image(image, _FACE_PX * 3 // 2).convert("L"), dtype=np.float32)
    band_passed = Image.fromarray(gaussian_filter(patch, 1) - gaussian_filter(patch, 4))
    rotated = np.array([band_passed.rotate(angle, Image.Resampling.BILINEAR) for angle in _ANGLES_DEG])
    center, radius = len(patch) // 2, _HALF_WIDTH_PX + _MAX_SHIFT_PX
    band = rotated[:, center - _HALF_HEIGHT_PX : center + _HALF_HEIGHT_PX, center - radius : center + radius]
    windows = sliding_window_view(band, 2 * _HALF_WIDTH_PX, axis=2)
    symmetry = (windows * windows[..., ::-1]).sum(axis=(1, 3)) / ((windows**2).sum(axis=(1, 3)) + 1e-6)
    angle, shift = np.unravel_index(symmetry.argmax(), symmetry.shape)
    upright = face._replace(tilt_deg=face.tilt_deg + float(_ANGLES_DEG[angle]))
    return upright.translate((int(shift) - _MAX_SHIFT_PX) / _FACE_PX, 0)
