"""Report sections of the `rocket` method."""

from gazefold.methods.rocket.summary import RocketSummary
from gazefold.report.section import Section

_PACKAGE = "gazefold.methods.rocket"


def build_summary_section(summary: RocketSummary) -> Section:
    return Section(
        _PACKAGE,
        "summary.html",
        {
            "feature_count": summary.feature_count,
            "retained_counts": [summary.feature_count * fit.retained_fraction for fit in summary.fits],
            "max_window_length": max(fit.window_length for fit in summary.fits),
        },
    )
