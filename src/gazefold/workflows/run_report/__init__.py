"""The report of a cross-validation or an external validation."""

from gazefold.workflows.run_report.builder import build_run_report

__all__ = ["build_run_report"]
