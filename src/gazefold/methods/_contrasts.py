"""One linear model for each contrast of a target, stored in one `State`."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from gazefold.core.target import BinaryTarget, ContinuousTarget, Target, create_target
from gazefold.methods.base import scores
from gazefold.methods.fitting import State, TrainingSet

_CONTRASTS_KEY = "contrasts"


def fit_contrasts(training: TrainingSet, fit_contrast: Callable[[TrainingSet], State]) -> State:
    """Fit each contrast on its participants. A binary target's state is that of its only contrast."""
    target = training.target
    if isinstance(target, BinaryTarget):
        return fit_contrast(training)
    states = [fit_contrast(contrast) for contrast, _ in split_contrasts(training)]
    return State(
        {
            f"{index}/{name}": array
            for index, state in enumerate(states)
            for name, array in state.arrays.items()
        },
        {
            _CONTRASTS_KEY: [state.values for state in states],
            "classes": list(target.class_names),
            "outcome": target.name if isinstance(target, ContinuousTarget) else None,
        },
    )


def split_contrasts(training: TrainingSet) -> list[tuple[TrainingSet, np.ndarray]]:
    """Return the training set of each contrast, and the mask of its participants."""
    return [
        (replace(training.select_participants(np.flatnonzero(rows)), labels=values, target=target), rows)
        for target, rows, values in training.target.split_values(training.labels)
    ]


def get_contrast_states(state: State) -> tuple[Target, list[State]]:
    """Return the target of a state from `fit_contrasts`, and the state of each contrast."""
    if _CONTRASTS_KEY not in state.values:
        return BinaryTarget(), [state]
    if _CONTRASTS_KEY not in state.cache:
        state.cache[_CONTRASTS_KEY] = [
            State(
                {
                    name.removeprefix(f"{index}/"): array
                    for name, array in state.arrays.items()
                    if name.startswith(f"{index}/")
                },
                values,
            )
            for index, values in enumerate(state.values[_CONTRASTS_KEY])
        ]
    return create_target(state.values["classes"], state.values["outcome"]), state.cache[_CONTRASTS_KEY]


def build_score_table(participant_ids: Sequence[str], target: Target, values: np.ndarray) -> pl.DataFrame:
    """Build the table of `Method.predict`, with the `score_columns` of `target`."""
    columns = target.tabulate_scores(values.astype(float))
    if isinstance(target, BinaryTarget):
        return scores(participant_ids, columns["probability"])
    return scores(participant_ids, None).drop("probability").hstack(pl.DataFrame(columns))
