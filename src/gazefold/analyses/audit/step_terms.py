"""A kernel term for abrupt changes of a method's scores along a confounder, such as recording batches."""

from collections.abc import Sequence

import numpy as np
lazy from sklearn.tree import DecisionTreeRegressor

from gazefold.analyses.audit.gaussian_process import compute_loo_residuals
from gazefold.analyses.audit.kernel_terms import LINEAR_PENALTY, KernelTerm

_MIN_LEAF_SIZE = 3
# Times log(n) / n and the residual variance: about the largest gain of a split in pure noise.
_SPLIT_PENALTY = 2.0


def add_step_term(terms: Sequence[KernelTerm], scores: np.ndarray, seed: int) -> Sequence[KernelTerm]:
    """Append the leaves of a pruned regression tree of `scores` on the confounder, if it has any splits.

    Smooth terms leave errors at a step, which the target shares and which would count as added value. The
    tree does not use the target, so it cannot create an association.
    """
    columns = [term.features for term in terms if term.features.shape[1] == 1]
    if not columns or not np.ptp(scores):
        return terms
    inputs, count = np.hstack(columns), len(scores)
    penalty = _SPLIT_PENALTY * np.log(count) / count * compute_loo_residuals(terms, scores, seed).var()
    tree = DecisionTreeRegressor(min_samples_leaf=_MIN_LEAF_SIZE, ccp_alpha=penalty, random_state=0)
    leaves = tree.fit(inputs, scores / scores.std()).apply(inputs)
    if not np.ptp(leaves):
        return terms
    indicators = leaves[:, None] == np.unique(leaves)
    return [*terms, KernelTerm(indicators - indicators.mean(axis=0), LINEAR_PENALTY)]
