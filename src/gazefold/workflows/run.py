"""The `run` workflow: load a study, cross-validate, audit and report."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from gazefold._utils.output import write_csv
from gazefold._utils.staging import stage_output_directory
from gazefold._utils.workers import map_tasks
from gazefold.config.base import validate_model
from gazefold.config.evaluation import EvaluationConfig
from gazefold.config.study import Study, read_study
from gazefold.core.cohort import Cohort
from gazefold.evaluation.method_selection import Methods, find_applicable_methods, validate_method_names
from gazefold.preprocessing.cohort import load_cohort
from gazefold.workflows.cross_validation import cross_validate
from gazefold.workflows.results import Results
from gazefold.workflows.run_output import OUTPUT_FILE_NAMES, build_predictions_table, write_run_output
from gazefold.workflows.run_result import RunResult


def run(
    study: str | Path,
    methods: Methods = "auto",
    out: str | Path = "results",
    *,
    seed: int | None = None,
    repeats: int | None = None,
    device: str = "auto",
    scheduler: str | None = None,
) -> Results[RunResult]:
    """Cross-validate methods on a study, audit them, and write the report and tables.

    Parameters
    ----------
    study : str or pathlib.Path
        A study file, or the directory that contains `study.toml`.
    methods : str, Method or sequence of them, default "auto"
        Method names, method objects or scikit-learn estimators.
        `"all"` selects every method that is applicable to the data.
    out : str or pathlib.Path, default "results"
        Output directory. Files of an earlier run are replaced only if this one succeeds.
    seed, repeats : int, optional
        Override the values under `[evaluation]` in the study file.
    device : str, default "auto"
        PyTorch device for neural networks, such as "cpu" or "cuda".
    scheduler : str, optional
        Address of a Dask scheduler. By default, fits run on this machine.

    Returns
    -------
    Results
        Its `result` is a `RunResult`.

    Raises
    ------
    InputError
        If the study, its data or an argument is invalid.
    """
    config = _override_evaluation(read_study(study), seed=seed, repeats=repeats)
    return evaluate_study(config, methods, Path(out), "run", device=device, scheduler=scheduler)


def evaluate_study(
    config: Study,
    methods: Methods,
    output_directory: Path,
    command: str,
    *,
    device: str = "auto",
    scheduler: str | None = None,
    extend_output: Callable[[Cohort, Path], None] | None = None,
) -> Results[RunResult]:
    """Run the workflow, and record `command` as the author of its files and those of `extend_output`."""
    validate_method_names(methods, config, device)
    with stage_output_directory(output_directory, command, OUTPUT_FILE_NAMES) as directory:
        cohort = load_cohort(config)
        extension = map_tasks(partial(extend_output, cohort), [directory]) if extend_output else ()
        evaluation = cross_validate(config, cohort, methods, device=device, scheduler=scheduler)
        applicable_names = [method.label for method in find_applicable_methods(config, cohort, device)]
        other_methods = [name for name in applicable_names if name not in evaluation.methods]
        result = write_run_output(evaluation, directory, other_methods=other_methods)
        predictions = build_predictions_table(evaluation, result)
        write_csv(predictions, directory / "predictions.csv")
        list(extension)  # a worker may have begun it already
    return Results(output_directory, result, predictions)


def _override_evaluation(study: Study, **overrides: int | None) -> Study:
    values = study.evaluation.model_dump() | {
        key: value for key, value in overrides.items() if value is not None
    }
    return study.model_copy(update={"evaluation": validate_model(EvaluationConfig, values, "evaluation")})
