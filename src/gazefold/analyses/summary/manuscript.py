"""The participant table and the participant flow chart of a paper."""

from collections import Counter
from functools import partial

from gazefold._utils.formatting import format_counts, format_feature_name, format_median_range, format_plural
from gazefold.analyses.summary.analysis import has_groups
from gazefold.analyses.summary.result import CohortSummary
from gazefold.report.blocks import Table
from gazefold.report.section import Plot
lazy from gazefold.viz.flow_chart import plot_flow_chart

PRINT_DPI = 300
_MAX_LISTED_REASONS = 8


def build_participant_table(summary: CohortSummary) -> Table:
    """Tabulate the size, sex, age and data quality of each group."""
    groups = summary.groups
    rows = [["Participants", *(f"{group.participants:,}" for group in groups)]]
    if any(group.sex for group in groups):
        rows.append(["Sex", *(format_counts(group.sex) for group in groups)])
    if any(group.age for group in groups):
        rows.append(["Age", *(format_median_range(group.age) for group in groups)])
    if summary.outcome:
        rows.append([summary.outcome, *(format_median_range(group.outcome) for group in groups)])
    for name in groups[0].quality:
        rows.append(
            [format_feature_name(name), *(format_median_range(group.quality[name]) for group in groups)]
        )
    header = ["", *(group.group if has_groups(summary) else "All" for group in groups)]
    return Table("The included participants. Continuous values are the median (range).", header, rows)


def build_flow_chart(summary: CohortSummary, outcomes: dict[str, int]) -> Plot:
    """Chart the participants from the sheet to each analysis or method in `outcomes`, with their counts."""
    reasons = Counter({row.reason: row.count for row in summary.exclusions if row.unit == "participant"})
    exclusions = [f"{count:,}: {reason}" for reason, count in reasons.most_common(_MAX_LISTED_REASONS)]
    if other_count := sum(count for _, count in reasons.most_common()[_MAX_LISTED_REASONS:]):
        exclusions.append(f"{other_count:,}: other reasons")
    sizes = {group.group: group.participants for group in summary.groups}
    steps = [
        [f"In the sheet or the data (n = {summary.participants + reasons.total():,})"],
        [
            f"Included (n = {summary.participants:,})",
            *([format_counts(sizes)] if has_groups(summary) else []),
        ],
        ["Analysed", *(f"{name}: {format_plural(count, 'participant')}" for name, count in outcomes.items())],
    ]
    draw = partial(plot_flow_chart, steps, [f"Excluded (n = {reasons.total():,})", *exclusions])
    return Plot("participant-flow", "The flow of participants through the study.", draw, PRINT_DPI)
