"""The methods section of a run, generated from what ran, and its references."""

from collections.abc import Iterator
from dataclasses import dataclass

from gazefold import __version__
from gazefold._utils.formatting import format_plural, join_phrases
from gazefold.analyses.audit.confounds import JOINT_CONFOUND
from gazefold.analyses.audit.screening import is_autism_class
from gazefold.analyses.summary.procedure import describe_procedure
from gazefold.evaluation.experiment import Evaluation
from gazefold.report.references import find_cited_references
from gazefold.stats.bootstrap import RESAMPLE_COUNT
from gazefold.workflows.run_result import RunResult

_WIDENED_LIMITS = "the limits were the 0.28th and 99.72nd percentiles (z = ±1.96 × √2)"
_POOLING_DESCRIPTIONS = {
    "binary": "Probabilities were averaged {}, and classified at a fixed threshold of 0.5.",
    "multiclass": "Probabilities were averaged {}, and each participant was given the most probable class. "
    "The macro ROC-AUC is the mean over all pairs of classes.",
    "continuous": "Predictions were averaged {}.",
}


@dataclass(frozen=True)
class WriteUp:
    """A methods section as plain text, and its sorted references."""

    paragraphs: list[str]
    references: list[str]


def build_write_up(result: RunResult, evaluation: Evaluation) -> WriteUp:
    """Describe the data, the methods, the evaluation and the audit of a run."""
    groups = ", ".join(f"{group.participants} {group.group}" for group in result.cohort.groups)
    groups = f" ({groups})" if result.target.class_names else ""
    introduction = (
        f"Data from {result.cohort.participants} participants{groups} were analysed with "
        f"gazefold {__version__}."
    )
    sentence_lists = [
        [introduction, *describe_procedure(evaluation.cohort)],
        *(
            [f'Method "{name}".', method.description]
            for name, method in result.methods.items()
            if method.description
        ),
        _describe_evaluation(result),
        _describe_audit(result),
    ]
    paragraphs = [text for sentences in sentence_lists if (text := " ".join(sentences))]
    references = set(find_cited_references(paragraphs))
    references.update(*(method.references for method in result.methods.values()))
    return WriteUp(paragraphs, sorted(references))


def _get_sampling_unit(result: RunResult) -> str:
    return "families" if result.cohort.has_families else "participants"


def _describe_evaluation(result: RunResult) -> Iterator[str]:
    protocol, target = result.evaluation, result.target
    if protocol.is_provided:
        yield "Predictions that had been computed elsewhere were evaluated as they were given."
    elif protocol.is_external:
        yield "A saved model was applied unchanged to these participants, none of whom it was trained on."
    else:
        yield "Performance was estimated by " + (
            f"cross-validation over {protocol.folds} predefined folds of participants."
            if protocol.given_folds
            else f"stratified {protocol.folds}-fold cross-validation over participants, run "
            f"{format_plural(protocol.repeats, 'time')} (seed {protocol.seed})."
        )
        yield (
            f"All of a participant's data{', and all members of a family,' * result.cohort.has_families} "
            "stayed in one fold, and all scaling and tuning used training participants only."
        )
    pooling = "within each participant" + (" and then over repeats" if protocol.repeats > 1 else "")
    yield _POOLING_DESCRIPTIONS[target.kind].format(pooling)
    yield (
        f"Intervals are 95% percentile intervals from {RESAMPLE_COUNT:,} bootstrap resamples of "
        f"{_get_sampling_unit(result)}{', stratified by group' * bool(target.class_names)} "
        "(Efron & Tibshirani, 1993)."
    )
    if protocol.is_provided:
        yield (
            "The predictions may have come from cross-validation, so the bootstrap variance was doubled: "
            f"{_WIDENED_LIMITS}."
        )
    elif not protocol.is_external:
        yield (
            "Cross-validated scores are not independent, because each participant also trains the models "
            "that score the others. For a linear model without a true effect, this doubles the variance. "
            f"The intervals were widened accordingly: {_WIDENED_LIMITS}."
        )
    yield (
        "Where they were wider, exact limits were used for proportions (Clopper & Pearson, 1934) and score "
        "limits for the ROC-AUC, based on its approximate variance (Hanley & McNeil, 1982)."
        if target.class_names
        else "Where they were wider, limits from Fisher's transformation were used for r, and t limits on a "
        "logarithmic scale for R² and the mean absolute error."
    )
    if result.comparisons and target.kind != "binary":
        yield "Methods were compared by paired bootstrap differences."
    elif result.comparisons:
        yield (
            "Methods were compared by paired bootstrap differences and exact McNemar tests (McNemar, 1947), "
            "corrected for multiple testing (Holm, 1979)."
        )
    if (differences := result.differences).features:
        adjustment = f" adjusted for {join_phrases(differences.adjusted_for)}" * bool(
            differences.adjusted_for
        )
        yield (
            f"Group differences in {format_plural(len(differences.features), 'feature')} were estimated by "
            f"linear models{adjustment}, and corrected for multiple testing (Holm, 1979)."
        )


def _describe_audit(result: RunResult) -> Iterator[str]:
    audit = result.audit
    if counts := [
        f'{row.permutation.permutation_count} times for "{name}"'
        for name, row in audit.methods.items()
        if row.permutation
    ]:
        yield (
            f"Performance was compared with chance by permuting {result.target.column}s over "
            f"{_get_sampling_unit(result)} "
            f"and repeating one cross-validation in full (Ojala & Garriga, 2010), {join_phrases(counts)}."
        )
    if names := [row.description for row in audit.baselines.values() if row.confound != JOINT_CONFOUND]:
        folds = " on the same folds" if result.evaluation.folds else ""
        yield (
            f"Gaussian-process baselines were cross-validated{folds} "
            f"for each potential confounder ({'; '.join(names)}) and for all confounders together."
        )
        yield (
            "A method was held to add information if, against every baseline, the full confounder test "
            "(Spisak, 2022) had p ≤ 0.05 and the interval of its ROC-AUC, adjusted by regression and by "
            "overlap weights (Li et al., 2018), lay above 0.5."
            if result.target.class_names
            else "The outcome and the predictions were each regressed on the confounders. A method was held "
            "to add information if, for every baseline, a one-sided t test of the mean product of the two "
            "residuals had p ≤ 0.05 and the interval of their correlation lay above 0."
        )
        if result.target.kind == "multiclass":
            yield "Pairs of classes were tested with Bonferroni's correction, and their ROC-AUCs averaged."
    if result.target.kind == "binary" and is_autism_class(result.cohort.classes[1]):
        yield (
            "Predictive values were computed at prevalences of 1 in 31 (Shaw et al., 2025) and 1 in 100 "
            "(Zeidan et al., 2022)."
        )
