"""Detection of fixations and saccades in a samples table."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from gazefold.config.detection import DetectionConfig
from gazefold.exceptions import InputError
from gazefold.preprocessing.continuity import find_trial_spans
from gazefold.preprocessing.fixations import adaptive, idt, ivt
from gazefold.preprocessing.fixations.outliers import drop_outliers
from gazefold.preprocessing.fixations.tables import DetectedSpans, GazeEvents, build_event_tables
from gazefold.preprocessing.gaze_signal import GazeSignal, iter_gaze_signals

_MIN_DURATION_MS = {"ivt": ivt.MIN_DURATION_MS, "idt": idt.MIN_DURATION_MS}
_GEOMETRY_COLUMNS = ["screen_width_px", "screen_height_px", "px_per_deg"]


def get_min_duration_ms(settings: DetectionConfig) -> float:
    default = _MIN_DURATION_MS.get(settings.method, adaptive.MIN_DURATION_MS)
    return default if settings.min_duration_ms is None else settings.min_duration_ms


def detect_events(
    samples: pl.DataFrame, settings: DetectionConfig | None = None, trials: pl.DataFrame | None = None
) -> GazeEvents:
    """Detect fixations and saccades in gaze samples.

    Parameters
    ----------
    samples : polars.DataFrame
        Samples table, sorted by participant, visit, trial and time. Lost positions are null.
    settings : DetectionConfig, optional
        The study's `[detection]` table. The default is the adaptive detector.
    trials : polars.DataFrame, optional
        Trials table, with the screen geometry. It is required for thresholds and measures in degrees.

    Returns
    -------
    GazeEvents
        The fixations table and the saccades table.
    """
    settings = settings or DetectionConfig()

    def iter_detections() -> Iterator[DetectedSpans]:
        for full_rate_signal, screens_px, px_per_deg in _iter_signals_with_geometry(samples, trials):
            signal = drop_outliers(full_rate_signal, screens_px)
            if settings.rate_hz:
                signal = signal.downsample(settings.rate_hz)
            if len(signal):
                yield _run_detector(signal, settings, screens_px[:, 0], px_per_deg)

    is_adaptive = settings.method not in ("ivt", "idt")
    return build_event_tables(samples, iter_detections(), is_adaptive)


def detect_fixations(
    samples: pl.DataFrame, settings: DetectionConfig | None = None, trials: pl.DataFrame | None = None
) -> pl.DataFrame:
    """Return the fixations table of `detect_events`, which has the same parameters."""
    return detect_events(samples, settings, trials).fixations


def describe_detection(settings: DetectionConfig) -> str:
    """Describe the detector and its parameters for a methods section."""
    if settings.method == "ivt":
        threshold = (
            f"{settings.velocity_px_s:g} px" if settings.velocity_px_s else f"{settings.velocity_deg_s:g}°"
        )
        algorithm = f"I-VT (Salvucci & Goldberg, 2000) at {threshold}/s over {settings.window_ms:g} ms"
    elif settings.method == "idt":
        threshold = (
            f"{settings.dispersion_px:g} px" if settings.dispersion_px else f"{settings.dispersion_deg:g}°"
        )
        algorithm = f"I-DT (Salvucci & Goldberg, 2000) at a dispersion of {threshold}"
    else:
        algorithm = "a velocity threshold adapted to each trial's noise"
        if not settings.adaptive.keep_pursuit:
            algorithm += ", excluding smooth pursuit"
    downsampling = (
        f", after thinning faster recordings to {settings.rate_hz:g} Hz" if settings.rate_hz else ""
    )
    return (
        f"Fixations were detected in the samples by {algorithm}{downsampling}. They lasted at least "
        f"{get_min_duration_ms(settings):g} ms "
        f"and spanned no loss of tracking over {settings.flicker_ms:g} ms."
    )


def extract_vendor_events(
    samples: pl.DataFrame,
    flicker_ms: float = DetectionConfig().flicker_ms,
    trials: pl.DataFrame | None = None,
) -> GazeEvents:
    """Build fixations from the `event` column, splitting them at gaps over `flicker_ms`."""
    is_marked = samples["event"].eq_missing("fixation")
    event_ids = samples.select(pl.struct(is_marked, pl.col("^event_index$")).rle_id()).to_series()

    def find_spans(signal: GazeSignal, px_per_deg: np.ndarray) -> DetectedSpans:
        is_cut = np.append(np.diff(signal.select_tracked_values(event_ids), prepend=-1) != 0, True)
        is_cut[signal.find_segment_edges(flicker_ms)] = True
        cuts = np.flatnonzero(is_cut)
        is_fixation = signal.select_tracked_values(is_marked)[cuts[:-1]]
        return DetectedSpans(signal, (cuts[:-1][is_fixation], cuts[1:][is_fixation]), px_per_deg)

    signals = _iter_signals_with_geometry(samples, trials)
    return build_event_tables(
        samples, (find_spans(signal, px_per_deg) for signal, _, px_per_deg in signals if len(signal))
    )


def extract_vendor_fixations(
    samples: pl.DataFrame, flicker_ms: float = DetectionConfig().flicker_ms
) -> pl.DataFrame:
    return extract_vendor_events(samples, flicker_ms).fixations


def _iter_signals_with_geometry(
    samples: pl.DataFrame, trials: pl.DataFrame | None
) -> Iterator[tuple[GazeSignal, np.ndarray, np.ndarray]]:
    """Yield each signal with its trials' screen sizes in px and their px per degree, NaN if unknown."""
    if trials is not None:
        starts, row_counts = find_trial_spans(samples, trials)
        starts, geometry = starts[row_counts > 0], trials[_GEOMETRY_COLUMNS].to_numpy()[row_counts > 0]
    for signal in iter_gaze_signals(samples):
        if trials is None:
            values = np.full((len(signal.intervals_ms), len(_GEOMETRY_COLUMNS)), np.nan)
        else:
            values = geometry[np.searchsorted(starts, signal.bounds[:-1])]
        yield signal, values[:, :2], values[:, 2]


