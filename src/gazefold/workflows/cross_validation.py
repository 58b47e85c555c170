"""Cross-validation of a cohort that has passed the checks against data leakage."""

from gazefold.analyses.audit.duplicates.check import check_duplicates
from gazefold.analyses.audit.unused_families import check_family_columns
from gazefold.config.study import Study
from gazefold.core.cohort import Cohort
from gazefold.evaluation.experiment import CrossValidation, cross_validate_methods
from gazefold.evaluation.method_selection import DEFAULT_METHOD, Methods
from gazefold.exceptions import InputError


def cross_validate(
    study: Study,
    cohort: Cohort,
    methods: Methods = DEFAULT_METHOD,
    *,
    device: str = "auto",
    scheduler: str | None = None,
) -> CrossValidation:
    """Cross-validate methods on the same participant-level folds. No result file is written.

    Parameters
    ----------
    study : Study
        Supplies the `[evaluation]` and `[methods]` settings.
    cohort : Cohort
        The labeled participants and their recordings, from `load_cohort`.
    methods : str, Method or sequence of them, default "auto"
        Method names, method objects or scikit-learn estimators.
        `"all"` selects every method that is applicable to the data.
    device : str, default "auto"
        PyTorch device for neural networks, such as "cpu" or "cuda".
    scheduler : str, optional
        Address of a Dask scheduler. By default, fits run on this machine.

    Returns
    -------
    CrossValidation

    Raises
    ------
    InputError
        If a recording appears under two IDs, the sheet has an unused family column, a class is too small,
        or a named method cannot run.
    """
    if study.participants and not study.has_target:
        raise InputError(
            f"{study.path}: methods need a target. Under [participants], set label and positive, "
            "label and classes, or outcome."
        )
    check_family_columns(study, cohort)
    check_duplicates(cohort)
    return cross_validate_methods(study, cohort, methods, device=device, scheduler=scheduler)
