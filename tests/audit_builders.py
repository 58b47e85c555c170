"""Cohorts and evaluations with predetermined scores."""

from dataclasses import replace

import numpy as np
import polars as pl
from builders import build_fixation_cohort
from scipy.special import expit

from gazefold import Method
from gazefold.analyses.audit.analysis import audit_evaluation
from gazefold.config.study import Study
from gazefold.evaluation.experiment import cross_validate_methods
from gazefold.methods.base import scores
from gazefold.methods.fitting import State


class FixedScoreMethod(Method):
    """Predicts predetermined log odds, whatever the training data."""

    name = "given"

    def __init__(self, participant_ids, log_odds):
        super().__init__()
        self.log_odds = dict(zip(participant_ids, log_odds, strict=True))

    def prepare(self, recordings):
        return {}

    def fit(self, training, seed):
        return State()

    def predict(self, state, prepared):
        return scores(list(prepared), expit([self.log_odds[participant_id] for participant_id in prepared]))


def build_cohort(labels, covariates=None, **columns):
    """Build a cohort with identical trials and fixation times, so that only `columns` can confound."""
    cohort = build_fixation_cohort(len(labels), 0, trials=1, length=2, **columns)
    fixations = cohort.recordings.fixations.with_columns(duration_ms=200.0)
    return replace(
        cohort,
        participants=cohort.participants.with_columns(label=np.asarray(labels, dtype=int)),
        covariates=cohort.covariates.with_columns(pl.Series(*item) for item in (covariates or {}).items()),
        recordings=replace(cohort.recordings, fixations=fixations),
    )


def build_evaluation(cohort, method, **audit_settings):
    """Cross-validate `method`, which is a `Method` or an array of each participant's log odds."""
    method = method if isinstance(method, Method) else FixedScoreMethod(cohort.participant_ids, method)
    return cross_validate_methods(Study(audit=audit_settings), cohort, method)


def audit_scores(cohort, log_odds, **audit_settings):
    return audit_evaluation(build_evaluation(cohort, log_odds, **audit_settings))
