"""Aggregation of sample-level predictions to one prediction for each participant."""

import polars as pl

from gazefold.core.cohort import Cohort
from gazefold.core.target import BinaryTarget, Target
from gazefold.methods.base import MAIN_OUTPUT

# Rounding makes pooled values independent of the summation order.
_DECIMALS, _SIGNIFICANT_DIGITS = 6, 9


def pool_samples(
    samples: pl.DataFrame,
    *by: str,
    output: str = MAIN_OUTPUT,
    target: Target = BinaryTarget(),  # noqa: B008
) -> pl.DataFrame:
    """Average the scores over the samples of `output`, by participant and the `by` columns."""
    output_samples = samples.filter(pl.col("output") == output)
    return output_samples.group_by("participant", *by, maintain_order=True).agg(
        pl.mean(*target.score_columns)
    )


def pool_participants(samples: pl.DataFrame, cohort: Cohort, output: str = MAIN_OUTPUT) -> pl.DataFrame:
    """Average over samples, then over repeats.

    The columns are `participant`, the target's `column` and `score_columns`, and `spread`, the standard
    deviation over repeats.
    """
    target = cohort.target
    scores = pl.col(target.score_columns)
    pooled = (
        pool_samples(samples, "repeat", output=output, target=target)
        .group_by("participant")
        .agg(round_scores(scores.mean(), target), spread=pl.mean_horizontal(scores.std()).round(_DECIMALS))
    )
    values = cohort.participants.select("participant", target.column)
    return values.join(pooled, on="participant", maintain_order="left")


def round_scores(scores: pl.Expr, target: Target) -> pl.Expr:
    """Round probabilities to decimals, and an outcome, whose unit is arbitrary, to significant digits."""
    return scores.round(_DECIMALS) if target.class_names else scores.round_sig_figs(_SIGNIFICANT_DIGITS)
