"""A rotated square bounding box, and image cropping."""

import math
from typing import NamedTuple

import numpy as np
from PIL import Image


class RotatedBox(NamedTuple):
    """Center and side length in px from the image's top left. A positive `tilt_deg` is clockwise."""

    x: float
    y: float
    size: float
    tilt_deg: float = 0.0

    def translate(self, right: float, down: float) -> RotatedBox:
        """Translate along the box's own axes, in units of `size`."""
        cos, sin = self._compute_axis(self.size)
        return self._replace(x=self.x + right * cos - down * sin, y=self.y + right * sin + down * cos)

    def scale(self, factor: float) -> RotatedBox:
        return self._replace(size=self.size * factor)

    def contains_center(self, other: RotatedBox) -> bool:
        """Return whether the center of `other` lies in this box's inscribed circle."""
        return math.dist(self[:2], other[:2]) < self.size / 2

    def crop_image(self, image: Image.Image, side: int) -> Image.Image:
        """Return the box's content, upright and `side` px square, with edge padding outside the image."""
        radius = self.size * 0.75 + 2
        box = [round(center + sign * radius) for sign in (-1, 1) for center in (self.x, self.y)]
        region = crop_with_padding(image, box, min(1.0, 1.5 * side / self.size))
        scale = region.width / (box[2] - box[0]), region.height / (box[3] - box[1])
        cos, sin = self._compute_axis(self.size / side)
        corner = self.translate(-0.5, -0.5)
        to_region = np.array([[cos, -sin, corner.x - box[0]], [sin, cos, corner.y - box[1]]]).T * scale
        return region.transform(
            (side, side), Image.Transform.AFFINE, to_region.T.ravel().tolist(), Image.Resampling.BICUBIC
        )

    def _compute_axis(self, length: float) -> tuple[float, float]:
        angle = math.radians(self.tilt_deg)
        return length * math.cos(angle), length * math.sin(angle)


def crop_with_padding(image: Image.Image, box: list[int], scale: float) -> Image.Image:
    """Crop `box` with edge padding outside the image, and resize by `scale`."""
    start, end = np.array(box[:2]), np.array(box[2:])
    low = np.clip(start, 0, np.array(image.size) - 1)
    high = np.clip(end, low + 1, image.size)
    before, after = (np.round(np.maximum(gap, 0) * scale).astype(int) for gap in (low - start, end - high))
    size = np.maximum(np.round((high - low) * scale), 1).astype(int)
    inside = np.asarray(image.resize(size.tolist(), Image.Resampling.BILINEAR, (*low, *high)))
    padding = [(before[1], after[1]), (before[0], after[0]), (0, 0)][: inside.ndim]
    return Image.fromarray(np.pad(inside, padding, mode="edge"))
