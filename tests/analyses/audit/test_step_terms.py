import numpy as np

from gazefold.analyses.audit.gaussian_process import compute_loo_residuals
from gazefold.analyses.audit.kernel_terms import ConfoundVariable, build_kernel_terms
from gazefold.analyses.audit.step_terms import add_step_term


def test_steps_remove_the_residual_correlation_at_the_edges_of_batches():
    correlations = {"smooth": [], "with steps": []}
    for seed in range(8):
        rng = np.random.default_rng(seed)
        days = rng.integers(0, 360, 60).astype(float)
        outcomes, scores = np.where(days // 60 % 2, 1, -1) + 0.4 * rng.normal(size=(2, 60))
        terms = build_kernel_terms([ConfoundVariable(days, is_numeric=True, is_categorical=True)])
        for name, selection in (("smooth", terms), ("with steps", add_step_term(terms, scores, 0))):
            residuals = [compute_loo_residuals(selection, values, 0) for values in (outcomes, scores)]
            correlations[name].append(np.corrcoef(residuals)[0, 1])
    assert abs(np.mean(correlations["with steps"])) < 0.2 < np.mean(correlations["smooth"])
