"""Assemble the report of a run from the sections of its methods and analyses."""

from collections.abc import Sequence

from gazefold.analyses.audit.sections import build_audit_sections
from gazefold.analyses.audit.wording import get_wording
from gazefold.analyses.registry import list_unsupported_analyses
from gazefold.evaluation.experiment import CrossValidation, Evaluation, ExternalValidation
from gazefold.methods.reporting import SectionContext
from gazefold.report.document import Report
from gazefold.report.section import Section
from gazefold.workflows.run_report.target_plots import build_method_plots, build_overview_plots
from gazefold.workflows.run_report.write_up import build_write_up
from gazefold.workflows.run_result import RunResult

_PACKAGE = "gazefold.workflows.run_report"


def build_run_report(
    result: RunResult,
    evaluation: Evaluation,
    *,
    cohort_section: Section,
    leading_sections: Sequence[Section],
    analysis_sections: Sequence[Section],
) -> Report:
    """Build the report. Plots are drawn when it is rendered."""
    audit_sections = build_audit_sections(result.audit, evaluation)
    context = {
        "audit": result.audit,
        "cohort": result.cohort,
        "comparisons": result.comparisons,
        "methods": evaluation.results,
        "protocol": result.evaluation,
        "target": evaluation.cohort.target,
        "analysis_names": list(result.analyses),
        "is_cross_validation": isinstance(evaluation, CrossValidation),
        "skipped_methods": evaluation.skipped_methods if isinstance(evaluation, CrossValidation) else {},
        "plots": build_overview_plots(evaluation),
        "wording": get_wording(evaluation.cohort.target),
        "is_held_out": evaluation.is_held_out,
        "unsupported_analyses": list_unsupported_analyses(evaluation),
    }
    validation_sections = []
    if isinstance(evaluation, ExternalValidation):
        validation_sections.append(
            Section(_PACKAGE, "external.html", context | {"validation": result.external_validation})
        )
    sections = [
        audit_sections.verdict,
        *validation_sections,
        *leading_sections,
        audit_sections.confounds,
        audit_sections.chance,
        Section(_PACKAGE, "participants.html", {"cohort_section": cohort_section}),
        Section(_PACKAGE, "performance.html", context),
        audit_sections.screening,
        audit_sections.subgroups,
        *(_build_method_section(name, evaluation) for name in evaluation.methods),
        *analysis_sections,
        Section(_PACKAGE, "write_up.html", {"write_up": build_write_up(result, evaluation)}),
    ]
    # The checklist is about the development of a model, which provided predictions do not reveal.
    if evaluation.is_held_out:
        sections.append(Section(_PACKAGE, "tripod.html", context))
    return Report(evaluation.cohort.name, sections)


def _build_method_section(method_name: str, evaluation: Evaluation) -> Section:
    result, target = evaluation.results[method_name], evaluation.cohort.target
    method = evaluation.methods[method_name].method
    context = {
        "method_name": method_name,
        "method": result,
        "target": target,
        "rows": evaluation.predictions[method_name].to_dicts(),
        "plots": build_method_plots(method_name, evaluation),
        "details_section": method.build_section(
            result.details, SectionContext(method_name, target.class_names, target)
        ),
    }
    return Section(_PACKAGE, "method.html", context)
