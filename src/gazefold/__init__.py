"""How well does gaze separate the groups in children the model never saw?

Research software: it never diagnoses. Names are imported on first use, so that start-up is quick.
"""

lazy from gazefold.analyses.audit.analysis import audit_evaluation
lazy from gazefold.analyses.audit.plots import plot_audit_overview, plot_calibration
lazy from gazefold.analyses.audit.result import AuditResult
lazy from gazefold.analyses.base import Analysis
lazy from gazefold.analyses.gaze_density.analysis import GazeDensityAnalysis
lazy from gazefold.analyses.gaze_density.plots import plot_gaze_densities, plot_separation
lazy from gazefold.analyses.planned.analysis import analyze_cohort
lazy from gazefold.analyses.planned.plots import plot_analysis
lazy from gazefold.analyses.zones.analysis import ZoneAnalysis
lazy from gazefold.analyses.zones.plots import (
    plot_zone_profiles,
    plot_zone_projection,
    plot_zone_sizes,
    plot_zone_timelines,
)
lazy from gazefold.analyses.zones.settings import ZoneSettings
lazy from gazefold.config.study import Study, read_study
lazy from gazefold.core.cohort import Cohort, Recordings
lazy from gazefold.core.result import Result
lazy from gazefold.evaluation.experiment import CrossValidation, Evaluation, ExternalValidation
lazy from gazefold.evaluation.plots import plot_confusion_matrix, plot_probabilities, plot_roc_curves
lazy from gazefold.exceptions import InputError
lazy from gazefold.io.raw_recording import RawRecording, ReadOptions
lazy from gazefold.io.readers.base import Reader
lazy from gazefold.io.readers.tabular import TableReader
lazy from gazefold.io.source_file import SourceFile
lazy from gazefold.methods.base import Method, Unscorable, scores
lazy from gazefold.methods.fitting import State
lazy from gazefold.methods.normative.plots import plot_proximity_index
lazy from gazefold.methods.sklearn.method import SklearnMethod
lazy from gazefold.preprocessing.cohort import load_cohort
lazy from gazefold.report.document import Report
lazy from gazefold.report.section import Plot, Section
lazy from gazefold.review_app.backup import backup_review, reset_review_password, restore_review
lazy from gazefold.review_app.server import serve
lazy from gazefold.simulation.cohort import Simulation
lazy from gazefold.simulation.study import simulate_study
lazy from gazefold.workbench.server import open_workbench
lazy from gazefold.workflows.analyze import analyze
lazy from gazefold.workflows.audit import audit
lazy from gazefold.workflows.cache import clear_cache
lazy from gazefold.workflows.check import check
lazy from gazefold.workflows.convert import convert
lazy from gazefold.workflows.cross_validation import cross_validate
lazy from gazefold.workflows.demo import demo
lazy from gazefold.workflows.init import init
lazy from gazefold.workflows.predict import predict
lazy from gazefold.workflows.run import run
lazy from gazefold.workflows.run_result import RunResult
lazy from gazefold.workflows.train import train
lazy from gazefold.workflows.zones import find_zones

__version__ = "0.2.0"
__all__ = [
    "Analysis",
    "AuditResult",
    "Cohort",
    "CrossValidation",
    "Evaluation",
    "ExternalValidation",
    "GazeDensityAnalysis",
    "InputError",
    "Method",
    "Plot",
    "RawRecording",
    "ReadOptions",
    "Reader",
    "Recordings",
    "Report",
    "Result",
    "RunResult",
    "Section",
    "Simulation",
    "SklearnMethod",
    "SourceFile",
    "State",
    "Study",
    "TableReader",
    "Unscorable",
    "ZoneAnalysis",
    "ZoneSettings",
    "analyze",
    "analyze_cohort",
    "audit",
    "audit_evaluation",
    "backup_review",
    "check",
    "clear_cache",
    "convert",
    "cross_validate",
    "demo",
    "find_zones",
    "init",
    "load_cohort",
    "open_workbench",
    "plot_analysis",
    "plot_audit_overview",
    "plot_calibration",
    "plot_confusion_matrix",
    "plot_gaze_densities",
    "plot_probabilities",
    "plot_proximity_index",
    "plot_roc_curves",
    "plot_separation",
    "plot_zone_profiles",
    "plot_zone_projection",
    "plot_zone_sizes",
    "plot_zone_timelines",
    "predict",
    "read_study",
    "reset_review_password",
    "restore_review",
    "run",
    "scores",
    "serve",
    "simulate_study",
    "train",
]
