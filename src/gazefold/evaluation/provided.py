"""The evaluation of predictions that were computed elsewhere."""

from dataclasses import replace
from typing import Never

import polars as pl

from gazefold.config.study import Study
from gazefold.core.cohort import Cohort
from gazefold.core.target import ALL_TARGET_KINDS
from gazefold.evaluation.cross_validation import MethodEvaluation
from gazefold.evaluation.experiment import ProvidedPredictions
from gazefold.evaluation.performance import describe_shortfall
from gazefold.evaluation.pooling import pool_participants
from gazefold.exceptions import InputError, format_quoted_list
from gazefold.methods.base import MAIN_OUTPUT, Method
from gazefold.methods.reporting import HeldOutPredictions

_UNSCORED_REASON = "no prediction in the file"


class _ProvidedMethod(Method):
    """Names the unknown model behind a column of scores. It cannot be fitted or applied."""

    target_kinds = ALL_TARGET_KINDS
    saveable = False

    def __init__(self, name: str) -> None:
        self.name = name
        super().__init__()

    def _refuse_call(self, *_: object, **__: object) -> Never:
        raise TypeError(f'Method "{self.name}" stands for provided predictions, and has no model.')

    prepare = fit = predict = _refuse_call


def evaluate_provided_predictions(study: Study, cohort: Cohort, rows: pl.DataFrame) -> ProvidedPredictions:
    """Evaluate `rows` of `method`, `participant` and the target's `score_columns`.

    Participants without any prediction are excluded. A note lists the IDs that the cohort lacks.
    """
    is_scored = pl.all_horizontal(pl.col(cohort.target.score_columns).is_not_null())
    is_included = pl.col("participant").is_in(cohort.participant_ids)
    if other_ids := rows.filter(~is_included)["participant"].unique(maintain_order=True).to_list():
        note = (
            f"The predictions of {len(other_ids)} participant(s) were not used, because they are not in the "
            f"sheet or were excluded: {format_quoted_list(other_ids, conjunction='and')}."
        )
        cohort = replace(cohort, notes=(*cohort.notes, note))
    samples = rows.filter(is_included & is_scored).with_columns(output=pl.lit(MAIN_OUTPUT), repeat=0, fold=0)
    method_samples = {
        name: samples.filter(method=name) for name in rows["method"].unique(maintain_order=True)
    }
    for name, table in method_samples.items():
        _require_scored_groups(name, table, cohort, other_ids)
    scored_ids = set(samples["participant"])
    cohort = cohort.exclude_participants(
        {key: _UNSCORED_REASON for key in cohort.participant_ids if key not in scored_ids}
    )
    methods = {}
    for name, table in method_samples.items():
        held_out = HeldOutPredictions(pool_participants(table, cohort), table, {}, target=cohort.target)
        unscored = dict.fromkeys(sorted(scored_ids - set(table["participant"])), _UNSCORED_REASON)
        methods[name] = MethodEvaluation(_ProvidedMethod(name), {}, held_out, unscored)
    return ProvidedPredictions(study, cohort, methods)


def _require_scored_groups(name: str, samples: pl.DataFrame, cohort: Cohort, other_ids: list[str]) -> None:
    scored = cohort.participants.join(samples, on="participant", how="semi")
    if shortfall := describe_shortfall(cohort.target, cohort.target.get_values(scored)):
        hint = (
            f" The file has IDs such as {format_quoted_list(other_ids, 3, 'and')}, and the study has "
            f"{format_quoted_list(cohort.participant_ids, 3, 'and')}."
        )
        raise InputError(f'"{name}" has predictions for {shortfall}{hint if other_ids else ""}')
