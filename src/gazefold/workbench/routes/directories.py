"""Opening of a study: the directory chooser, the simulated study and `init`."""

import tempfile
from pathlib import Path
from typing import Annotated

import platformdirs
from fastapi import APIRouter, Body, Depends, Request, Response

import gazefold
from gazefold._utils.identifiers import get_natural_sort_key
from gazefold.config.study import STUDY_FILE_NAME
from gazefold.exceptions import InputError
from gazefold.workbench.routes.dependencies import CurrentWorkspace, build_response
from gazefold.workbench.workspace import Workspace
lazy from gazefold.simulation.illustrated_study import (
    DEMO_SIMULATION,
    DEMO_STUDY_FILE,
    write_illustrated_study,
)

router = APIRouter(prefix="/api")


def _require_no_workspace(request: Request) -> None:
    """Refuse to list or open directories once a study is open, so that all tabs show the same study."""
    if request.app.state.workspace is not None:
        raise InputError("A study is already open. Reload this page, or start another `gazefold workbench`.")


_BEFORE_OPENING = [Depends(_require_no_workspace)]


@router.get("/workspace")
def describe_workspace(request: Request) -> Response:
    if (workspace := request.app.state.workspace) is None:
        return build_response(None)
    directory, path = workspace.directory, workspace.document.path
    return build_response(
        {
            "directory": directory,
            "name": directory.resolve().name,
            "has_study": path.exists(),
            "findings": workspace.findings,
        }
    )


@router.get("/directories", dependencies=_BEFORE_OPENING)
def list_directories(path: str = ".") -> Response:
    directory = Path(path.strip().strip('"')).expanduser().resolve()
    if not directory.is_dir():
        raise InputError(f"{directory} is not a directory.")
    children = [child for child in directory.iterdir() if child.is_dir() and not child.name.startswith(".")]
    children.sort(key=lambda child: get_natural_sort_key(child.name))
    entries = [{"name": child.name, "path": child} for child in children]
    return build_response({"path": directory, "parent": directory.parent, "children": entries})


@router.post("/workspace", dependencies=_BEFORE_OPENING)
def open_directory(request: Request, path: Annotated[str, Body(embed=True)]) -> None:
    request.app.state.workspace = Workspace(Path(path.strip().strip('"')))


@router.post("/demo", dependencies=_BEFORE_OPENING)
def open_demo(request: Request) -> None:
    """Open the simulated study in the user's data directory, which keeps its edits between sessions."""
    directory = platformdirs.user_data_path("gazefold", appauthor=False, ensure_exists=True) / "demo"
    if not directory.exists():
        with tempfile.TemporaryDirectory(dir=directory.parent) as staging:
            write_illustrated_study(staged := Path(staging, "demo"), DEMO_SIMULATION)
            (staged / STUDY_FILE_NAME).write_text(DEMO_STUDY_FILE, encoding="utf-8")
            staged.rename(directory)
    request.app.state.workspace = Workspace(directory)


@router.post("/init")
def create_study_file(workspace: CurrentWorkspace) -> None:
    workspace.findings = gazefold.init(workspace.directory).findings
