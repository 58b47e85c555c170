"""Loading of scanpath images and photographs."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BytesIO
from pathlib import Path

import numpy as np
lazy from PIL import ExifTags, Image, ImageCms, ImageOps

from gazefold.exceptions import InputError

MAX_PIXELS = 80_000_000
# A JPEG is decoded at 1/2, 1/4 or 1/8 scale if both sides remain at least this long.
_MIN_DRAFT_SIZE_PX = 1400


@contextmanager
def open_image(path: str | Path) -> Iterator[Image.Image]:
    """Open an image without decoding it, and reject one with more than `MAX_PIXELS` pixels."""
    size_error = InputError(f"{path} has more than the limit of {MAX_PIXELS:,} pixels.")
    try:
        with Image.open(path) as image:
            if image.width * image.height > MAX_PIXELS:
                raise size_error
            yield image
    except Image.DecompressionBombError, Image.DecompressionBombWarning:
        raise size_error from None
    except (OSError, SyntaxError) as error:
        is_heif = Path(path).suffix.lower() in (".heic", ".heif")
        cause = "export it as JPEG or PNG." if is_heif else error
        raise InputError(f"{path} is not a readable image: {cause}") from None


def read_scanpath_image(path: str | Path) -> np.ndarray:
    """Return a uint8 array of shape (height, width, 3), with transparency composited over black."""
    with open_image(path) as image:
        return np.asarray(_convert_to_rgb(image, "black"))


def read_photograph(path: str | Path) -> tuple[Image.Image, int]:
    """Return the EXIF-oriented sRGB image, composited over gray, and the file's original pixel count."""
    with open_image(path) as image:
        pixel_count = image.width * image.height
        image.draft(None, (_MIN_DRAFT_SIZE_PX, _MIN_DRAFT_SIZE_PX))
        rgb_image = _convert_to_rgb(image, "gray")
        if (profile := image.info.get("icc_profile")) and image.mode in ("RGB", "RGBA"):
            with suppress(ImageCms.PyCMSError):  # image viewers also ignore an invalid profile
                ImageCms.profileToProfile(
                    rgb_image, BytesIO(profile), ImageCms.createProfile("sRGB"), inPlace=True
                )
        # Only the orientation tag is kept, because Pillow fails to serialize some cameras' tags.
        rgb_image.info = {}
        rgb_image.getexif()[ExifTags.Base.Orientation] = image.getexif().get(ExifTags.Base.Orientation, 1)
        return ImageOps.exif_transpose(rgb_image), pixel_count


def _convert_to_rgb(image: Image.Image, background: str) -> Image.Image:
    if image.mode.startswith("I"):  # Pillow would clip 16-bit grey at 255
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if not image.has_transparency_data:
        return image.convert("RGB")
    rgba = image.convert("RGBA")
    composite = Image.new("RGB", image.size, background)
    composite.paste(rgba, mask=rgba)
    return composite
