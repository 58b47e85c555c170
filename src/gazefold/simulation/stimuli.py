"""Pictures and a video that match the simulated gaze."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw
lazy import av

from gazefold.simulation.cohort import AOIS
from gazefold.simulation.writers.common import HEIGHT, WIDTH

_BACKGROUND_COLOR = "#e9e4da"
_SHIRT_COLORS = ("#3f7cac", "#b0553c", "#4f8a5b", "#7d5ba6")
_SKIN_COLORS = ("#e8bd98", "#a8714a", "#f1d0b4", "#7a4e32")


def draw_face_stimulus(index: int) -> Image.Image:
    """Draw a person and a toy in the simulated AOIs. `index` selects the colors."""
    image = Image.new("RGB", (WIDTH, HEIGHT), _BACKGROUND_COLOR)
    draw, color_index = ImageDraw.Draw(image), index % len(_SKIN_COLORS)
    draw.rounded_rectangle(AOIS["body"], 110, _SHIRT_COLORS[color_index], corners=(True, True, False, False))
    draw.ellipse((425, 90, 855, 480), "#3b2a20")
    draw.ellipse((445, 150, 835, 660), _SKIN_COLORS[color_index])
    for center_x in (565, 715):
        draw.ellipse((center_x - 45, 292, center_x + 45, 348), "white")
        draw.circle((center_x, 320), 22, "#2b2118")
    draw.chord((560, 460, 720, 570), 0, 180, "#8e3434")
    left, top, right, bottom = AOIS["object"]
    for sector, color in enumerate(("#d9482b", "#f2c14e", "#2e86ab") * 2):
        draw.pieslice((left + 20, top + 20, right - 20, bottom - 20), 60 * sector, 60 * sector + 60, color)
    return image


def draw_disk_stimulus(center: tuple[float, float], radius_px: float) -> Image.Image:
    image = Image.new("RGB", (WIDTH, HEIGHT), _BACKGROUND_COLOR)
    ImageDraw.Draw(image).circle(center, radius_px, "#f2c14e", "#3b2a20", 5)
    return image


def write_video(
    path: Path, images: Iterable[Image.Image], size: tuple[int, int], rate_hz: int, codec: str = "mpeg4"
) -> None:
    """Encode `images` at `size` in px. The suffix of `path` selects the container format."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate_hz, width=size[0], height=size[1], bit_rate=1_000_000)
        assert isinstance(stream, av.VideoStream)
        for index, image in enumerate(images):
            frame = av.VideoFrame.from_ndarray(np.asarray(image), "rgb24").reformat(*size, "yuv420p")
            frame.pts = index
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