def _run_detector(
    signal: GazeSignal, settings: DetectionConfig, screen_widths_px: np.ndarray, px_per_deg: np.ndarray
) -> DetectedSpans:
    is_pursuit = None
    if settings.method == "ivt":
        thresholds = _convert_threshold(
            px_per_deg, "velocity_px_s", settings.velocity_px_s, settings.velocity_deg_s
        )
        spans = ivt.detect_ivt(signal, settings.flicker_ms, thresholds, settings.window_ms)
    elif settings.method == "idt":
        thresholds = _convert_threshold(
            px_per_deg, "dispersion_px", settings.dispersion_px, settings.dispersion_deg
        )
        spans = idt.detect_idt(signal, settings.flicker_ms, thresholds, get_min_duration_ms(settings))
    else:
        spans, is_pursuit = adaptive.detect_adaptive(
            signal, settings.flicker_ms, settings.adaptive, screen_widths_px
        )
    is_fixation = signal.compute_durations_ms(spans).round() >= get_min_duration_ms(settings)
    if is_pursuit is not None and not settings.adaptive.keep_pursuit:
        is_fixation &= ~is_pursuit
    return DetectedSpans(signal, spans, px_per_deg, is_pursuit, is_fixation)


def _convert_threshold(
    px_per_deg: np.ndarray, config_key: str, threshold_px: float | None, threshold_deg: float
) -> np.ndarray:
    """Return each trial's threshold in px."""
    if threshold_px is not None:
        return np.full(len(px_per_deg), threshold_px)
    if np.isnan(px_per_deg).any():
        raise InputError(
            "The detection threshold is in degrees, but the screen geometry is unknown. In the study "
            f"file, set [screen] size_px, size_cm and distance_cm, or [detection] {config_key}. "
            "The default detector needs neither."
        )
    return threshold_deg * px_per_deg
