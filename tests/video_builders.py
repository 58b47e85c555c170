"""Videos in which the brightness of each frame encodes its index."""

import numpy as np
from PIL import Image

from gazefold.simulation.stimuli import write_video

FRAME_COUNT, FRAME_MS, BRIGHTNESS_STEP = 30, 40, 8


def write_counting_video(path, codec, size=(160, 120)):
    images = (Image.new("RGB", size, (BRIGHTNESS_STEP * index,) * 3) for index in range(FRAME_COUNT))
    write_video(path, images, size, 1000 // FRAME_MS, codec)
    return path


def decode_frame_index(pixels):
    return round(np.asarray(pixels).mean() / BRIGHTNESS_STEP)
