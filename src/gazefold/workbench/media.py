"""Stimulus files in formats that every browser displays."""

import threading
from fractions import Fraction
from io import BytesIO
from pathlib import Path
from typing import TypedDict

lazy import av

from gazefold._utils.cache import compute_cache_key, get_cache
from gazefold.config.study import Study
from gazefold.core.schemas import STIMULUS_RELATIVE_PLACEMENT
from gazefold.io.images import read_photograph
from gazefold.io.videos import (
    convert_frame,
    get_frame_rate,
    is_video,
    iter_timed_frames,
    open_video,
    read_video_info,
)
from gazefold.preprocessing.placement import parse_placement
from gazefold.preprocessing.stimulus_images import StimulusImageIndex, locate_stimulus, read_image_size
from gazefold.workbench.study_data import Display

_MAX_VIDEO_SIDE_PX = 1280
_TIME_BASE = Fraction(1, 90_000)
# Frequent keyframes make scrubbing fast.
_ENCODER_OPTIONS = {"preset": "ultrafast", "crf": "24", "g": "12"}
_AUDIO_RATE_HZ = 48_000
_CONVERTED_NAME = "video.mp4"

# A browser requests several ranges of a video at once, which must not each convert it.
_conversion_lock = threading.Lock()
_converted_paths: dict[str, Path] = {}


class MediaDescription(TypedDict):
    name: str
    box: tuple[float, ...]
    is_placement_inferred: bool
    # None for a picture.
    frame_ms: float | None


def find_media(study: Study, display: Display) -> Path | None:
    if display.trials["position_unit"][0] != "px":
        return None
    return StimulusImageIndex(study).find_image(*display.stimulus_names)


def describe_media(path: Path, study: Study, display: Display) -> MediaDescription:
    size, placement = read_image_size(path), study.stimuli.placement
    if display.placement == STIMULUS_RELATIVE_PLACEMENT:
        placement = (0, 0, *size)
    elif display.placement:
        placement = parse_placement(display.placement)
    box, is_inferred = locate_stimulus(size, placement, display.screen_size)
    frame_ms = 1000 / read_video_info(path).frame_rate_hz if is_video(path) else None
    return {"name": path.name, "box": box, "is_placement_inferred": is_inferred, "frame_ms": frame_ms}


def encode_picture(path: Path) -> bytes:
    read_photograph(path)[0].save(buffer := BytesIO(), "JPEG", quality=92)
    return buffer.getvalue()


def get_playable_video(path: Path) -> Path:
    """Return `path` if it is 8-bit H.264 in MP4 that starts at time 0, and otherwise a cached conversion."""
    info = read_video_info(path)
    if (path.suffix.lower(), info.codec, info.pixel_format, info.start_ms) == (".mp4", "h264", "yuv420p", 0):
        return path
    status = path.stat()
    key = compute_cache_key(str(path.resolve()), status.st_size, status.st_mtime_ns)
    with _conversion_lock:
        if key not in _converted_paths or not _converted_paths[key].exists():
            entry = get_cache().get_or_create(
                "videos", key, lambda directory: convert_video(path, directory / _CONVERTED_NAME)
            )
            _converted_paths[key] = entry / _CONVERTED_NAME
        return _converted_paths[key]


def convert_video(source: Path, target: Path) -> None:
    """Write H.264 and AAC in MP4. Each frame keeps its time relative to the first frame."""
    info = read_video_info(source)
    scale = min(1, _MAX_VIDEO_SIDE_PX / max(info.size))
    width, height = (max(2, 2 * round(side * scale / 2)) for side in info.size)
    with (
        open_video(source) as container,
        av.open(str(target), "w", options={"movflags": "faststart"}) as output,
    ):
        source_stream = container.streams.video[0]
        source_stream.cctx.thread_type = "AUTO"
        video = output.add_stream(
            "libx264",
            get_frame_rate(source_stream),
            _ENCODER_OPTIONS,
            width=width,
            height=height,
            time_base=_TIME_BASE,
        )
        audio = output.add_stream("aac", _AUDIO_RATE_HZ) if container.streams.audio else None
        for time_ms, frame in iter_timed_frames(container):
            if frame.rotation:
                frame = av.VideoFrame.from_image(convert_frame(frame, source_stream))
            frame = frame.reformat(width, height, "yuv420p")
            frame.pts, frame.time_base = round(time_ms / 1000 / _TIME_BASE), _TIME_BASE
            frame.pict_type = av.video.frame.PictureType.NONE
            output.mux(video.encode(frame))
        output.mux(video.encode())
        if audio is not None:
            output.mux(_encode_audio(source, audio, info.start_ms))


def _encode_audio(source: Path, stream: av.AudioStream, video_start_ms: float) -> list[av.Packet]:
    packets = []
    with open_video(source) as container:
        for frame in container.decode(audio=0):
            if frame.time is None or 1000 * frame.time >= video_start_ms:
                frame.pts = None
                packets += stream.encode(frame)
    return packets + stream.encode()
