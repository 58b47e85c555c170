"""The study file, and the previews of the set-up forms."""

from collections import Counter
from typing import NotRequired

from fastapi import APIRouter, Response

from gazefold.config.base import validate_model
from gazefold.config.participants import ParticipantsConfig
from gazefold.config.study import Study
from gazefold.exceptions import InputError
from gazefold.io.aois import read_aois
from gazefold.workbench import setup_preview
from gazefold.workbench.data_quality import get_groups, read_sheet
from gazefold.workbench.routes.dependencies import CurrentData, CurrentStudy, CurrentWorkspace, build_response
from gazefold.workbench.study_document import Edit

router = APIRouter(prefix="/api")


class SheetResponse(setup_preview.SheetPreview):
    files: list[str]
    group_sizes: NotRequired[list[tuple[str | None, int]]]
    error: NotRequired[str]


@router.get("/study")
def read_study_values(workspace: CurrentWorkspace) -> Response:
    return build_response(workspace.document.read_values())


@router.patch("/study")
def edit_study(workspace: CurrentWorkspace, edits: list[Edit]) -> Response:
    return build_response(workspace.document.apply_edits(edits))


@router.get("/sheet")
def preview_sheet(workspace: CurrentWorkspace, file: str | None = None) -> Response:
    """Preview as much of the sheet as can be read, whether or not the rest of the study file is valid."""
    settings = workspace.document.read_values().get("participants", {})
    study, sheet_names = (
        Study(path=workspace.document.path),
        setup_preview.list_sheet_names(workspace.directory),
    )
    preview: SheetResponse = {"files": sheet_names, "columns": [], "rows": [], "levels": {}}
    # `file` is a sheet that was chosen in the form, and may not be saved yet.
    name = file if file in sheet_names else next(iter(settings.get("sheets", [])), settings).get("file")
    try:
        if name:
            preview = {"files": sheet_names, **setup_preview.preview_sheet(study.resolve_path(str(name)))}
        if settings:
            config = validate_model(ParticipantsConfig, settings, "[participants]")
            groups = get_groups(read_sheet(study.model_copy(update={"participants": config})))
            preview["group_sizes"] = Counter(groups.values()).most_common()
    except InputError as error:
        preview["error"] = str(error)
    return build_response(preview)


@router.get("/headers")
def list_export_headers(workspace: CurrentWorkspace) -> Response:
    """List the column names of the first file of each source, by `files` pattern."""
    values, headers = workspace.document.read_values(), {}
    for pattern in (
        source.get("files", "") for key in ("gaze", "fixations") for source in values.get(key, [])
    ):
        headers[pattern] = setup_preview.read_export_headers(Study(path=workspace.document.path), pattern)
    return build_response(headers)


@router.get("/recordings")
def preview_recordings(data: CurrentData, study: CurrentStudy) -> Response:
    return build_response(setup_preview.preview_recordings(data, study))


@router.delete("/recordings")
def discard_recordings(workspace: CurrentWorkspace) -> None:
    workspace.discard_data()


@router.post("/aois/inline")
def inline_aoi_files(workspace: CurrentWorkspace, study: CurrentStudy) -> Response:
    """Replace each `file` of `[[aois]]` with its regions. The files themselves are not changed."""
    edits = []
    for index, table in enumerate(workspace.document.read_values().get("aois", [])):
        if "file" in table:
            regions = read_aois(study.resolve_path(table["file"]))[0]
            values = [region.model_dump(mode="json", exclude_defaults=True) for region in regions]
            old_regions = table.get("regions")
            edits += [
                Edit(
                    path=["aois", index, "regions"], value=(old_regions or []) + values, expected=old_regions
                ),
                Edit(path=["aois", index, "file"], expected=table["file"]),
            ]
    return build_response(workspace.document.apply_edits(edits))
