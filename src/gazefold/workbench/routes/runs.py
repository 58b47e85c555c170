"""The analysis form's choices, commands and their reports."""

from contextlib import suppress
from pathlib import Path
from typing import Literal

from fastapi import APIRouter, HTTPException, Response
from fastapi.responses import FileResponse
from pydantic import BaseModel

from gazefold._utils.identifiers import get_natural_sort_key
from gazefold._utils.manifest import MANIFEST_NAME, Manifest
from gazefold._utils.output import sanitize_file_name
from gazefold.config import analyses
from gazefold.config.study import Study
from gazefold.exceptions import InputError
from gazefold.preprocessing.loading.study_data import load_study_data
from gazefold.workbench.aoi_regions import list_aoi_names, resolve_aois
from gazefold.workbench.command_run import CommandRun, format_command
from gazefold.workbench.routes.dependencies import CurrentStudy, CurrentWorkspace, build_response
from gazefold.workbench.workspace import Workspace
lazy from gazefold.methods.registry import list_method_names

_REPORT_NAMES = ("report.html", "check.html")

router = APIRouter()


class CommandRequest(BaseModel):
    command: Literal["analyze", "run", "zones", "check"]
    # The name of a subdirectory of the study's directory.
    output_directory: str
    methods: list[str] = []

    def build_arguments(self, workspace: Workspace) -> list[str]:
        if self.output_directory != (valid_name := sanitize_file_name(self.output_directory)):
            raise InputError(f'The output directory must be a plain name, such as "{valid_name}".')
        arguments = [self.command, str(workspace.document.path)]
        if self.command == "run":
            arguments += [f"--method={name}" for name in self.methods]
        return [*arguments, "-o", str(workspace.directory / self.output_directory)]


@router.get("/api/choices")
def list_choices(workspace: CurrentWorkspace, study: CurrentStudy) -> Response:
    """List the values that the forms offer. A study whose gaze cannot be loaded has no AOIs or variables."""
    aois, variables = set(study.aoi_rules.groups), ["stimulus"]
    with suppress(InputError):
        data = workspace.load_data(study)
        variables += [*data.variables, *(["visit"] if data.trials["visit"].count() else [])]
        resolved_study = resolve_aois(data, study)
        for display in data.displays:
            aois.update(list_aoi_names(display, resolved_study))
    return build_response(
        {
            "methods": list_method_names(),
            "aois": sorted(aois, key=get_natural_sort_key),
            "variables": variables,
            "measures": {name: name for name in _list_measure_columns(study)} | analyses.MEASURE_TITLES,
            "measures_by_key": analyses.MEASURES_BY_KEY,
            "time_course_measures": analyses.TIME_COURSE_MEASURES,
        }
    )


def _list_measure_columns(study: Study) -> list[str]:
    if not study.measures:
        return []
    table = load_study_data(
        Study(path=study.path, participants=study.participants, measures=study.measures)
    ).recordings.get_tables()["measures"]
    return table.drop("participant", "visit", strict=False).columns


@router.post("/api/command")
def preview_command(workspace: CurrentWorkspace, request: CommandRequest) -> str:
    return format_command(request.build_arguments(workspace))


@router.get("/api/run")
def get_run_status(workspace: CurrentWorkspace) -> Response:
    return build_response(workspace.run and workspace.run.get_status())


@router.post("/api/run")
def start_run(workspace: CurrentWorkspace, request: CommandRequest) -> None:
    with workspace.run_lock:
        if workspace.run and workspace.run.is_running:
            raise InputError("A command is still running. Wait for it, or cancel it.")
        workspace.run = CommandRun(request.build_arguments(workspace))


@router.delete("/api/run")
def cancel_run(workspace: CurrentWorkspace) -> None:
    if workspace.run:
        workspace.run.cancel()


@router.get("/api/reports")
def list_reports(workspace: CurrentWorkspace) -> Response:
    """List the reports in the subdirectories of the study's directory, newest first."""
    reports = [
        {
            "directory": directory.name,
            "name": name,
            "command": record.command,
            "modified_s": (directory / name).stat().st_mtime,
            "files": sorted(
                file
                for file, other in manifest.records.items()
                if "/" not in file and other.command == record.command
            ),
        }
        for directory in (path.parent for path in workspace.directory.glob(f"*/{MANIFEST_NAME}"))
        for manifest in [Manifest.read(directory)]
        for name, record in manifest.records.items()
        if name in _REPORT_NAMES and (directory / name).is_file()
    ]
    return build_response(sorted(reports, key=lambda report: report["modified_s"], reverse=True))


@router.get("/reports/{directory_name}/{name:path}")
def serve_output_file(workspace: CurrentWorkspace, directory_name: str, name: str) -> Response:
    """Serve a file only if a command wrote it in a subdirectory of the study's directory."""
    directories: dict[str, Path] = {path.name: path for path in workspace.directory.iterdir()}
    directory = directories.get(directory_name)
    if directory is None or name not in Manifest.read(directory).records or not (directory / name).is_file():
        raise HTTPException(404, "There is no such report.")
    return FileResponse(directory / name)
