"""The disagreements that flag a case for full assessment."""

from collections.abc import Iterator
from itertools import combinations

from gazefold.review_app.records import CHOICE_LABELS, IMPRESSIONS, CaseRecord, Judgement, Review

# Whether a choice indicates further assessment. Choices that are not listed are neutral.
_INDICATES_ASSESSMENT = {"concern": True, "refer": True, "no concern": False, "no action": False}


def list_flag_reasons(record: CaseRecord) -> list[str]:
    """Describe each disagreement. Judgements are only ever added, so a flag is never cleared."""
    reasons = [
        f"Before the case was reopened: {reason}"
        for review in record.earlier_reviews
        for reason in _compare_clinicians(review)
    ]
    if record.score and record.score.probability is not None:
        reasons += _compare_with_score(record, record.score.probability)
    else:
        reasons += _compare_clinicians(record)
    return list(dict.fromkeys(reasons))


def _describe_judgement(judgement: Judgement) -> str:
    kind = "impression" if judgement.choice in IMPRESSIONS else "decision"
    return f"{judgement.by}’s {kind} “{CHOICE_LABELS[judgement.choice].partition(':')[0]}”"


def _select_directional(review: Review) -> list[Judgement]:
    return [item for item in (*review.impressions, *review.decisions) if item.choice in _INDICATES_ASSESSMENT]


def _compare_clinicians(review: Review) -> Iterator[str]:
    for first, second in combinations(_select_directional(review), 2):
        if (
            first.by != second.by
            and _INDICATES_ASSESSMENT[first.choice] != _INDICATES_ASSESSMENT[second.choice]
        ):
            yield f"{_describe_judgement(first)} disagrees with {_describe_judgement(second)}."


def _compare_with_score(review: Review, probability: float) -> Iterator[str]:
    """Compare each judgement with the score at its own threshold, then at those that the others used."""
    for judgement in _select_directional(review):
        for reference in (judgement, *review.impressions, *review.decisions):
            is_positive = probability >= reference.threshold
            if _INDICATES_ASSESSMENT[judgement.choice] != is_positive:
                yield (
                    f"{_describe_judgement(judgement)} disagrees with the score of {probability:.2f}, "
                    f"which is {'at or above' if is_positive else 'below'} the {reference.point} threshold "
                    f"of {reference.threshold:.2f}."
                )
                break
