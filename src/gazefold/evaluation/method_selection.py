"""Resolution of the `methods` argument of `cross_validate` and `run` to method objects."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

from gazefold.config.study import Study
from gazefold.core.cohort import Cohort
from gazefold.exceptions import InputError, format_quoted_list
from gazefold.methods.base import Method
from gazefold.methods.registry import create_method, list_method_names, resolve_auto_name
lazy from gazefold.methods.sklearn.method import SklearnMethod

ALL_METHODS = "all"
DEFAULT_METHOD = "auto"


@runtime_checkable
class Estimator(Protocol):
    """A scikit-learn classifier, regressor or pipeline."""

    def fit(self, *args: Any, **kwargs: Any) -> Any: ...

    def get_params(self, deep: bool = True) -> dict[str, Any]: ...


Methods = str | Method | Estimator | Sequence[str | Method | Estimator]


@dataclass(frozen=True)
class SelectedMethod:
    """A method to evaluate. An optional one is skipped if its extra or pretrained weights are missing."""

    method: Method
    is_optional: bool = False


def validate_method_names(methods: Methods, study: Study, device: str) -> None:
    """Raise `InputError` for an unknown method name or setting. No data is read."""
    names = [item for item in _convert_to_list(methods) if isinstance(item, str) and item != ALL_METHODS]
    for name in (*study.methods, *names):
        create_method(name, study.methods, device)


def find_applicable_methods(study: Study, cohort: Cohort, device: str) -> list[Method]:
    """Return the registered methods that support the cohort's data and target."""
    methods = (create_method(name, study.methods, device) for name in list_method_names())
    return [
        method
        for method in methods
        if cohort.target.kind in method.target_kinds and method.lacks(cohort.recordings) is None
    ]


def resolve_auto_method(method: str | Method, cohort: Cohort) -> str | Method:
    """Replace `"auto"` with the method that it denotes for the cohort's data."""
    return resolve_auto_name(cohort.recordings) if method == DEFAULT_METHOD else method


def select_methods(methods: Methods, study: Study, cohort: Cohort, device: str) -> list[SelectedMethod]:
    """Resolve names and `"all"`, in the order requested. A repeated name is selected once."""
    requested = _convert_to_list(methods)
    selected: dict[str, SelectedMethod] = {}
    for item in (resolve_auto_method(item, cohort) for item in requested):
        if isinstance(item, Method):
            if item.label in selected:
                raise InputError(f'Two methods have the name "{item.label}". Method names must be unique.')
            selected[item.label] = SelectedMethod(item)
        elif item == ALL_METHODS:
            for method in find_applicable_methods(study, cohort, device):
                selected.setdefault(method.label, SelectedMethod(method, method.label not in requested))
        else:
            method = create_method(item, study.methods, device)
            selected.setdefault(method.label, SelectedMethod(method))
    if not selected:
        raise InputError("No method is applicable to this study. `gazefold check` lists the data read.")
    for label, choice in selected.items():
        if cohort.target.kind not in choice.method.target_kinds:
            names = [method.label for method in find_applicable_methods(study, cohort, device)]
            estimator = f"a scikit-learn {'classifier' if cohort.target.class_names else 'regressor'}"
            raise InputError(
                f'Method "{label}" cannot predict {cohort.target.description}.'
                + (f" Use {format_quoted_list(names)}, or {estimator}." if names else "")
            )
    return list(selected.values())


def wrap_estimator(method: str | Method | Estimator) -> str | Method:
    """Return a bare scikit-learn estimator as a `SklearnMethod`, and any other argument unchanged."""
    if isinstance(method, str | Method):
        return method
    if isinstance(method, type) or not isinstance(method, Estimator):
        raise InputError(f"The method is {method!r}; expected a name, a Method or a scikit-learn estimator.")
    return SklearnMethod(method)


def _convert_to_list(methods: Methods) -> list[str | Method]:
    items = (
        [methods] if isinstance(methods, str | Estimator) or not isinstance(methods, Iterable) else methods
    )
    return [wrap_estimator(item) for item in items] or [DEFAULT_METHOD]
