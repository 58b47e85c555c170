"""The audit's conclusion about a method, and its statement in sentences. None declares a model valid."""

import math
from collections.abc import Iterator, Mapping, Sequence

from gazefold._utils.formatting import format_number, join_phrases
from gazefold.analyses.audit.confounds import JOINT_CONFOUND, describe_confound, get_baseline_name
from gazefold.analyses.audit.result import (
    AddedValue,
    BaselineResult,
    Conclusion,
    DesignAudit,
    LabelLeakage,
    MethodAudit,
)
from gazefold.analyses.audit.wording import PROVENANCE_CAVEAT, Wording, get_wording
from gazefold.core.target import MulticlassTarget, Target
from gazefold.stats.bootstrap import Estimate
from gazefold.stats.significance import ALPHA

type _Baselines = Mapping[str, BaselineResult]

_JOINT_BASELINE = get_baseline_name(JOINT_CONFOUND)
# The plural noun for the levels of a categorical confounder.
_LEVEL_NOUNS = {"date": "recording days", "stimulus-set": "stimulus sets"}


def reconcile_added_value(
    added_value: Mapping[str, AddedValue], baselines: _Baselines, is_above_chance: bool
) -> dict[str, AddedValue]:
    """Apply the conditions that span rows, so that no row of the table contradicts the conclusion.

    A method adds to nothing if it is not above chance, and not to a confounder that coincides with the
    class. It adds to all confounders together only if it adds to each one.
    """
    decisions = {
        name: row.is_significant and is_above_chance and not baselines[name].is_inseparable
        for name, row in added_value.items()
    }
    decisions[_JOINT_BASELINE] = all(decisions.values())
    return {
        name: row.model_copy(update={"is_significant": decisions[name]}) for name, row in added_value.items()
    }


def determine_conclusion(
    is_above_chance: bool, added_value: Mapping[str, AddedValue], baselines: _Baselines
) -> Conclusion:
    """Decide on the joint baseline, because a sum of two confounders passes the test against each one."""
    if not is_above_chance:
        return "not-above-chance"
    if not baselines:
        return "unchecked"
    if any(baseline.is_inseparable for baseline in baselines.values()):
        return "inseparable"
    return "adds" if added_value[_JOINT_BASELINE].is_significant else "not-shown-to-add"


def build_verdict(
    method_name: str,
    metrics: Mapping[str, Estimate],
    audit: MethodAudit,
    design: DesignAudit,
    target: Target,
    is_held_out: bool = True,
) -> list[str]:
    """Return the verdict's sentences. The first states the conclusion and is self-contained."""
    wording, estimate = get_wording(target), metrics[target.primary_metric]
    pairs = (
        dict(zip(target.contrast_names, (metrics[name] for name in target.pairwise_metrics), strict=True))
        if isinstance(target, MulticlassTarget) and audit.is_above_chance
        else {}
    )
    if any(pair.low <= target.chance_level for pair in pairs.values()):
        wording = wording._replace(specific_object=f"{wording.specific_object} on average")
    scope = "In participants whom it was not trained on, its" if is_held_out else "Its"
    performance = f"{scope} {wording.metric} was {_format_estimate(estimate)}."
    if not is_held_out:
        performance += f" {PROVENANCE_CAVEAT}"
    if test := audit.permutation:
        performance += (
            f" With the {wording.values} permuted, {test.exceedance_count or 'none'} of "
            f"{test.permutation_count} refits did as well (p = {test.p:.2g})."
        )
        if test.p <= ALPHA and not audit.is_above_chance:
            claim = "separation" if target.class_names else "association"
            performance += (
                f" The interval does not lie above {wording.chance}, however, so no {claim} is claimed."
            )
    return [
        _describe_conclusion(audit.conclusion, method_name, design.baselines, wording),
        performance,
        *_describe_pairs(pairs, target.chance_level),
        *_describe_baselines(design.baselines, wording),
        *_describe_overlap(design.baselines, target),
        *_describe_imbalance(design.imbalance_p_values, wording),
        *_describe_added_value(audit, design.baselines, wording),
        *(
            caveat
            for baseline in _select_significant_baselines(design.baselines)
            if (caveat := describe_confound(baseline.confound, baseline.input_names).caveat)
        ),
        *_describe_label_leakage(design.label_leakage, wording, is_held_out),
    ]


def _select_single_baselines(baselines: _Baselines) -> list[BaselineResult]:
    return [baseline for name, baseline in baselines.items() if name != _JOINT_BASELINE]


def _select_significant_baselines(baselines: _Baselines) -> list[BaselineResult]:
    """Return the single baselines that are above chance, by descending ROC-AUC."""
    significant = (baseline for baseline in _select_single_baselines(baselines) if baseline.is_above_chance)
    return sorted(significant, key=lambda baseline: -baseline.performance.value)


def _select_inseparable_baselines(baselines: _Baselines) -> list[BaselineResult]:
    """Return the inseparable single baselines or, if there is none, the joint one if it is inseparable."""
    return [row for row in _select_single_baselines(baselines) if row.is_inseparable] or [
        row for row in baselines.values() if row.is_inseparable
    ]


