"""Tests of a measure over one time window, on participant means or by a mixed model."""

import math

import numpy as np

from gazefold.analyses.planned.design import Design
from gazefold.analyses.planned.result import Effect, Replication
from gazefold.analyses.planned.terms import Term
from gazefold.config.analyses import AnalysisConfig
from gazefold.stats.bootstrap import Interval
from gazefold.stats.contrasts import ContrastTest, EstimationError, compute_robust_test, require_full_rank
from gazefold.stats.mixed_model import MixedModel
from gazefold.stats.power import (
    compute_correlation_sample_size,
    compute_sample_size,
    standardize_contrast,
    standardize_slope,
)


def compute_window_effects(config: AnalysisConfig, design: Design) -> tuple[list[Effect], list[str]]:
    """Test every term of `design`. Also return notes on the model, as sentences."""
    if config.model == "mixed":
        model, notes = _fit_mixed_model(config, design)
        padding = [(0, 0), (0, design.unit_covariates.shape[1])]
        tests = [
            model.compute_test(np.pad(np.kron(term.between, term.within), padding)) for term in design.terms
        ]
        errors = [test.standard_error for test in tests]
    else:
        means, tests, errors, notes = design.compute_means()[..., 0] - (config.chance or 0), [], [], []
        for term in design.terms:
            responses = means @ term.within.T
            tests.append(
                compute_robust_test(
                    responses, design.matrix, term.between, design.family_codes, design.group_codes
                )
            )
            variance = np.linalg.lstsq(design.matrix, responses)[1].sum() / _count_residual_df(design)
            errors.append(math.sqrt(variance) * _compute_unit_error(design, term))
    return [
        _describe_test(config, design, *row) for row in zip(design.terms, tests, errors, strict=True)
    ], notes


def _fit_mixed_model(config: AnalysisConfig, design: Design) -> tuple[MixedModel, list[str]]:
    participants = design.observations.participant_codes
    conditions = np.eye(len(design.conditions))[design.condition_codes]
    cells = np.einsum("up,uc->upc", design.matrix[participants], conditions).reshape(len(participants), -1)
    matrix = np.hstack([cells, design.unit_covariates])
    require_full_rank(matrix, [*config.compare, *design.covariate_names])
    values = design.observations.values[:, 0] - (config.chance or 0)
    if np.linalg.lstsq(matrix, values)[1].sum() <= 1e-20 * np.sum(values**2):
        raise EstimationError("The model is singular: the measure does not vary enough between participants.")
    families = design.family_codes[participants]
    candidates = {
        "participant": participants,
        "participant by condition": participants * len(design.conditions) + design.condition_codes,
        "family": families,
        "family by condition": families * len(design.conditions) + design.condition_codes,
    }
    # A grouping is redundant if it equals an earlier one, or has one row in each level like the residual.
    groupings: dict[str, np.ndarray] = {}
    partitions = {np.arange(len(values)).tobytes()}
    for name, codes in candidates.items():
        _, first_rows, indices = np.unique(codes, return_index=True, return_inverse=True)
        if (partition := first_rows[indices].tobytes()) not in partitions:
            partitions.add(partition)
            groupings[name] = codes
    if not groupings:
        raise EstimationError('A mixed model needs repeated trials or visits. Use model = "means".')
    model = MixedModel.fit(values, matrix, groupings)
    notes = [f"The mixed model has random intercepts for: {'; '.join(model.groupings)}."]
    if omitted := [name for name in groupings if name not in model.groupings]:
        notes.append(f"Omitted because their variance was estimated as zero: {'; '.join(omitted)}.")
    return model, notes


def _count_residual_df(design: Design) -> int:
    return design.matrix.shape[0] - design.matrix.shape[1]


def _compute_unit_error(design: Design, term: Term) -> float:
    """Return the least-squares standard error of a contrast if the residual standard deviation is 1."""
    return float(np.linalg.norm(term.between @ np.linalg.pinv(design.matrix)))


def _compute_eta_squared(config: AnalysisConfig, design: Design, term: Term, test: ContrastTest) -> float:
    """Return partial η² from the sums of squares of the means or, for a mixed model, from its F value."""
    if config.model == "mixed":
        return 1 / (1 + test.df / (test.statistic * test.numerator_df))
    responses = design.compute_means()[..., 0] @ np.linalg.qr(term.within.T)[0]
    basis = np.linalg.qr((term.between @ np.linalg.pinv(design.matrix)).T)[0]
    explained = np.sum((basis.T @ responses) ** 2)
    return explained / (explained + np.linalg.lstsq(design.matrix, responses)[1].sum())


def _describe_test(
    config: AnalysisConfig, design: Design, term: Term, test: ContrastTest, classical_error: float
) -> Effect:
    effect = Effect(
        term=term.name,
        participants=len(design.matrix),
        estimate=test.estimate,
        low=test.estimate - test.margin,
        high=test.estimate + test.margin,
    )
    if not config.has_test:
        return effect
    update: dict[str, object] = {"statistic": test.statistic, "df": test.df, "p": test.p}
    if test.numerator_df > 1:
        size = Interval(value=_compute_eta_squared(config, design, term, test), low=math.nan, high=math.nan)
        update |= {"statistic_name": "F", "numerator_df": test.numerator_df, "effect_size_name": "partial η²"}
        return Effect(**dict(effect) | update | {"effect_size": size})
    group_count, residual_df = 2 ** len(term.between_variables), _count_residual_df(design)
    if term.is_slope:
        name, size = "r", standardize_slope(test, classical_error, residual_df)
    else:
        name = "dz" if term.within.min() < 0 and group_count == 1 else "d"
        size = standardize_contrast(test, classical_error / _compute_unit_error(design, term), residual_df)
    cautious_size = max(size.low, -size.high, 0)
    participants, cautious_participants = (
        compute_correlation_sample_size(value) if term.is_slope else compute_sample_size(value, group_count)
        for value in (size.value, cautious_size)
    )
    replication = Replication(
        participants=participants,
        cautious_participants=cautious_participants,
        is_per_group=group_count > 1 and not term.is_slope,
    )
    return Effect(
        **dict(effect) | update | {"effect_size_name": name, "effect_size": size, "replication": replication}
    )
