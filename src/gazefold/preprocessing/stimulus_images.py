"""The pictures and videos that `[stimuli] pictures` matches, and their position on the screen."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from gazefold.config.aois import Point
from gazefold.config.patterns import get_name_variants, matches_pattern
from gazefold.config.stimuli import Placement
from gazefold.config.study import Study
from gazefold.io.file_patterns import find_files
from gazefold.io.images import open_image, read_photograph
from gazefold.io.videos import VIDEO_SUFFIXES, is_video, read_video_frame, read_video_info
from gazefold.preprocessing.aoi_geometry import compute_stimulus_box

STIMULUS_SUFFIXES = {".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp", *VIDEO_SUFFIXES}
_MAX_IMAGE_PX = 800


@dataclass(frozen=True)
class StimulusImage:
    """A downscaled picture or video frame. `box` is its left, top, width and height on the screen, in px."""

    pixels: np.ndarray = field(repr=False)
    box: tuple[float, ...]
    is_placement_inferred: bool


class StimulusImageIndex:
    """The paths of a study's stimulus pictures and videos, by stimulus name."""

    def __init__(self, study: Study) -> None:
        files = find_files(study, study.stimuli.pictures) if study.stimuli.pictures else []
        # A picture overrides a video with the same stem.
        files.sort(key=lambda file: not is_video(file.path))
        self._paths = {
            name: file.path
            for file in files
            if file.path.suffix.lower() in STIMULUS_SUFFIXES
            for name in get_name_variants(file.captured.get("stimulus", file.path.name))
        }

    def find_image(self, *names: str | None) -> Path | None:
        """Return the image of the first of `names` that has one, preferring the longest name variant."""
        variants = (
            variant
            for name in filter(None, names)
            for variant in sorted(get_name_variants(name), key=len, reverse=True)
        )
        return next((self._paths[variant] for variant in variants if variant in self._paths), None)

    def find_matching_images(self, pattern: str) -> set[Path]:
        """Return the image that is named `pattern`, or else all images that match it."""
        if path := self.find_image(pattern):
            return {path}
        return {path for name, path in self._paths.items() if matches_pattern(pattern, name)}


def read_image_size(path: Path) -> Point:
    """Read the width and height of a picture or a video, in px."""
    if is_video(path):
        return read_video_info(path).size
    with open_image(path) as image:
        return image.size


def locate_stimulus(
    size: Point, placement: Placement | None, screen_size: Point | None
) -> tuple[tuple[float, ...], bool]:
    """Return the box in which to draw a stimulus of `size` px, and whether its placement was inferred."""
    is_inferred = False
    if screen_size is None and not isinstance(placement, tuple):
        placement, is_inferred = (0, 0, *size), True
    elif placement is None and screen_size and size != screen_size:
        placement = "centred" if size[0] <= screen_size[0] and size[1] <= screen_size[1] else "fit"
        is_inferred = True
    return compute_stimulus_box(placement, size, screen_size), is_inferred


def load_stimulus_image(
    path: Path, placement: Placement | None, screen_size: Point | None, time_ms: float = 0
) -> StimulusImage:
    """Load a picture, or the frame of a video at `time_ms` from the trial's onset, for a plot."""
    image = read_video_frame(path, time_ms) if is_video(path) else read_photograph(path)[0]
    image.thumbnail((_MAX_IMAGE_PX, _MAX_IMAGE_PX))
    return StimulusImage(np.asarray(image), *locate_stimulus(read_image_size(path), placement, screen_size))
