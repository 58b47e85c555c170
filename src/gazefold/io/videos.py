"""Decoding of stimulus videos. Times are relative to the first frame."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

lazy import av
lazy from PIL import Image

from gazefold.exceptions import InputError

VIDEO_SUFFIXES = frozenset({".avi", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".ogv", ".webm", ".wmv"})
_DEFAULT_FRAME_RATE_HZ = 25
# The formats whose packets lack reliable presentation times, so that a seek may be inexact.
_SEQUENTIAL_FORMATS = ("avi", "mpeg")


@dataclass(frozen=True)
class VideoInfo:
    """`size` is the displayed width and height in px, after rotation and with square pixels."""

    size: tuple[int, int]
    frame_rate_hz: float
    codec: str
    pixel_format: str
    # The timestamp of the first frame in the file.
    start_ms: float


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES


@contextmanager
def open_video(path: Path) -> Iterator[av.container.InputContainer]:
    """Open a local video. FFmpeg receives a file object, so that it cannot take the name for a URL."""
    try:
        with (
            path.open("rb") as file,
            av.open(file, "r", options={"protocol_whitelist": "file"}) as container,
        ):
            if not container.streams.video:
                raise InputError(f"{path} has no video stream.")
            yield container
    except av.FFmpegError as error:
        raise InputError(f"{path} is not a readable video: {error.strerror}.") from None


def read_video_info(path: Path) -> VideoInfo:
    with open_video(path) as container:
        stream = container.streams.video[0]
        frame = _decode_first_frame(container, path)
        return VideoInfo(
            size=get_display_size(frame, stream),
            frame_rate_hz=float(get_frame_rate(stream)),
            codec=stream.cctx.codec.canonical_name,
            pixel_format=frame.format.name,
            start_ms=1000 * (frame.time or 0),
        )


def read_video_frame(path: Path, time_ms: float = 0) -> Image.Image:
    """Return the frame that is displayed at `time_ms`, or the last frame if the video is shorter."""
    with open_video(path) as container:
        stream = container.streams.video[0]
        selected_frame = _decode_first_frame(container, path)
        start_s = selected_frame.time or 0
        if container.format.name not in _SEQUENTIAL_FORMATS:
            container.seek(int((start_s + max(time_ms, 0) / 1000) * av.time_base))
            for frame in container.decode(stream):
                if round(1000 * ((frame.time or 0) - start_s), 3) > time_ms:
                    break
                selected_frame = frame
            return convert_frame(selected_frame, stream)
    with open_video(path) as container:
        for frame_ms, frame in iter_timed_frames(container):
            if frame_ms > time_ms:
                break
            selected_frame = frame
        return convert_frame(selected_frame, container.streams.video[0])


def iter_timed_frames(container: av.container.InputContainer) -> Iterator[tuple[float, av.VideoFrame]]:
    """Yield each frame with its time in ms. A frame without a later timestamp follows after one period."""
    stream = container.streams.video[0]
    period_s = 1 / get_frame_rate(stream)
    start_s, time_s = None, -period_s
    for frame in container.decode(stream):
        # AVI stores only decoding times. An MPEG program stream stamps few frames, and has a constant rate.
        timestamp = {"avi": frame.dts, "mpeg": None}.get(container.format.name, frame.pts)
        if timestamp is None or stream.time_base is None:
            time_s += period_s
        else:
            start_s = timestamp * stream.time_base - (time_s + period_s) if start_s is None else start_s
            stamp_s = timestamp * stream.time_base - start_s
            time_s = stamp_s if stamp_s > time_s else time_s + period_s
        yield round(1000 * float(time_s), 3), frame


def get_frame_rate(stream: av.VideoStream) -> Fraction:
    rate = stream.guessed_rate or stream.average_rate
    return Fraction(rate.numerator, rate.denominator) if rate else Fraction(_DEFAULT_FRAME_RATE_HZ)


def get_display_size(frame: av.VideoFrame, stream: av.VideoStream) -> tuple[int, int]:
    width = round(frame.width * (stream.sample_aspect_ratio or 1))
    return (frame.height, width) if frame.rotation % 180 else (width, frame.height)


def convert_frame(frame: av.VideoFrame, stream: av.VideoStream) -> Image.Image:
    """Convert a frame to an upright RGB image with square pixels."""
    return frame.to_image().rotate(frame.rotation, expand=True).resize(get_display_size(frame, stream))


def _decode_first_frame(container: av.container.InputContainer, path: Path) -> av.VideoFrame:
    if (frame := next(container.decode(video=0), None)) is None:
        raise InputError(f"{path} has no video frame.")
    return frame
