"""The `demo` workflow."""

import tempfile
from pathlib import Path

from gazefold.config.study import read_study
from gazefold.core.cohort import Cohort
from gazefold.core.provenance import collect_provenance
from gazefold.simulation.study import simulate_study
from gazefold.workflows.results import Results
from gazefold.workflows.run import Methods, evaluate_study
lazy from gazefold.analyses.planned.analysis import select_analyses
lazy from gazefold.workflows.analyze import write_analyses

ANALYSES_DIRECTORY_NAME = "analyses"
_EYES: dict[str, object] = {"measure": "aoi_share", "aoi": "eyes", "compare": "group"}
_ANALYSES: list[dict[str, object]] = [
    {"name": "eyes", "type": "window", "covariates": "age"} | _EYES,
    {"name": "eyes-over-time", "type": "time-course", "bin_ms": 500} | _EYES,
]


def demo(methods: Methods = "auto", out: str | Path = "results") -> Results:
    """Simulate the tracker exports of 60 participants, and evaluate methods on them.

    Two planned analyses of the same data are written to the subdirectory `analyses`.

    Parameters
    ----------
    methods : str, Method or sequence of them, default "auto"
        Methods to evaluate, as in `run`.
    out : str or Path, default "results"
        Output directory.

    Returns
    -------
    Results
        The same result as `run`.
    """
    with tempfile.TemporaryDirectory(prefix="gazefold-demo-") as study_directory:
        study = read_study(simulate_study(study_directory))
        return evaluate_study(study, methods, Path(out), "demo", extend_output=_write_analyses)


def _write_analyses(cohort: Cohort, output_directory: Path) -> None:
    configs = select_analyses(cohort.resolved_study, _ANALYSES)
    provenance = collect_provenance(cohort.resolved_study.model_copy(update={"analyses": configs}), cohort)
    write_analyses(cohort, configs, provenance, output_directory / ANALYSES_DIRECTORY_NAME)
