"""One participant's scanpaths as inline SVG, which renders much faster than a Matplotlib figure."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl

from gazefold._utils.frames import convert_to_matrix, mark_changes
from gazefold.core.cohort import TRIAL_KEY, Recordings
from gazefold.report.section import Section

_MAX_PANELS, _MAX_FIXATIONS, _PANEL_WIDTH_PX = 6, 300, 280
_GRAY, _BLUE, _ORANGE = np.array([[150, 158, 166], [0, 114, 178], [213, 94, 0]])


@dataclass(frozen=True)
class ScanpathPanel:
    """One trial in SVG coordinates. Each circle is `(x, y, radius, color)`."""

    title: str
    height: int
    is_colored: bool
    path: str
    circles: list[tuple[float, float, float, str]]


def build_scanpath_section(
    recordings: Recordings, contributions: pl.DataFrame | None = None, legend: str = ""
) -> Section:
    """Draw the trials that contribute most to a participant's score.

    Parameters
    ----------
    recordings : Recordings
        One participant's tables. The section is empty without fixations.
    contributions : polars.DataFrame, optional
        The `log_odds` of each `fixation` (a row index). Positive values are orange, negative ones blue.
    legend : str, default ""
        Sentence that explains the colors.
    """
    context = {"panels": build_scanpath_panels(recordings, contributions), "legend": legend}
    return Section("gazefold.report", "scanpath_panels.html", context)


def build_scanpath_panels(
    recordings: Recordings, contributions: pl.DataFrame | None = None
) -> list[ScanpathPanel]:
    """Build a panel per trial, in descending order of total absolute contribution."""
    if recordings.fixations is None or recordings.trials is None:
        return []
    log_odds = np.zeros(recordings.fixations.height)
    if contributions is not None:
        log_odds[contributions["fixation"]] = contributions["log_odds"]
    fixations = recordings.fixations
    edges = np.flatnonzero(np.append(mark_changes(fixations, TRIAL_KEY), True)).tolist()
    trials = [slice(*span) for span in pairwise(edges)]
    trials.sort(key=lambda rows: (-abs(log_odds[rows]).sum(), rows.start - rows.stop))
    origin, size = _compute_viewport(fixations, recordings.trials)
    color_limit = np.quantile(abs(log_odds[log_odds != 0]), 0.9) if log_odds.any() else 0.0
    return [
        _build_panel(
            fixations[rows].head(_MAX_FIXATIONS), log_odds[rows][:_MAX_FIXATIONS], origin, size, color_limit
        )
        for rows in trials[:_MAX_PANELS]
    ]


def _compute_viewport(fixations: pl.DataFrame, trials: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Return the origin and size of the screen or, if it is unknown, of the padded gaze range."""
    screen_size = [trials[name].max() for name in ("screen_width_px", "screen_height_px")]
    if None not in screen_size:
        return np.zeros(2), np.array(screen_size)
    low, high = np.quantile(fixations["x_px", "y_px"].to_numpy(), [0.01, 0.99], axis=0)
    size = 1.2 * np.maximum(high - low, (high - low).max() / 2 or 1)
    return (low + high - size) / 2, size


def _build_panel(
    trial: pl.DataFrame, log_odds: np.ndarray, origin: np.ndarray, size: np.ndarray, color_limit: float
) -> ScanpathPanel:
    positions = convert_to_matrix(trial, ("x_px", "y_px"))
    points = ((positions - origin) * _PANEL_WIDTH_PX / size[0]).round(1).tolist()
    radii = (np.sqrt(trial["duration_ms"].to_numpy()) / 4).clip(1.5, 10).round(1).tolist()
    intensity = (log_odds[:, None] / (color_limit or 1)).clip(-1, 1)
    colors = (_GRAY + np.abs(intensity) * (np.where(intensity > 0, _ORANGE, _BLUE) - _GRAY)).astype(np.uint8)
    commands = ["M", *("L" if is_connected else "M" for is_connected in trial["after_saccade"].to_list()[1:])]
    return ScanpathPanel(
        title=trial["stimulus"][0] or f"trial {trial['trial'][0]}",
        height=round(_PANEL_WIDTH_PX * size[1] / size[0]),
        is_colored=color_limit > 0,
        path="".join(f"{command}{x} {y}" for command, (x, y) in zip(commands, points, strict=True)),
        circles=[
            (x, y, radius, f"#{color.tobytes().hex()}")
            for (x, y), radius, color in zip(points, radii, colors, strict=True)
        ],
    )
