"""Binary classification metrics, vectorized over rows of participant weights."""

import numpy as np

from gazefold.core.result import Result
from gazefold.core.target import DECISION_THRESHOLD
from gazefold.stats.small_sample import Limits, compute_auc_limits, compute_mean_limits

# Up to this class size, one matrix product over all pairs is faster than cumulative sums over ranks.
_MAX_PAIRWISE_NEGATIVE_COUNT = 200


class ConfusionCounts(Result):
    """Numbers of participants in the cells of the confusion matrix."""

    true_positive: int
    """Cases who were classified as cases."""
    false_negative: int
    """Cases who were classified as controls."""
    false_positive: int
    """Controls who were classified as cases."""
    true_negative: int
    """Controls who were classified as controls."""


class RocCurve(Result):
    """Points of the ROC curve, one for each distinct score, starting at the origin."""

    false_positive_rate: list[float]
    """1 minus the specificity, at each threshold."""
    sensitivity: list[float]
    """The sensitivity at each threshold."""


def compute_weighted_auc(
    labels: np.ndarray, scores: np.ndarray, weights: np.ndarray, fixed_weights: np.ndarray | None = None
) -> np.ndarray:
    """Compute the ROC-AUC for each row of `weights`, times any `fixed_weights`. Tied pairs count 0.5."""
    fixed_weights = np.ones(len(labels)) if fixed_weights is None else fixed_weights
    is_negative, is_positive = labels == 0, labels == 1
    negative_weights, positive_weights = weights.T[is_negative], weights.T[is_positive]
    negative_fixed, positive_fixed = fixed_weights[is_negative], fixed_weights[is_positive]
    if len(negative_fixed) <= _MAX_PAIRWISE_NEGATIVE_COUNT:
        concordance = (np.sign(scores[is_positive, None] - scores[is_negative]) + 1) / 2
        weight_below = (concordance * negative_fixed) @ negative_weights
    else:
        order = np.argsort(scores[is_negative])
        cumulative = np.zeros((len(order) + 1, len(weights)))
        np.cumsum(negative_weights[order] * negative_fixed[order, None], axis=0, out=cumulative[1:])
        left, right = (
            np.searchsorted(scores[is_negative][order], scores[is_positive], side)
            for side in ("left", "right")
        )
        weight_below = (cumulative[left] + cumulative[right]) / 2
    return _divide_or_nan(
        positive_fixed @ (positive_weights * weight_below),
        (positive_fixed @ positive_weights) * (negative_fixed @ negative_weights),
    )


def compute_roc_auc(labels: np.ndarray, scores: np.ndarray) -> float:
    """Compute the ROC-AUC, or NaN if a class is absent."""
    return float(compute_weighted_auc(labels, scores, np.ones((1, len(labels))))[0])


def compute_roc_curve(labels: np.ndarray, scores: np.ndarray) -> RocCurve:
    """Compute the ROC curve. `labels` must contain both classes."""
    # Importing scikit-learn for its `roc_curve` would take 5% of a run.
    thresholds, ranks = np.unique(-scores, return_inverse=True)
    counts = (np.bincount(ranks[labels == label], minlength=len(thresholds)) for label in (0, 1))
    false_positive_rate, sensitivity = (np.r_[0, count.cumsum()] / count.sum() for count in counts)
    return RocCurve(false_positive_rate=false_positive_rate, sensitivity=sensitivity)


def compute_confusion_counts(labels: np.ndarray, probabilities: np.ndarray) -> ConfusionCounts:
    """Count the cells of the confusion matrix at `DECISION_THRESHOLD`."""
    tp, fn, fp, tn = (mask.sum() for mask in _compute_confusion_masks(labels, probabilities))
    return ConfusionCounts(true_positive=tp, false_negative=fn, false_positive=fp, true_negative=tn)


def compute_weighted_metrics(
    labels: np.ndarray, probabilities: np.ndarray, weights: np.ndarray
) -> dict[str, np.ndarray]:
    """Compute every metric for each row of `weights`. The Brier score is class-balanced, like training."""
    tp, fn, fp, tn = (weights @ mask for mask in _compute_confusion_masks(labels, probabilities))
    sensitivity, specificity = _divide_or_nan(tp, tp + fn), _divide_or_nan(tn, tn + fp)
    squared_errors = (probabilities - labels) ** 2
    positive_brier = _divide_or_nan(weights @ (squared_errors * labels), tp + fn)
    negative_brier = _divide_or_nan(weights @ (squared_errors * (1 - labels)), tn + fp)
    return {
        "roc_auc": compute_weighted_auc(labels, probabilities, weights),
        "accuracy": _divide_or_nan(tp + tn, tp + fn + fp + tn),
        "balanced_accuracy": (sensitivity + specificity) / 2,
        "precision": _divide_or_nan(tp, tp + fp),
        "sensitivity": sensitivity,
        "specificity": specificity,
        "f1": _divide_or_nan(2 * tp, 2 * tp + fp + fn),
        "brier": (positive_brier + negative_brier) / 2,
    }


def compute_metric_limits(labels: np.ndarray, probabilities: np.ndarray) -> dict[str, Limits]:
    """Compute the small-sample 95% limits of every metric, for independent participants."""
    is_case, is_flagged = labels == 1, probabilities >= DECISION_THRESHOLD
    is_correct, squared_errors = is_case == is_flagged, (probabilities - labels) ** 2
    # F1 is an increasing function of the Jaccard index, which is a proportion.
    jaccard_low, jaccard_high = compute_mean_limits(is_correct[is_case | is_flagged])
    return {
        "roc_auc": compute_auc_limits(
            compute_roc_auc(labels, probabilities), (~is_case).sum(), is_case.sum()
        ),
        "accuracy": compute_mean_limits(is_correct),
        "balanced_accuracy": compute_mean_limits(is_correct[is_case], is_correct[~is_case]),
        "precision": compute_mean_limits(is_correct[is_flagged]),
        "sensitivity": compute_mean_limits(is_correct[is_case]),
        "specificity": compute_mean_limits(is_correct[~is_case]),
        "f1": (2 * jaccard_low / (1 + jaccard_low), 2 * jaccard_high / (1 + jaccard_high)),
        "brier": compute_mean_limits(squared_errors[is_case], squared_errors[~is_case]),
    }


def _compute_confusion_masks(labels: np.ndarray, probabilities: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return masks of the true positives, false negatives, false positives and true negatives."""
    predicted, actual = probabilities >= DECISION_THRESHOLD, labels == 1
    return predicted & actual, ~predicted & actual, predicted & ~actual, ~predicted & ~actual


def _divide_or_nan(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    return np.divide(numerator, denominator, out=np.full(len(numerator), np.nan), where=denominator > 0)
