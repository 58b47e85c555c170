"""Evaluation of any scikit-learn estimator on gazefold's features and folds."""

import logging
from typing import Any, Self

import numpy as np
import polars as pl
import sklearn
from scipy.special import expit, softmax
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from gazefold._utils.cache import Arrays
from gazefold._utils.formatting import join_phrases
from gazefold.core.cohort import Recordings
from gazefold.core.target import ContinuousTarget, Target, create_target
from gazefold.exceptions import InputError
from gazefold.methods._contrasts import build_score_table
from gazefold.methods._tabular.extraction import extract_participant_features
from gazefold.methods._tabular.scaler import FeatureScaler
from gazefold.methods.base import Method
from gazefold.methods.fitting import Prepared, State, TrainingSet
from gazefold.methods.sklearn.serialization import (
    deserialize_estimator,
    find_row_storing_estimators,
    serialize_estimator,
)

logger = logging.getLogger(__name__)

# The key of the fitted estimator in `State.cache`, and of its serialization in `State.arrays`.
_ESTIMATOR_KEY = "estimator"
_PROBE_ROW_COUNT, _PROBE_TOLERANCE = 32, 1e-6


class SklearnMethod(Method):
    """A scikit-learn estimator on the standardized features of `features.csv`.

    Classes are balanced by sample weights or, if the classifier does not accept them, by oversampling.

    Parameters
    ----------
    classifier : estimator
        A classifier or pipeline with `predict_proba` or `decision_function`, or a regressor for a
        continuous outcome. Each fit uses a clone.
    name : str, optional
        The method's name in results. The default is the classifier's class name.
    store_participants : bool, default False
        Whether `train` may save an estimator, such as `SVC` or `KNeighborsClassifier`, that keeps the
        features and labels of its training participants. The model file is then participant data.
    """

    wraps_user_code = True

    def __init__(self, classifier: Any, name: str | None = None, *, store_participants: bool = False) -> None:
        self.name = name or type(classifier).__name__
        self.description = f"Standardised features were entered into {' '.join(repr(classifier).split())}."
        self.classifier, self.store_participants = classifier, store_participants
        is_classifier = hasattr(classifier, "predict_proba") or hasattr(classifier, "decision_function")
        self.target_kinds = ("binary", "multiclass") if is_classifier else ("continuous",)
        super().__init__()

    @classmethod
    def from_state(cls, state: State, name: str) -> Self:
        """Restore the method of a saved model from the result of `export_state`."""
        method = cls(_get_estimator(state), name)
        method.description = state.values["description"]
        return method

    def prepare(self, recordings: Recordings) -> Arrays:
        return extract_participant_features(recordings)

    def fit(self, training: TrainingSet, seed: int) -> State:
        scaler, table = FeatureScaler.fit_transform(training.prepared, training.groups)
        x, labels = table.values, training.labels
        model = clone(self.classifier)
        parameters = model.get_params()
        model.set_params(
            **{
                key: seed
                for key, value in parameters.items()
                if key.endswith("random_state") and value is None
            }
        )
        # The softmax in `predict` needs one decision value for each class, not for each pair.
        model.set_params(**{key: "ovr" for key in parameters if key.endswith("decision_function_shape")})
        # The classes are balanced below, and `class_weight` would apply the correction twice.
        model.set_params(**{key: None for key in parameters if key.endswith("class_weight")})
        if not training.target.class_names:
            model.fit(x, labels)
        elif has_fit_parameter(model, "sample_weight"):
            model.fit(x, labels, sample_weight=training.weights)
        else:
            rows = _sample_balanced_rows(labels, seed)
            model.fit(x[rows], labels[rows])
        target = training.target
        # Random rows on the scale of the features, which are no participant's.
        probe_rows = np.random.default_rng(seed).normal(size=(_PROBE_ROW_COUNT, x.shape[1])) * x.std(axis=0)
        state = scaler.to_state(
            {"probe_rows": probe_rows},
            classes=list(target.class_names),
            outcome=target.name if isinstance(target, ContinuousTarget) else None,
        )
        state.cache[_ESTIMATOR_KEY] = model
        return state

    def predict(self, state: State, prepared: Prepared) -> pl.DataFrame:
        x, target = FeatureScaler.from_state(state).transform(prepared), _get_target(state)
        return build_score_table(list(prepared), target, _compute_scores(_get_estimator(state), x, target))

    def check_saveable(self) -> None:
        serialize_estimator(self.classifier)
        if not self.store_participants and (names := find_row_storing_estimators(self.classifier)):
            raise InputError(
                f"{join_phrases(names)} would copy the features of training participants into the model "
                "file. Use an estimator that stores only parameters, such as LinearSVC, Ridge or a random "
                "forest. To accept that the file is participant data, pass "
                "gazefold.SklearnMethod(estimator, store_participants=True)."
            )

    def has_participant_data(self) -> bool:
        return bool(find_row_storing_estimators(self.classifier))

    def export_state(self, state: State) -> State:
        estimator = _get_estimator(state)
        arrays = {
            _ESTIMATOR_KEY: np.frombuffer(serialize_estimator(estimator), np.uint8),
            "probe_scores": _compute_scores(estimator, state.arrays["probe_rows"], _get_target(state)),
        }
        values = {"description": self.description, "scikit-learn": sklearn.__version__}
        exported_state = State(state.arrays | arrays, state.values | values)
        _restore_estimator(exported_state)  # a file that cannot be opened must not be written
        return exported_state


