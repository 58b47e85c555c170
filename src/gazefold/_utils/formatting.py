"""Formatting of numbers and names for reports and the terminal."""

import math
from collections.abc import Mapping, Sequence
from typing import Protocol

MISSING_VALUE_TEXT = "–"
METRIC_TITLES = {
    "roc_auc": "ROC-AUC",
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "precision": "Precision",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "f1": "F1",
    "brier": "Brier score",
}
_QUALITY_TITLES = {
    "recorded_s": "Recorded time (s)",
    "rate_hz": "Sampling rate (Hz)",
    "lost_share": "Share of tracking lost",
    "precision_rms_deg": "Noise, RMS sample to sample (degrees)",
    "precision_rms_px": "Noise, RMS sample to sample (data's units)",
    "off_screen_share": "Share of gaze off the screen",
}
_WINDOW_FEATURE_TITLES = {
    "tracking_ratio_mean": "Tracking ratio (%)",
    "gaze_dispersion": "Dispersion ({})",
    "fixation_time_ms": "Fixation time (ms)",
    "pupil_mean": "Pupil size",
    "mean_vel": "Mean velocity ({}/ms)",
    "vel_p90": "Velocity p90 ({}/ms)",
    "motion_ratio": "Motion ratio",
}
_UNIT_NAMES = {
    "ms": "ms",
    "px": "px",
    "deg": "degrees",
    "mm": "mm",
    "hz": "per second",
    "bits": "bits",
    "au": "arbitrary units",
}
_ABBREVIATIONS = {
    "p10": "10th percentile",
    "p90": "90th percentile",
    "x": "horizontally",
    "y": "vertically",
    "aoi": "AOI",
    "aois": "AOIs",
    "rms": "RMS",
}


class _Interval(Protocol):
    @property
    def value(self) -> float: ...
    @property
    def low(self) -> float: ...
    @property
    def high(self) -> float: ...


class _Estimate(_Interval, Protocol):
    @property
    def paper_low(self) -> float: ...
    @property
    def paper_high(self) -> float: ...


class _MedianRange(Protocol):
    @property
    def median(self) -> float: ...
    @property
    def minimum(self) -> float: ...
    @property
    def maximum(self) -> float: ...


def is_missing(value: float | None) -> bool:
    return value is None or not math.isfinite(value)


def format_number(value: float | None, digits: int = 2) -> str:
    return (
        MISSING_VALUE_TEXT if value is None or is_missing(value) else f"{value:z.{digits}f}".replace("-", "−")
    )


def format_amount(value: float | None) -> str:
    """Format with three significant digits, or as an integer from 100 on."""
    if value is None or is_missing(value):
        return MISSING_VALUE_TEXT
    return (f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}").replace("-", "−", value < 0)


def format_percent(fraction: float | None) -> str:
    return MISSING_VALUE_TEXT if fraction is None or is_missing(fraction) else f"{fraction:.0%}"


def format_interval(estimate: _Interval | None, digits: int = 2) -> str:
    """Format as "0.80 (0.71 to 0.89)"."""
    if estimate is None:
        return MISSING_VALUE_TEXT
    return _format_bounds(estimate.value, estimate.low, estimate.high, digits)


def format_paper_interval(estimate: _Estimate, digits: int = 2) -> str:
    """Format the percentile interval without variance inflation."""
    return _format_bounds(estimate.value, estimate.paper_low, estimate.paper_high, digits)


def _format_bounds(value: float, low: float, high: float, digits: int) -> str:
    if is_missing(value):
        return MISSING_VALUE_TEXT
    return f"{format_number(value, digits)} ({format_number(low, digits)} to {format_number(high, digits)})"


def format_prevalence(fraction: float) -> str:
    """Format a unit fraction as "1 in 100", and any other as a percentage."""
    denominator = 1 / fraction
    return (
        f"1 in {denominator:,.0f}"
        if abs(denominator - round(denominator)) < 0.01
        else f"{100 * fraction:.3g}%"
    )


def format_p_value(p: float | None) -> str:
    return MISSING_VALUE_TEXT if p is None or is_missing(p) else "<0.001" if p < 0.001 else f"{p:.3f}"


def format_median_range(summary: _MedianRange | None) -> str:
    """Format as "median (minimum to maximum)"."""
    if summary is None:
        return MISSING_VALUE_TEXT
    median, minimum, maximum = map(format_amount, (summary.median, summary.minimum, summary.maximum))
    return f"{median} ({minimum} to {maximum})"


def format_counts(counts_by_name: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts_by_name.items())


def format_plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def join_phrases(phrases: Sequence[str], conjunction: str = "and") -> str:
    """Format as "a, b and c"."""
    return f" {conjunction} ".join(filter(None, [", ".join(phrases[:-1]), *phrases[-1:]]))


def format_feature_name(name: str) -> str:
    """Format `saccade_amplitude_p90_deg` as "Saccade amplitude 90th percentile (degrees)"."""
    if name in _QUALITY_TITLES:
        return _QUALITY_TITLES[name]
    name, comma, suffix = name.partition(", ")
    words = name.split("_")
    unit = f" ({_UNIT_NAMES[words.pop()]})" if len(words) > 1 and words[-1] in _UNIT_NAMES else ""
    text = " ".join(_ABBREVIATIONS.get(word, word) for word in words)
    return text[:1].upper() + text[1:] + unit + comma + suffix


def format_window_feature(name: str, position_unit: str) -> str:
    return _WINDOW_FEATURE_TITLES[name].format(position_unit)


# Jinja filters, by the name that templates use.
FILTERS = {
    "number": format_number,
    "amount": format_amount,
    "percent": format_percent,
    "interval": format_interval,
    "paper_interval": format_paper_interval,
    "one_in": format_prevalence,
    "p_value": format_p_value,
    "spread": format_median_range,
    "counts": format_counts,
    "join_phrases": join_phrases,
    "plural": format_plural,
    "readable": format_feature_name,
    "window_feature": format_window_feature,
}
