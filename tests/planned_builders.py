"""Simulated null studies and hand-built cohorts for the planned analyses."""

from functools import lru_cache

import numpy as np
import polars as pl
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import expit

from gazefold.analyses.planned.design import build_design
from gazefold.analyses.planned.observations import Observations
from gazefold.analyses.planned.variables import Variable
from gazefold.config.analyses import AnalysisConfig
from gazefold.config.study import read_study
from gazefold.preprocessing.cohort import load_cohort

GROUP_SIZES = (14, 26)
SAMPLES_PER_BIN = 6


@lru_cache(8)
def simulate_null_study(seed, bin_count=1, families=None, participant_deviation=0.6):
    """Return observations of an AOI share with the mean 0.5 everywhere, and the participants' families.

    The smaller group has 2 to 5 trials a condition and loses 40% of its samples; the larger has 4 to 10 and
    loses 10%. `families` is None, "concordant" (pairs in the smaller group) or "discordant" (across groups).
    """
    rng = np.random.default_rng(seed)
    is_case = np.repeat([True, False], GROUP_SIZES)
    family = np.arange(len(is_case))
    if families == "concordant":
        family[is_case] //= 2
    elif families == "discordant":
        family[GROUP_SIZES[0] : 2 * GROUP_SIZES[0]] = family[is_case]
    counts = np.where(
        is_case[:, None], rng.integers(2, 6, (len(family), 2)), rng.integers(4, 11, (len(family), 2))
    )
    participant, condition = np.divmod(np.repeat(np.arange(counts.size), counts.ravel()), 2)

    def draw_curves(count):
        return sliding_window_view(rng.normal(size=(count, 24)), 5, axis=1).sum(axis=2) / 5**0.5

    traits = 0.8 * draw_curves(len(family))[family] + 0.6 * draw_curves(len(family))
    slopes = draw_curves(counts.size)[2 * participant + condition]
    probability = expit(
        participant_deviation * (traits[participant] + 0.5 * slopes) + draw_curves(len(condition))
    )
    is_tracked = rng.random(probability.shape) > np.where(is_case[participant, None], 0.4, 0.1)
    tracked = SAMPLES_PER_BIN * is_tracked
    hits = rng.binomial(tracked, probability)
    tracked, hits = (array.reshape(len(array), bin_count, -1).sum(axis=2) for array in (tracked, hits))
    ids = pl.Series([f"P{index:02d}" for index in range(len(family))])
    trial = np.arange(len(participant)) - np.searchsorted(participant, participant)
    columns = {
        "group": pl.Series(np.where(is_case, "ASD", "TD"))[participant],
        "three_groups": pl.Series(np.where(is_case, "ASD", np.where(np.arange(len(ids)) % 2, "DD", "TD")))[
            participant
        ],
        "age": pl.Series(rng.normal(size=len(ids)) + is_case)[participant],
        "score": pl.Series(rng.exponential(size=len(ids)) + is_case)[participant],
        "condition": pl.Series(["a", "b"])[condition],
        "three_conditions": pl.Series(["a", "b", "c"])[trial % 3],
    }
    units = pl.DataFrame(
        {"participant": ids[participant], "visit": pl.Series(["1", "2"])[condition], "trial": trial}
    )
    variables = {
        name: Variable(name, values, None if values.dtype.is_float() else sorted(values.unique()))
        for name, values in columns.items()
    }
    observations = Observations(
        units.with_columns(stimulus=pl.col("trial").cast(pl.String)),
        hits / np.maximum(tracked, 1),
        tracked * 1.0,
        variables,
    )
    participants = pl.DataFrame({"participant": ids, "family": family.astype(str)})
    return observations.select_units(tracked.any(axis=1), "no tracking"), participants


def build_null_design(seed, families=None, **settings):
    config = AnalysisConfig(name="null", measure="aoi_share", aoi="face", **settings)
    observations, participants = simulate_null_study(
        seed, 20 if config.type == "time-course" else 1, families
    )
    return config, build_design(config, observations, participants, participants.select("participant"))


def load_score_cohort(directory, sheet, scores, participant_settings=""):
    """Write and load a sheet with the column `id`, and scores with the column `participant`."""
    sheet.write_csv(directory / "sheet.csv")
    scores.write_csv(directory / "scores.csv")
    visit = ', visit = "visit"' if "visit" in scores.columns else ""
    (directory / "study.toml").write_text(
        f'[participants]\nfile = "sheet.csv"\nid = "id"\n{participant_settings}\n'
        f'[[measures]]\nfiles = "scores.csv"\ncolumns = {{ participant = "participant"{visit} }}\n'
    )
    return load_cohort(read_study(directory), labelled=False)