def _get_target(state: State) -> Target:
    return create_target(state.values["classes"], state.values["outcome"])


def _compute_scores(estimator: Any, x: np.ndarray, target: Target) -> np.ndarray:
    if not target.class_names:
        return np.ravel(estimator.predict(x))
    if hasattr(estimator, "predict_proba"):
        return estimator.predict_proba(x)[:, 1] if target.kind == "binary" else estimator.predict_proba(x)
    decisions = estimator.decision_function(x)
    return expit(decisions) if target.kind == "binary" else softmax(decisions, axis=1)


def _get_estimator(state: State) -> Any:
    if _ESTIMATOR_KEY not in state.cache:
        state.cache[_ESTIMATOR_KEY] = _restore_estimator(state)
    return state.cache[_ESTIMATOR_KEY]


def _restore_estimator(state: State) -> Any:
    """Open a saved estimator. Raise InputError unless it reproduces its scores of the probe rows."""
    saved_version, expected = state.values["scikit-learn"], state.arrays["probe_scores"]
    try:
        estimator = deserialize_estimator(state.arrays[_ESTIMATOR_KEY].tobytes())
        actual = _compute_scores(estimator, state.arrays["probe_rows"], _get_target(state))
        np.testing.assert_allclose(actual, expected, _PROBE_TOLERANCE, _PROBE_TOLERANCE)
    except InputError:
        raise
    except Exception as error:  # scikit-learn does not define how another version's estimator fails
        raise InputError(
            f"The estimator was saved with scikit-learn {saved_version}, and does not reproduce its scores "
            f"with version {sklearn.__version__}. "
            f"Install scikit-learn=={saved_version}, or train the model again."
        ) from error
    if saved_version != sklearn.__version__:
        logger.warning(
            "The estimator was saved with scikit-learn %s. Version %s reproduces its scores of %d test rows.",
            saved_version,
            sklearn.__version__,
            len(expected),
        )
    return estimator


def _sample_balanced_rows(labels: np.ndarray, seed: int) -> np.ndarray:
    """Return row indices that oversample each class to the size of the largest one."""
    rng, class_size = np.random.default_rng(seed), np.bincount(labels).max()
    return np.concatenate(
        [
            np.resize(rng.permutation(np.flatnonzero(labels == label)), class_size)
            for label in np.unique(labels)
        ]
    )
