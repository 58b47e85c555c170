"""The `zones` workflow: load a study, find its behavioral zones, and write the results."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import polars as pl

from gazefold._utils.identifiers import normalize_identifier
from gazefold._utils.output import write_csv, write_json
from gazefold._utils.staging import REPORT_FILE_NAMES, stage_output_directory
from gazefold.analyses.summary.analysis import build_cohort_section
from gazefold.analyses.zones.analysis import NO_SAMPLES_MESSAGE, ZoneAnalysis
from gazefold.analyses.zones.result import ZoneResult
from gazefold.analyses.zones.sections import build_zone_section
from gazefold.analyses.zones.settings import ZoneSettings
from gazefold.config.base import validate_model
from gazefold.config.study import Study, read_study
from gazefold.core.cohort import Cohort
from gazefold.core.provenance import Provenance, collect_provenance
from gazefold.exceptions import InputError, format_quoted_list
from gazefold.preprocessing.cohort import load_cohort_in_batches
from gazefold.report.document import Report

_OUTPUT_FILE_NAMES = (*REPORT_FILE_NAMES, "windows.csv", "participant_zones.csv")


class ZoneRunResult(Provenance, ZoneResult):
    """The contents of `results.json`: the zones, the selected group, and the provenance."""

    format: Literal[1] = 1
    """Version of the schema. It changes when a key is removed or changes its meaning."""
    group: str | None = None
    """The only group that was analyzed, as `--group` named it, or null for all participants."""


@dataclass(frozen=True)
class ZoneOutput:
    """The result of `find_zones`, and the directory of its files."""

    output_directory: Path
    result: ZoneRunResult

    @cached_property
    def figures(self) -> dict[str, Any]:
        """The contents of `results.json`."""
        return self.result.to_dict()

    @property
    def windows(self) -> pl.DataFrame:
        """The contents of `windows.csv`."""
        return self.result.window_table

    @property
    def participants(self) -> pl.DataFrame:
        """The contents of `participant_zones.csv`."""
        return self.result.participant_table

    @property
    def report(self) -> Path:
        """The path of `report.html`."""
        return self.output_directory / "report.html"

    def __repr__(self) -> str:
        window_counts = {zone.zone: zone.windows for zone in self.result.zones}
        return f"ZoneOutput(window_counts={window_counts}, report={str(self.report)!r})"

    def _repr_html_(self) -> str:
        rows = [zone.model_dump(exclude={"mean", "deviation"}) | zone.mean for zone in self.result.zones]
        return pl.DataFrame(rows)._repr_html_()


def find_zones(
    study: str | Path,
    out: str | Path = "results",
    *,
    group: str | None = None,
    as_published: bool = False,
    covariates: str | Sequence[str] = (),
    window_ms: int = 1000,
    clusters: int = 4,
    seed: int | None = None,
) -> ZoneOutput:
    """Cluster fixed-length gaze windows into behavioral zones, and write the tables and the report.

    Parameters
    ----------
    study : str or Path
        The study file, or its directory.
    out : str or Path, default "results"
        Output directory.
    group : str, optional
        Analyze only this group of the participant sheet.
    as_published : bool, default False
        Treat lost samples as gaze at the exported position, for comparison with the paper.
    covariates : str or sequence of str, default ()
        Numeric sheet columns to correlate with the zones, in addition to the study's `covariates`.
    window_ms : int, default 1000
        Window length in ms, from 100 to 60,000.
    clusters : int, default 4
        Number of zones, from 2 to 12.
    seed : int, optional
        Random seed. The default is the study's `[evaluation] seed`.

    Returns
    -------
    ZoneOutput
        The typed `result`, its serialization `figures`, the tables, and the path of the report.
    """
    covariate_names = [covariates] if isinstance(covariates, str) else list(covariates)
    config = _add_covariates(read_study(study), covariate_names)
    seed = config.evaluation.seed if seed is None else seed
    options = {"as_published": as_published, "window_ms": window_ms, "clusters": clusters, "seed": seed}
    analysis = ZoneAnalysis(validate_model(ZoneSettings, options, "zones"))
    if not config.gaze:
        raise InputError(f"{config.path}: {NO_SAMPLES_MESSAGE}")
    with stage_output_directory(Path(out), "zones", _OUTPUT_FILE_NAMES) as staging_directory:
        gaze_config = config.model_copy(update={"fixations": [], "scanpath_images": [], "faces": []})
        # The system's temporary directory may be in memory.
        with tempfile.TemporaryDirectory(dir=staging_directory) as scratch_directory:
            cohort, batches = load_cohort_in_batches(
                gaze_config, Path(scratch_directory), as_written=as_published
            )
            _validate_numeric_covariates(cohort, covariate_names, config)
            if group is not None:
                cohort = _select_group(cohort, group, config)
            zones, provenance = (
                analysis.compute_in_batches(cohort, batches),
                collect_provenance(config, cohort),
            )
        result = ZoneRunResult(**dict(zones), **dict(provenance), group=group)
        write_zone_results(result, staging_directory)
    return ZoneOutput(Path(out), result)


def write_zone_results(result: ZoneRunResult, output_directory: Path) -> None:
    """Write the two tables, `results.json` and the report."""
    write_csv(result.window_table, output_directory / "windows.csv")
    write_csv(result.participant_table, output_directory / "participant_zones.csv")
    write_json(result.to_dict(), output_directory / "results.json")
    title = f"{result.cohort.name}: {result.group}" if result.group else result.cohort.name
    kind = "gazefold report: behavioural zones" + (", as published" if result.settings.as_published else "")
    sections = [build_zone_section(result), build_cohort_section(result.cohort)]
    Report(title, sections, kind).write_html(output_directory)


def _add_covariates(study: Study, column_names: list[str]) -> Study:
    if not column_names:
        return study
    if study.participants is None:
        raise InputError(
            f"{study.path}: [participants] is missing; it is required for the covariates "
            f"{format_quoted_list(column_names, conjunction='and')}."
        )
    covariates = [*study.participants.covariates, *column_names]
    return study.model_copy(
        update={"participants": study.participants.model_copy(update={"covariates": covariates})}
    )


def _validate_numeric_covariates(cohort: Cohort, column_names: list[str], study: Study) -> None:
    for column in cohort.covariates.select(*dict.fromkeys(column_names)):
        if not column.dtype.is_numeric():
            is_invalid = column.str.replace(",", ".").cast(pl.Float64, strict=False).is_null()
            invalid_values = column.filter(is_invalid).drop_nulls().unique(maintain_order=True)
            raise InputError(
                f'{study.path}: covariate "{column.name}" contains '
                f"{format_quoted_list(invalid_values, 3, 'and')}; expected numbers."
            )


def _select_group(cohort: Cohort, group: str, study: Study) -> Cohort:
    available_groups = cohort.participants["group"].drop_nulls().unique().sort()
    if available_groups.is_empty():
        raise InputError(f'{study.path}: group is "{group}", but no participant has a [participants] label.')
    matches = [name for name in available_groups if normalize_identifier(name) == normalize_identifier(group)]
    if not matches:
        raise InputError(
            f'{study.path}: group is "{group}"; expected {format_quoted_list(available_groups)}.'
        )
    excluded_ids = cohort.participants.filter(pl.col("group").ne_missing(matches[0]))["participant"]
    return cohort.exclude_participants(dict.fromkeys(excluded_ids, f"not in the group {matches[0]}"))
