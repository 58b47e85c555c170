"""The Word document of a run: its methods, participants, performance and verdict."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from gazefold._utils.formatting import format_interval
from gazefold._utils.workers import map_tasks
from gazefold.analyses.summary.manuscript import build_flow_chart, build_participant_table
from gazefold.evaluation.experiment import Evaluation
from gazefold.report.blocks import Block, Heading, Table
from gazefold.workflows.run_report.write_up import build_write_up
from gazefold.workflows.run_result import RunResult
lazy from gazefold.report.word import write_word_document


def start_run_document(
    result: RunResult, evaluation: Evaluation, output_directory: Path
) -> Callable[[], Path]:
    """Let a worker begin `report.docx` and its flow chart, and return a function that finishes them."""
    write_up = build_write_up(result, evaluation)
    target, scope = result.target, " in participants whom the model had not seen" * evaluation.is_held_out
    scored_counts = {name: len(method.participants) for name, method in result.methods.items()}
    method_rows = [
        [
            name,
            f"{scored_counts[name]:,}",
            *(format_interval(method.metrics[key]) for key in target.headline_metrics),
        ]
        for name, method in result.methods.items()
    ]
    blocks: list[Block] = [
        Heading("Methods"),
        *write_up.paragraphs,
        Heading("Participants"),
        build_participant_table(result.cohort),
        build_flow_chart(result.cohort, scored_counts),
        Heading("Results"),
        *(" ".join(sentences) for sentences in result.audit.verdict.values()),
        Table(
            f"Performance{scope}, with 95% intervals.",
            ["Method", "Participants", *(target.metric_titles[key] for key in target.headline_metrics)],
            method_rows,
        ),
    ]
    if baselines := result.audit.baselines.values():
        rows = [[baseline.description, format_interval(baseline.performance)] for baseline in baselines]
        blocks.append(
            Table(
                "Baselines that use only confounders, with 95% intervals.",
                ["From", target.metric_titles[target.primary_metric]],
                rows,
            )
        )
    if write_up.references:
        blocks += [Heading("References"), *write_up.references]
    write_document = partial(write_word_document, result.cohort.name, output_directory=output_directory)
    return partial(next, map_tasks(write_document, [blocks]))
