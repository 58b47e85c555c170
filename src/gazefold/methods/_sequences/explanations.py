"""The explanation of a method that attributes a score to whole trials."""

import numpy as np
import polars as pl
from scipy.special import logit

from gazefold.core.target import DECISION_THRESHOLD
from gazefold.methods._sequences.encoder import concatenate_arrays
from gazefold.methods.fitting import Prepared
from gazefold.methods.reporting import ExplanationContext
from gazefold.report.scanpath_panels import build_scanpath_section
from gazefold.report.section import Section


def distribute_log_odds(samples: pl.DataFrame, prepared: Prepared) -> pl.DataFrame:
    """Return one row per fixation, with an equal share of the `log_odds` of its trial in `samples`."""
    lengths = concatenate_arrays(prepared, "lengths")
    log_odds = logit(samples["probability"].to_numpy().clip(1e-9, 1 - 1e-9))
    shares = samples.select("participant", log_odds=log_odds / lengths)
    return shares[np.repeat(np.arange(len(lengths)), lengths)]


def build_trial_explanation(context: ExplanationContext) -> Section:
    negative, positive = context.class_names
    contributions = context.explanations["fixations"].with_row_index("fixation")
    legend = f"Orange trials leaned toward {positive}, and blue ones toward {negative}."
    return Section(
        __package__,
        "trial_explanation.html",
        {
            "positive": positive,
            "trial_count": context.samples.height,
            "positive_count": (context.samples["probability"] >= DECISION_THRESHOLD).sum(),
            "scanpaths": build_scanpath_section(context.recordings, contributions, legend),
        },
    )
