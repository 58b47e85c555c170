"""The phrases of the audit's sentences that depend on the kind of target."""

from typing import NamedTuple

from gazefold._utils.formatting import join_phrases
from gazefold.core.target import ContinuousTarget, Target

PROVENANCE_CAVEAT = (
    "The scores were computed elsewhere, and this audit cannot tell how. If they were fitted to these "
    "participants, they will do worse in new ones."
)


class Wording(NamedTuple):
    """Phrases for the verdict, the report and the methods section."""

    # What a method or a confounder does: "separate" and "ASD from TD", or "the groups".
    verb: str
    specific_object: str
    general_object: str
    # The sheet's variable, and what a permutation test permutes.
    variable: str
    values: str
    metric: str
    chance: str
    adjusted_metric: str
    imbalance_test: str
    metric_definition: str
    # Sentence openings that a list of columns completes, and a design that would reduce confounding.
    confounded: str
    imbalanced: str
    remedy: str


def get_wording(target: Target) -> Wording:
    """Return the phrases for `target`."""
    if isinstance(target, ContinuousTarget):
        return Wording(
            verb="predict",
            confounded="The outcome can also be predicted from",
            imbalanced="The outcome differs by",
            remedy="participants who are more alike in the confounders",
            specific_object=target.name,
            general_object="the outcome",
            variable="outcome",
            values="outcomes",
            metric="r",
            chance="0",
            adjusted_metric="partial r",
            imbalance_test="Kruskal–Wallis test",
            metric_definition=f"r is the correlation of the predictions with {target.name}",
        )
    first, second, *others = target.class_names
    metric = "macro ROC-AUC" if others else "ROC-AUC"
    return Wording(
        verb="separate",
        confounded="The groups can also be told apart by",
        imbalanced="The groups are not matched on",
        remedy="better matched groups",
        specific_object=join_phrases(target.class_names) if others else f"{second} from {first}",
        general_object="the groups",
        variable="group",
        values="group labels",
        metric=metric,
        chance="0.5",
        adjusted_metric=f"adjusted {metric}",
        imbalance_test="Fisher's exact test",
        metric_definition="Macro ROC-AUC is the mean ROC-AUC of all pairs of groups"
        if others
        else f"ROC-AUC is how often a participant from {second} scores higher than one from {first}",
    )
