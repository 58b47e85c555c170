"""The `convert` workflow: exports to plain tables."""

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from gazefold._utils.manifest import Manifest
from gazefold._utils.output import write_csv
from gazefold._utils.staging import (
    stage_output_directory,
    stage_output_file,
)
from gazefold.config.base import validate_model
from gazefold.config.detection import DetectionConfig
from gazefold.config.sources import GazeSource, Screen
from gazefold.config.study import STUDY_FILE_NAME, Study, read_study
from gazefold.core.cohort import TRIAL_KEY, Recordings
from gazefold.core.exclusions import Exclusion
from gazefold.exceptions import InputError
from gazefold.features.aoi_metrics import compute_aoi_metrics
from gazefold.io.discovery.study_file import propose_sources
from gazefold.io.file_patterns import MatchedFile
from gazefold.preprocessing.loading.sources import FileFinder, find_source_files
from gazefold.preprocessing.loading.study_data import load_study_data
from gazefold.preprocessing.pipeline import Preprocessor
from gazefold.preprocessing.result import PreprocessingResult
from gazefold.preprocessing.trial_exclusion import ExclusionMode
lazy from gazefold.workflows.scanpath_export import write_scanpaths


@dataclass(frozen=True, repr=False)
class ConversionResult(Recordings):
    """The tables of `Recordings`, with the log of reading them.

    Attributes
    ----------
    exclusions : tuple of Exclusion
        The rows, trials and files that were dropped or masked, such as duplicates.
    notes : tuple of str
        Preprocessing decisions, such as the source of the fixations.
    """

    exclusions: tuple[Exclusion, ...] = ()
    notes: tuple[str, ...] = ()


def convert(
    source: str | Path,
    samples: str | Path | None = None,
    fixations: str | Path | None = None,
    screen: tuple[int, int] | None = None,
    *,
    saccades: str | Path | None = None,
    trials: str | Path | None = None,
    messages: str | Path | None = None,
    aois: str | Path | None = None,
    images: str | Path | None = None,
    detector: str | None = None,
) -> ConversionResult:
    """Convert one export or a whole study to tables, and optionally write them.

    All gaze is kept. The column `left_out` of the trials gives the reason for which an analysis would
    exclude a trial.

    Parameters
    ----------
    source : str or pathlib.Path
        An export, a directory of exports, or a study file.
    samples, fixations, saccades, trials, messages : str or pathlib.Path, optional
        Output path of each table, ending in `.csv` or `.parquet`.
    screen : tuple of (int, int), optional
        Width and height of the screen in px. It overrides `[screen] size_px`.
    aois : str or pathlib.Path, optional
        Output path of the table with one row per trial and AOI.
    images : str or pathlib.Path, optional
        Output directory for scanpath images.
    detector : {"auto", "adaptive", "ivt", "idt", "vendor"}, optional
        The source of the fixations. It overrides `[detection] method`.

    Returns
    -------
    ConversionResult
        The tables as Polars data frames, the exclusions and the notes.

    Raises
    ------
    InputError
        If `source` cannot be read or lacks all requested tables, or an output path is invalid.
    """
    paths = {
        "samples": samples,
        "fixations": fixations,
        "saccades": saccades,
        "trials": trials,
        "messages": messages,
        "aois": aois,
    }
    output_paths = {name: Path(path) for name, path in paths.items() if path}
    _validate_output_paths(output_paths)
    screen_override = validate_model(Screen, {"size_px": screen}, "screen")
    study, file_finder = _read_source(Path(source))
    detection = study.detection.model_dump() | ({"method": detector} if detector else {})
    study = study.model_copy(
        update={
            "screen": screen_override.fill_missing_from(study.screen),
            "detection": validate_model(DetectionConfig, detection, "detector"),
        }
    )
    preprocessor = Preprocessor(study, ExclusionMode.MARK)
    _, data = preprocessor.fit_transform(load_study_data(study, file_finder=file_finder))
    data = data.extend_log(notes=_write_outputs(data, source, output_paths, Path(images) if images else None))
    return ConversionResult(**data.recordings.get_tables(), exclusions=data.exclusions, notes=data.notes)


def _validate_output_paths(output_paths: Mapping[str, Path]) -> None:
    names_by_path: dict[Path, str] = {}
    for name, path in output_paths.items():
        if (first_name := names_by_path.setdefault(path.resolve(), name)) != name:
            raise InputError(
                f"`{first_name}` and `{name}` have the same output path, {path}. Paths must be distinct."
            )
        if path.suffix.lower() not in (".csv", ".parquet"):
            raise InputError(f"`{name}` is {path}; the path must end in .csv or .parquet.")
        Manifest.read(path.parent).check_replaceable([path.name], "convert")


def _read_source(source: Path) -> tuple[Study, FileFinder]:
    """Read the study file of `source`, or construct a study for a directory or a single export."""
    if source.is_dir() and not (source / STUDY_FILE_NAME).exists():
        values = {**propose_sources(source), "path": source / STUDY_FILE_NAME}
        return validate_model(Study, values, str(source)), find_source_files
    if source.is_dir() or source.suffix.lower() == ".toml":
        return read_study(source), find_source_files
    # The name of a single export is not a pattern, and may contain wildcard characters.
    return Study(path=source, gaze=[GazeSource(files=source.name)]), lambda *_: [MatchedFile(source)]


def _write_outputs(
    data: PreprocessingResult,
    source: str | Path,
    output_paths: Mapping[str, Path],
    image_directory: Path | None,
) -> list[str]:
    """Write the requested tables that the data have. Return a note on those that they lack."""
    tables, input_paths = data.recordings.get_tables(), {path.resolve() for path in data.checksums}
    analysed = _select_window_rows(data.recordings)
    if "aois" in output_paths and (aoi_metrics := compute_aoi_metrics(analysed)) is not None:
        variables = (name for name in data.variables if name not in aoi_metrics)
        reasons = tables["trials"].select(*TRIAL_KEY, *variables, "left_out")
        tables["aois"] = aoi_metrics.join(reasons, on=TRIAL_KEY, nulls_equal=True, maintain_order="left")
    missing_names = [name for name in output_paths if name not in tables]
    missing_text = " and no ".join("AOIs" if name == "aois" else name for name in missing_names)
    if missing_names and len(missing_names) == len(output_paths) and not image_directory:
        raise InputError(f"{source} has no {missing_text}.")
    output_paths = {name: path for name, path in output_paths.items() if name in tables}
    for name, path in output_paths.items():
        if path.resolve() in input_paths:
            raise InputError(f"`{name}` is {path}, one of the files being read. Choose another output path.")
    with ExitStack() as staged_outputs:
        if image_directory:
            staging_directory = staged_outputs.enter_context(
                stage_output_directory(image_directory, "convert")
            )
            write_scanpaths(analysed, staging_directory)
        for name, path in output_paths.items():
            staging_path = staged_outputs.enter_context(stage_output_file(path, "convert"))
            if path.suffix.lower() == ".csv":
                write_csv(tables[name], staging_path)
            else:
                tables[name].write_parquet(staging_path)
    return (
        [f"{source} has no {missing_text}, so only the other tables were written."] if missing_names else []
    )


def _select_window_rows(recordings: Recordings) -> Recordings:
    tables = recordings.get_row_tables()
    return replace(
        recordings,
        **{name: table.filter("in_window") for name, table in tables.items() if "in_window" in table},
    )
