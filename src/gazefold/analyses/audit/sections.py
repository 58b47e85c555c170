"""The audit's sections of a report."""

from functools import partial
from typing import NamedTuple

from gazefold.analyses.audit.result import AuditResult
from gazefold.analyses.audit.screening import is_autism_class
from gazefold.analyses.audit.wording import get_wording
from gazefold.core.target import BinaryTarget
from gazefold.evaluation.experiment import CrossValidation, Evaluation
from gazefold.report.section import Plot, Section
lazy from gazefold.analyses.audit.plots import plot_audit_overview, plot_calibration


class AuditSections(NamedTuple):
    """The sections, which a report can interleave with others. Each field has a template of its name."""

    verdict: Section
    confounds: Section
    chance: Section
    screening: Section
    subgroups: Section


def build_audit_sections(audit: AuditResult, evaluation: Evaluation) -> AuditSections:
    """Build the sections that present the `audit` of `evaluation`."""
    target = evaluation.cohort.target
    wording = get_wording(target)
    context = {
        "audit": audit,
        "methods": evaluation.results,
        "target": target,
        "wording": wording,
        "is_cross_validation": isinstance(evaluation, CrossValidation),
        "is_held_out": evaluation.is_held_out,
        "has_recordings": bool(evaluation.cohort.recordings.get_tables().keys() - {"measures"}),
        "overview_plot": Plot(
            "overview",
            f"{wording.metric_definition}, with its 95% interval. Blue: the methods. Below them: baselines "
            "that were each given only a potential confounder, in orange where that alone "
            f"{wording.verb}s {wording.general_object}.",
            partial(plot_audit_overview, audit, evaluation.results, target),
        ),
    }
    templates = {name: f"{name}.html" for name in AuditSections._fields}
    if isinstance(target, BinaryTarget):
        context["is_autism"] = is_autism_class(target.positive_class)
        context["calibration_plot"] = Plot(
            "calibration",
            "Calibration, in bins of about equal size, with the two groups weighted equally.",
            partial(plot_calibration, audit, target.positive_class),
        )
    else:
        templates["screening"] = "calibration.html"
    return AuditSections(*(Section("gazefold.analyses.audit", name, context) for name in templates.values()))
