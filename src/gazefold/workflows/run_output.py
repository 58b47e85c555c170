"""The audit, further analyses and output files of an evaluation."""

import logging
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from gazefold._utils.output import write_csv, write_json
from gazefold._utils.staging import REPORT_FILE_NAMES
from gazefold.analyses.audit.analysis import start_audit
from gazefold.analyses.differences.analysis import build_differences_section, compute_group_differences
from gazefold.analyses.registry import run_analyses
from gazefold.analyses.summary.analysis import build_cohort_section, summarize_cohort, summarize_trials
from gazefold.core.cohort import Cohort
from gazefold.core.provenance import collect_provenance
from gazefold.core.splits import build_folds_table
from gazefold.core.target import ContinuousTarget, Target
from gazefold.evaluation.comparisons import compare_methods
from gazefold.evaluation.experiment import CrossValidation, Evaluation
from gazefold.features.aoi_metrics import compute_aoi_metrics
from gazefold.features.table import FeatureTable
from gazefold.methods.features.method import compute_feature_table
from gazefold.workflows.run_document import start_run_document
from gazefold.workflows.run_report import build_run_report
from gazefold.workflows.run_result import RunResult, ValidatedModel

_logger = logging.getLogger(__name__)


OUTPUT_FILE_NAMES = (
    *REPORT_FILE_NAMES,
    "predictions.csv",
    "features.csv",
    "folds.csv",
    "report.docx",
    "trials.csv",
)


def write_run_output(
    evaluation: Evaluation,
    output_directory: Path,
    *,
    other_methods: Sequence[str] = (),
    validated_model: ValidatedModel | None = None,
) -> RunResult:
    """Audit and analyze an evaluation, and write every output file except `predictions.csv`."""
    cohort, finish_audit = evaluation.cohort, start_audit(evaluation)
    cross_validated = evaluation.methods.values() if isinstance(evaluation, CrossValidation) else ()
    features = compute_feature_table(
        cohort.recordings, ((item.method, item.prepared) for item in cross_validated)
    )
    analyses = run_analyses(evaluation)
    result = RunResult(
        cohort=summarize_cohort(cohort),
        methods=evaluation.results,
        comparisons=compare_methods(evaluation.predictions, cohort, evaluation.seed),
        differences=compute_group_differences(_align_features(features.select_overall(), cohort), cohort),
        analyses={name: output.result for name, output in analyses.items()},
        evaluation=evaluation.describe_protocol(),
        audit=finish_audit(),
        outcome=cohort.target.name if isinstance(cohort.target, ContinuousTarget) else None,
        other_methods=list(other_methods),
        skipped_methods=evaluation.skipped_methods if isinstance(evaluation, CrossValidation) else {},
        external_validation=validated_model,
        **dict(collect_provenance(evaluation.study, cohort)),
    )
    _logger.info("Writing the tables and the report")
    finish_document = start_run_document(result, evaluation, output_directory)
    tables = {
        "features": _align_features(features, cohort),
        "folds": build_folds_table(evaluation.splits if isinstance(evaluation, CrossValidation) else []),
        "trials": summarize_trials(cohort),
        "aois": compute_aoi_metrics(cohort.recordings),
    }
    for name, evaluated in evaluation.methods.items():
        tables |= evaluated.method.build_tables(evaluation.results[name].details)
    for name, table in tables.items():
        if table is not None:
            write_csv(table, output_directory / f"{name}.csv")
    write_json(result, output_directory / "results.json")
    sections = [output.section for output in analyses.values() if output.order >= 0]
    build_run_report(
        result,
        evaluation,
        cohort_section=build_cohort_section(result.cohort),
        leading_sections=[output.section for output in analyses.values() if output.order < 0],
        analysis_sections=[*sections, build_differences_section(result.differences, cohort)],
    ).write_html(output_directory)
    finish_document()
    return result


def build_predictions_table(evaluation: Evaluation, result: RunResult) -> pl.DataFrame:
    """Build the table of `predictions.csv` from the methods' and the audit baselines' predictions."""
    target = evaluation.cohort.target
    return pl.concat(
        table.select(*select_identifying_columns(name, target), *target.score_columns)
        for name, table in (evaluation.predictions | result.audit.baseline_predictions).items()
    )


def select_identifying_columns(method_name: str, target: Target) -> list[pl.Expr]:
    """Select `method`, `participant` and the true value, which is a name for three or more classes."""
    value = pl.col(target.column)
    if target.kind == "multiclass":
        value = value.replace_strict(dict(enumerate(target.class_names)))
    return [pl.lit(method_name).alias("method"), pl.col("participant"), value]


def _align_features(features: FeatureTable, cohort: Cohort) -> pl.DataFrame:
    """Return one row for each participant of the cohort, with nulls for those without features."""
    ids = cohort.participants.select("participant")
    return ids.join(features.to_frame(), on="participant", how="left", maintain_order="left")