def _describe_conclusion(
    conclusion: Conclusion, method_name: str, baselines: _Baselines, wording: Wording
) -> str:
    subject = f'The method "{method_name}"'
    finding = f"{subject} {wording.verb}s {wording.specific_object}"
    match conclusion:
        case "not-above-chance":
            return f"{subject} was not shown to {wording.verb} {wording.specific_object} better than chance."
        case "inseparable":
            confounds = join_phrases([row.description for row in _select_inseparable_baselines(baselines)])
            return (
                f"{finding}, but the {wording.variable} coincides with {confounds}: "
                "this study cannot tell their effects apart."
            )
        case "not-shown-to-add":
            return (
                f"{finding}, but was not shown to add information beyond all measured confounders together."
            )
        case "adds":
            return f"{finding}, and adds information beyond the measured confounders."
        case "unchecked":
            return f"{finding}, but no confounder could be checked."


def _describe_pairs(pairs: Mapping[tuple[str, ...], Estimate], chance_level: float) -> Iterator[str]:
    """Report each pair of classes, because one easy pair can lift the mean of pairs that are at chance."""
    for is_separated, opening, conjunction in (
        (True, "It separates", "and"),
        (False, "It was not shown to separate", "or"),
    ):
        phrases = [
            f"{upper} from {lower} (ROC-AUC {estimate.value:.2f}, {estimate.low:.2f} to {estimate.high:.2f})"
            for (lower, upper), estimate in pairs.items()
            if (estimate.low > chance_level) == is_separated
        ]
        if phrases:
            yield f"{opening} {join_phrases(phrases, conjunction)}."


def _describe_baselines(baselines: _Baselines, wording: Wording) -> Iterator[str]:
    if not baselines:
        return
    joint, ability = baselines[_JOINT_BASELINE], f"{wording.verb} {wording.general_object}"
    joint_text = (
        f"All confounders together reached {wording.metric} {format_number(joint.performance.value)}."
    )
    if significant := _select_significant_baselines(baselines):
        confounds = join_phrases(
            [f"{row.description} ({wording.metric} {row.performance.value:.2f})" for row in significant], "or"
        )
        yield f"{wording.confounded} {confounds} alone. {joint_text}"
    elif joint.is_above_chance:
        yield f"No single confounder was shown to {ability}. {joint_text}"
    else:
        confounds = "; ".join(baseline.description for baseline in _select_single_baselines(baselines))
        yield f"None of the measured confounders ({confounds}) was shown to {ability}. {joint_text}"


def _describe_overlap(baselines: _Baselines, target: Target) -> Iterator[str]:
    for baseline in _select_single_baselines(baselines):
        if levels := baseline.shared_levels:
            noun = _LEVEL_NOUNS.get(baseline.confound, f"levels of {baseline.description}")
            subject = "The groups" if target.kind == "binary" else "Two of the groups"
            yield f"{subject} share {levels.shared or 'none'} of the {levels.total} {noun}."
    for baseline in _select_inseparable_baselines(baselines)[:1]:
        if not target.class_names:
            yield f"The outcome varies too little at equal {baseline.description} for an adjustment."
            return
        remedy = describe_confound(baseline.confound, baseline.input_names).remedy
        yield (
            f"Too few participants are comparable across the groups in {baseline.description} for any "
            f"statistical adjustment. {remedy} would make one possible."
        )


def _describe_imbalance(p_values: Mapping[str, float | None], wording: Wording) -> Iterator[str]:
    """Report significant imbalances, which can exist while the column's baseline is not above chance."""
    if columns := [name for name, p in p_values.items() if p is not None and p <= ALPHA]:
        yield f"{wording.imbalanced} {join_phrases(columns)} ({wording.imbalance_test}, p ≤ {ALPHA})."


def _describe_added_value(audit: MethodAudit, baselines: _Baselines, wording: Wording) -> Iterator[str]:
    if audit.conclusion not in ("adds", "not-shown-to-add"):
        return
    joint = audit.added_value[_JOINT_BASELINE]
    adjusted = (
        f"Adjusted for all confounders together, its {wording.metric} was "
        f"{_format_estimate(joint.adjusted)}, "
        f"from an effective sample of {joint.effective_participant_count:.0f} participants."
        if not math.isnan(joint.adjusted.value)
        else "The groups have no participants who are comparable in all confounders together."
    )
    if audit.conclusion == "adds":
        yield f"{adjusted} A confounder that was not measured could still be the cause."
        return
    yield adjusted
    names = [
        baseline.description
        for name, baseline in baselines.items()
        if name != _JOINT_BASELINE and baseline.has_variance and not audit.added_value[name].is_significant
    ]
    remedy = wording.remedy if _select_significant_baselines(baselines) else "more participants"
    if names:
        yield f"With each confounder taken singly, it was not shown to add to {join_phrases(names, 'or')}."
    else:
        yield "It adds to each confounder taken singly, but so would a model that only combined them."
    yield f"This does not show that confounding explains the result: it would take {remedy} to tell."


def _describe_label_leakage(
    findings: Sequence[LabelLeakage], wording: Wording, is_held_out: bool
) -> Iterator[str]:
    sheet_consequence = (
        "No method received that as input." if is_held_out else "The scores may depend on that."
    )
    for is_measure, source, consequence in (
        (None, "the sheet", sheet_consequence),
        (True, "[[measures]]", f"If that was derived from the {wording.variable}, remove it and run again."),
    ):
        if columns := [f'"{finding.column}"' for finding in findings if finding.is_measure is is_measure]:
            verb = "reveals" if len(columns) == 1 else "each reveal"
            finding = f"{join_phrases(columns)} {verb} the {wording.variable} (label leakage)"
            yield f"In {source}, {finding}. {consequence}"


def _format_estimate(estimate: Estimate) -> str:
    value, low, high = map(format_number, (estimate.value, estimate.low, estimate.high))
    return f"{value} (95% interval {low} to {high})"
