"""The estimate of a run's duration, which is logged before `-m all` starts."""

import logging
import math
from collections.abc import Sequence

import joblib

from gazefold.core.cohort import Recordings
from gazefold.evaluation.method_selection import SelectedMethod

_logger = logging.getLogger(__name__)


def log_time_estimate(
    selected_methods: Sequence[SelectedMethod], recordings: Recordings, fit_count: int
) -> None:
    """Log each slow method's estimated time on this machine's CPU, if `"all"` selected any method."""
    if not any(selected.is_optional for selected in selected_methods):
        return
    core_count = min(joblib.cpu_count(), fit_count)
    seconds_by_label = {
        method.label: method.estimate_cpu_seconds(recordings, fit_count) / core_count
        for method in (selected.method for selected in selected_methods)
    }
    slow_methods = [
        f"{label} {_format_duration(seconds)}"
        for label, seconds in sorted(seconds_by_label.items(), key=lambda item: -item[1])
        if seconds >= 60
    ]
    _logger.warning(
        "Estimated time for %d methods on this machine's CPU: about %s%s. A GPU, a cluster or cached fits "
        "shorten it, and an interrupted run resumes.",
        len(seconds_by_label),
        _format_duration(sum(seconds_by_label.values())),
        f" ({', '.join(slow_methods)})" if slow_methods else "",
    )


def _format_duration(seconds: float) -> str:
    return f"{max(1, math.ceil(seconds / 60))} min" if seconds < 7200 else f"{seconds / 3600:.0f} h"
