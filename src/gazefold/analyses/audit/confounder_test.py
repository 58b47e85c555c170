"""The full confounder test (Spisak, 2022): is a prediction independent of the label, given a confounder?"""

import numpy as np

_PERMUTATION_COUNT = 2000


def sample_conditional_permutations(
    log_odds: np.ndarray, positive_count: int, seed: int, permutation_count: int = _PERMUTATION_COUNT
) -> np.ndarray:
    """Sample label vectors with `positive_count` positives, with probability proportional to their odds.

    Returns an array of shape (permutations, participants). Binary labels follow the conditional Bernoulli
    distribution, which can be sampled exactly and sequentially; the general test needs a Markov chain.
    """
    # log_totals[i, k + 1]: log of the summed odds of all assignments of k positives to rows i and later.
    log_totals = np.full((len(log_odds) + 1, positive_count + 2), -np.inf)
    log_totals[-1, 1] = 0
    for row in reversed(range(len(log_odds))):
        log_totals[row, 1:] = np.logaddexp(log_totals[row + 1, 1:], log_odds[row] + log_totals[row + 1, :-1])
    # Each row of uniform variates is overwritten by its labels, to save memory.
    samples = np.random.default_rng(seed).random((len(log_odds), permutation_count))
    remaining = np.full(permutation_count, positive_count)
    for row, uniform in enumerate(samples):
        log_probability = log_odds[row] + log_totals[row + 1, remaining] - log_totals[row, remaining + 1]
        is_positive = uniform < np.exp(log_probability)
        samples[row] = is_positive
        remaining -= is_positive
    return samples.T


def run_full_confounder_test(
    labels: np.ndarray,
    prediction: np.ndarray,
    log_odds: np.ndarray,
    seed: int,
    permutation_count: int = _PERMUTATION_COUNT,
) -> float:
    """Return the p value of the R² between `prediction` and `labels`, given the confounder's `log_odds`."""
    centered = prediction - prediction.mean()
    permutations = sample_conditional_permutations(log_odds, int(labels.sum()), seed, permutation_count)
    exceedance_count = (np.abs(permutations @ centered) >= abs(labels @ centered) - 1e-9).sum()
    return float((1 + exceedance_count) / (1 + permutation_count))
