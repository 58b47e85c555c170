"""Conversion of a scikit-learn estimator to bytes and back with skops, which uses no pickle."""

import copy
import warnings
from collections.abc import Iterable
from importlib import import_module
from typing import Any

from sklearn.exceptions import InconsistentVersionWarning
lazy import skops.io

from gazefold.exceptions import InputError, format_quoted_list

# skops calls any trusted name with arguments from the file. Whole packages therefore cannot be trusted:
# NumPy has functions that unpickle or execute text, and SciPy's distributions execute their stored state.
_TRUSTED_NAMES = {"numpy.dtype", "numpy.mean", "numpy.median", "numpy.clip", "numpy.nan_to_num"}
# The classes that these modules define hold only numeric parameters.
_TRUSTED_MODULES = {
    "scipy.interpolate._bsplines",
    "sklearn._loss.loss",
    "sklearn.calibration",
    "sklearn.cluster._bisect_k_means",
    "sklearn.ensemble._hist_gradient_boosting.predictor",
    "sklearn.gaussian_process._gpc",
    "sklearn.gaussian_process.kernels",
    "sklearn.metrics._dist_metrics",
    "sklearn.model_selection._split",
    "sklearn.neighbors._ball_tree",
    "sklearn.neighbors._kd_tree",
    "sklearn.tree._tree",
    "sklearn.utils._bunch",
}
# Prediction uses none of these attributes.
_TRAINING_ATTRIBUTES = {
    # They can be arbitrary functions and objects.
    *("cv", "param_distributions", "score_func", "scorer_", "scoring"),
    *("_curve_scorer", "_kmeans_single", "_optimizer"),
    # They have a value for each training participant.
    *("cv_results_", "inlier_mask_", "oob_decision_function_", "oob_prediction_", "outliers_"),
    *("_sample_weight", "x_scores_", "y_scores_", "_x_scores", "_y_scores"),
}
# These estimators predict from a copy of their training rows. Their subclasses do too.
_ROW_STORING_CLASSES = {
    *("BaseLabelPropagation", "BaseLibSVM", "GaussianProcessClassifier", "GaussianProcessRegressor"),
    *("KernelPCA", "KernelRidge", "KNNImputer", "NeighborsBase", "Nystroem"),
    *("AffinityPropagation", "Isomap", "LocallyLinearEmbedding"),
}


def serialize_estimator(estimator: Any) -> bytes:
    """Serialize what `estimator` needs to predict. Raise InputError if that could not be opened safely."""
    estimator, components = _copy_with_components(estimator)
    for component in components:
        for name in _TRAINING_ATTRIBUTES & vars(component).keys():
            setattr(component, name, None)
    try:
        content = skops.io.dumps(estimator)
    except TypeError as error:
        raise InputError(f"The estimator cannot be saved: {error}") from None
    _require_trusted(skops.io.get_untrusted_types(data=content))
    return content


def deserialize_estimator(content: bytes) -> Any:
    """Construct an estimator. Raise InputError, before anything is constructed, for an untrusted type."""
    type_names = skops.io.get_untrusted_types(data=content)
    _require_trusted(type_names)
    # The caller compares the predictions, which is stricter than comparing the versions.
    with warnings.catch_warnings(action="ignore", category=InconsistentVersionWarning):
        return skops.io.loads(content, trusted=type_names)


def find_row_storing_estimators(estimator: Any) -> list[str]:
    """Return the class names of the estimators in `estimator` that keep their training rows."""
    classes = {type(component) for component in _copy_with_components(estimator)[1]}
    return sorted(
        cls.__name__ for cls in classes if _ROW_STORING_CLASSES & {base.__name__ for base in cls.__mro__}
    )


def _copy_with_components(estimator: Any) -> tuple[Any, list[Any]]:
    """Return a deep copy, and all estimators in that copy at any depth."""
    copies: dict[int, Any] = {}
    return copy.deepcopy(estimator, copies), [
        item for item in copies.values() if hasattr(type(item), "get_params")
    ]


def _require_trusted(type_names: Iterable[str]) -> None:
    if untrusted_names := [name for name in type_names if not _is_trusted(name)]:
        raise InputError(
            f"The estimator contains {format_quoted_list(untrusted_names, conjunction='and')}, which a model "
            "file cannot hold, because opening it could execute code. Expected only scikit-learn's own "
            "estimators, and NumPy's or SciPy's element-wise functions."
        )


def _is_trusted(type_name: str) -> bool:
    module_name, _, name = type_name.rpartition(".")
    if module_name not in _TRUSTED_MODULES:
        return type_name in _TRUSTED_NAMES
    member = getattr(import_module(module_name), name, None)
    return isinstance(member, type) and member.__module__ == module_name
