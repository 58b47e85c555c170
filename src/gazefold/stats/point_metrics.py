"""Classification metrics without intervals."""

from gazefold.core.result import Result, Statistic


class PointMetrics(Result):
    """The metrics of `compute_weighted_metrics`. An undefined metric is NaN."""

    roc_auc: Statistic
    """The area under the ROC curve."""
    accuracy: Statistic
    """The proportion of participants who are classified correctly."""
    balanced_accuracy: Statistic
    """The mean of sensitivity and specificity."""
    precision: Statistic
    """The proportion of cases among those classified as cases."""
    sensitivity: Statistic
    """The proportion of cases who are classified as cases."""
    specificity: Statistic
    """The proportion of controls who are classified as controls."""
    f1: Statistic
    """The harmonic mean of precision and sensitivity."""
    brier: Statistic
    """The mean squared error of the probabilities, with the classes weighted equally."""
