"""When one participant's gaze diverged, as inline SVG, which renders much faster than a figure."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from gazefold.features.gaze_track import STEP_MS
from gazefold.methods.reporting import ExplanationContext
from gazefold.report.section import Section

# Timelines average the moments of a video over spans of this duration, or a multiple of it.
SPAN_MS = 1000
_MAX_VIDEO_COUNT, _MAX_BAR_COUNT, _LISTED_COUNT, _TICK_COUNT = 4, 120, 5, 8
_TICK_STEPS_S = np.array([1, 2, 5, 10, 20, 30, 60, 120, 300, 600, 1800, 3600])


@dataclass(frozen=True)
class TimelinePanel:
    """A bar chart. A bar is `(left, width, log_odds, description)` and a tick `(position, text)`.

    Positions and widths are shares of the panel's width.
    """

    title: str
    bars: list[tuple[float, float, float, str]]
    ticks: list[tuple[float, str]]


def build_timeline_section(context: ExplanationContext) -> Section | None:
    """Draw the `moments` table of one participant. Return None if it is absent or empty."""
    moments = context.explanations.get("moments")
    if moments is None or moments.is_empty():
        return None
    videos = moments.filter("is_video").partition_by("stimulus", maintain_order=True)
    videos.sort(key=lambda video: -video["log_odds"].abs().sum())
    panels = list(map(_build_video_panel, videos[:_MAX_VIDEO_COUNT]))
    if (pictures := moments.filter(is_video=False)).height:
        panels.append(_build_picture_panel(pictures))
    bars = sorted((bar for panel in panels for bar in panel.bars), key=lambda bar: -bar[2])
    template_context = {
        "panels": panels,
        "limit": max(abs(bars[0][2]), abs(bars[-1][2]), 1e-9),
        "divergent_moments": [text for *_, log_odds, text in bars[:_LISTED_COUNT] if log_odds > 0],
        "class_names": context.class_names,
    }
    return Section(__package__, "timeline.html", template_context)


def format_moment(stimulus: str, is_video: bool, start_ms: float, end_ms: float) -> str:
    """Describe a span of a video, or the early or late viewing of a picture."""
    if is_video:
        return f"{stimulus or 'The recording'}, {start_ms / 1000:g} to {end_ms / 1000:g} s"
    return f"{stimulus or 'All trials'}, {'after the first second' if start_ms else 'first second'}"


def _build_video_panel(moments: pl.DataFrame) -> TimelinePanel:
    stimulus, duration_ms = moments["stimulus"][0], moments["start_ms"][-1] + STEP_MS
    bar_ms = int(np.ceil(duration_ms / _MAX_BAR_COUNT / SPAN_MS)) * SPAN_MS
    duration_ms = int(np.ceil(duration_ms / bar_ms)) * bar_ms
    spans = moments.group_by(pl.col("start_ms") // bar_ms * bar_ms, maintain_order=True).agg(
        pl.mean("log_odds")
    )
    bars = [
        (
            start / duration_ms,
            bar_ms / duration_ms,
            value,
            format_moment(stimulus, True, start, start + bar_ms),
        )
        for start, value in spans.rows()
    ]
    step_s = _TICK_STEPS_S[np.searchsorted(_TICK_STEPS_S[:-1], duration_ms / 1000 / _TICK_COUNT)]
    ticks = [(1000 * time / duration_ms, f"{time} s") for time in range(0, duration_ms // 1000, step_s)]
    return TimelinePanel(stimulus or "The recording", bars, ticks)


def _build_picture_panel(moments: pl.DataFrame) -> TimelinePanel:
    rows = moments.select("stimulus", "start_ms", "log_odds").rows()
    bars = [
        (index / len(rows), 1 / len(rows), value, format_moment(stimulus, False, start, start))
        for index, (stimulus, start, value) in enumerate(rows)
    ]
    return TimelinePanel("Pictures by name: the first second of each, then the remainder", bars, [])
