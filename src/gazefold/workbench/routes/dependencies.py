"""The values that request handlers share."""

from typing import Annotated, Any

from fastapi import Depends, Request
from fastapi.responses import JSONResponse

from gazefold._utils.output import to_json_compatible
from gazefold.config.study import Study
from gazefold.exceptions import InputError
from gazefold.workbench.study_data import Display, StudyData
from gazefold.workbench.workspace import Workspace


def get_workspace(request: Request) -> Workspace:
    if (workspace := request.app.state.workspace) is None:
        raise InputError("No study is open.")
    return workspace


CurrentWorkspace = Annotated[Workspace, Depends(get_workspace)]


def read_current_study(workspace: CurrentWorkspace) -> Study:
    return workspace.read_study()


CurrentStudy = Annotated[Study, Depends(read_current_study)]


def load_current_data(workspace: CurrentWorkspace, study: CurrentStudy) -> StudyData:
    return workspace.load_data(study)


CurrentData = Annotated[StudyData, Depends(load_current_data)]


def get_display(data: CurrentData, stimulus: str) -> Display:
    return data.get_display(stimulus)


SelectedDisplay = Annotated[Display, Depends(get_display)]


def build_response(content: Any) -> JSONResponse:
    """Serialize data frames and arrays too, with null for NaN."""
    return JSONResponse(to_json_compatible(content))
