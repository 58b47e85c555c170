"""Reading or rendering of a participant's scanpath images, and validation of their source."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import polars as pl
from PIL import Image

from gazefold.core.cohort import TRIAL_KEY, Recordings
from gazefold.exceptions import InputError, format_quoted_list
from gazefold.features.scanpath_images import (
    MAX_POINTS,
    SOURCE_FIELD,
    UNKNOWN_SCREEN_SUFFIX,
    render_scanpaths,
)
from gazefold.io.images import open_image, read_scanpath_image
from gazefold.methods.base import Unscorable
from gazefold.methods.fitting import Prepared

FILE_SOURCE = "files"
# Samples are rendered at 60 Hz.
_POINTS_PER_MS = 0.06
_TABLE_BY_SOURCE = {FILE_SOURCE: "images", "samples": "samples", "fixations": "fixations"}
_RENDERED_SOURCES = {
    table + suffix for table in ("samples", "fixations") for suffix in ("", UNKNOWN_SCREEN_SUFFIX)
}


class ImageSourceMismatchError(InputError, Unscorable):
    """The images have a different source from the model's training images."""


def select_image_source(recordings: Recordings, requested_source: str) -> str | None:
    """Return the first available source that `requested_source`, the `images` setting, allows."""
    available = (source for source, table in _TABLE_BY_SOURCE.items() if table in recordings.get_tables())
    return next((source for source in available if requested_source in ("auto", source)), None)


def estimate_image_count(recordings: Recordings, requested_source: str) -> int:
    """Count the images without reading or rendering them. For gaze, it is an upper bound."""
    if (source := select_image_source(recordings, requested_source)) is None:
        return 0
    table = recordings.get_tables()[_TABLE_BY_SOURCE[source]]
    if source == FILE_SOURCE:
        return table.height
    point_count = (
        pl.len() if source == "fixations" else (pl.max("time_ms") - pl.min("time_ms")) * _POINTS_PER_MS
    )
    return int(table.group_by(TRIAL_KEY).agg(images=point_count // MAX_POINTS + 1)["images"].sum())


def _iter_images(recordings: Recordings, source: str) -> Iterator[tuple[Image.Image, str | None, str]]:
    """Yield `(image, stimulus, source)`. Files written by `convert` record their source in PNG metadata."""
    if source != FILE_SOURCE:
        for scanpath in render_scanpaths(recordings, source):
            yield scanpath.image, scanpath.stimulus, scanpath.source
        return
    for path, stimulus in recordings.get_tables()["images"].select("file", "stimulus").rows():
        with open_image(path) as image:
            recorded_source = image.info.get(SOURCE_FIELD)
        image_source = recorded_source if recorded_source in _RENDERED_SOURCES else FILE_SOURCE
        yield Image.fromarray(read_scanpath_image(path)), stimulus, image_source


def resize_image(image: Image.Image, size_px: int) -> np.ndarray:
    return np.asarray(image.resize((size_px, size_px), Image.Resampling.BILINEAR))


def load_image_arrays(recordings: Recordings, requested_source: str, size_px: int) -> dict[str, np.ndarray]:
    """Load `pixels` (images × `size_px` × `size_px` × 3), their `stimulus`, and the unique `source`s."""
    if (source := select_image_source(recordings, requested_source)) is None:
        raise Unscorable(
            "no scanpath images or gaze"
            if requested_source == "auto"
            else f"no {_TABLE_BY_SOURCE[requested_source]}"
        )
    rows = [
        (resize_image(image, size_px), stimulus or "", image_source)
        for image, stimulus, image_source in _iter_images(recordings, source)
    ]
    if not rows:
        raise Unscorable("no unbroken movement to draw")
    pixels, stimuli, sources = zip(*rows, strict=True)
    return {"pixels": np.stack(pixels), "stimulus": np.array(stimuli), "source": np.unique(sources)}


def require_single_source(prepared: Prepared) -> str:
    """Return the source of all images. Mixed sources are rejected, because a network would classify them."""
    participants_by_source = defaultdict(list)
    for participant_id, arrays in prepared.items():
        for source in arrays["source"].tolist():
            participants_by_source[source].append(participant_id)
    if len(participants_by_source) > 1:
        details = "; ".join(
            f"{source} for {format_quoted_list(ids, 3, 'and')}"
            for source, ids in participants_by_source.items()
        )
        raise InputError(
            f"Scanpath images from different sources must not be mixed: {details}. Set "
            'images = "files", "samples" or "fixations" under [methods], and set the size of every screen.'
        )
    return next(iter(participants_by_source))
