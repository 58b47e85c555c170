"""The `train` workflow: cross-validate a method, fit it on the whole cohort, and save it."""

import logging
from pathlib import Path
from typing import cast

from gazefold._utils.staging import write_atomically
from gazefold.config.study import Study, read_study
from gazefold.evaluation.method_selection import Estimator, resolve_auto_method, wrap_estimator
from gazefold.exceptions import InputError
from gazefold.methods.base import Method
from gazefold.methods.registry import create_method
from gazefold.persistence.model_card import ModelCardDict
from gazefold.persistence.model_file import is_model_file, save_model
from gazefold.persistence.training import build_model_card, fit_model
from gazefold.preprocessing.cohort import load_cohort
from gazefold.workflows.cross_validation import cross_validate

logger = logging.getLogger(__name__)


def train(
    study: str | Path,
    method: str | Method | Estimator = "auto",
    out: str | Path = "model.gazefold",
    *,
    device: str = "auto",
    scheduler: str | None = None,
) -> ModelCardDict:
    """Fit a method on all participants, and save it with its cross-validated performance.

    Parameters
    ----------
    study : str or Path
        Study file, or the directory that contains `study.toml`.
    method : str, Method or estimator, default "auto"
        Method name, optionally as `NAME:VARIANT`, a method object, or a scikit-learn estimator.
    out : str or Path, default "model.gazefold"
        Model file to write. An existing file is replaced only if it is a model.
    device : str, default "auto"
        PyTorch device for neural networks.
    scheduler : str, optional
        Address of a Dask scheduler for the cross-validation.

    Returns
    -------
    dict
        The model card.
    """
    study_config, output_path = read_study(study), Path(out)
    method = wrap_estimator(method)
    _resolve_saveable_method(method, study_config, device)  # fail before the data are read
    if output_path.exists() and not is_model_file(output_path):
        raise InputError(f"{output_path} exists and is not a gazefold model. Pass another path as -o.")
    with write_atomically(output_path) as staged_path:
        cohort = load_cohort(study_config)
        method = _resolve_saveable_method(resolve_auto_method(method, cohort), study_config, device)
        evaluation = cross_validate(study_config, cohort, method, scheduler=scheduler)
        card = build_model_card(evaluation, method.label)
        if card.has_participant_data:
            logger.warning("%s contains training participants' features. Protect it as their data.", out)
        logger.info("Fitting %s on the whole cohort", method.label)
        save_model(fit_model(method, cohort, card, evaluation.seed), staged_path)
    return cast(ModelCardDict, card.to_dict())


def _resolve_saveable_method(method: str | Method, study: Study, device: str) -> Method:
    if isinstance(method, str):
        method = create_method(method, study.methods, device)
    method.check_saveable()
    return method
