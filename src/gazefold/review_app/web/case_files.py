"""A case's files: upload, thumbnails, removal, scoring, confirmation and reopening."""

import io

from fastapi import APIRouter, HTTPException, Response
from fastapi.concurrency import run_in_threadpool
from PIL import Image, ImageOps

from gazefold.exceptions import InputError
from gazefold.review_app.cases import Case
from gazefold.review_app.identity import list_identity_warnings
from gazefold.review_app.records import MAX_CASE_BYTES, MAX_CASE_FILES, Review, Upload
from gazefold.review_app.tables import Status
from gazefold.review_app.web.case_page import show_case, update_case
from gazefold.review_app.web.request_context import (
    CaseWorker,
    RequestContext,
    Technician,
    UploadingTechnician,
)
from gazefold.review_app.web.uploads import receive_files

router = APIRouter()

_IMAGE_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "TIFF")
_THUMBNAIL_PX = (640, 640)


@router.post("/cases/{case_id}/files")
async def upload_files(context: UploadingTechnician, case_id: str) -> Response:
    try:
        await _store_files(context, case_id, start_scoring=False)
    except InputError as error:
        return await show_case(context.attach_error(error), case_id)
    return context.confirm_save(f"/cases/{case_id}", "The files were stored.")


@router.post("/cases/{case_id}/send")
async def send_for_scoring(context: UploadingTechnician, case_id: str) -> Response:
    """Store the files that are chosen in the upload form, if any, and then queue the case."""
    try:
        await _store_files(context, case_id, start_scoring=True)
    except InputError as error:
        return await show_case(context.attach_error(error), case_id)
    context.app_state.scoring_service.notify_queue()
    return context.confirm_save(f"/cases/{case_id}", "The case was sent for scoring.")


async def _store_files(context: RequestContext, case_id: str, start_scoring: bool) -> None:
    create_file = context.app_state.cases.read_case(case_id).create_file
    context.app_state.scoring_service.preload_worker()
    files = await receive_files(
        context, create_file, MAX_CASE_BYTES, MAX_CASE_FILES, required=not start_scoring
    )
    actions = [*(["uploaded files"] if files else []), *(["sent it for scoring"] if start_scoring else [])]
    attached_files: list[str] = []
    try:
        with update_case(context, case_id, " and ".join(actions), Status.COLLECTING) as case:
            for file in files:
                digest = file.hasher.hexdigest()
                _attach_upload(
                    case, Upload(file=file.sink.path.name, name=file.name, size=file.size, sha256=digest)
                )
            if not case.record.uploads:
                raise InputError("Add a file first.")
            if start_scoring:
                case.status = Status.SCORING
        attached_files = case.record.list_files()
    finally:
        for file in files:
            if file.sink.path.name not in attached_files:
                file.sink.discard()


def _attach_upload(case: Case, new_upload: Upload) -> None:
    """Skip a file with the same name and content. Content alone is not enough: sidecars are often equal."""
    uploads = case.record.uploads
    if all((upload.name, upload.sha256) != (new_upload.name, new_upload.sha256) for upload in uploads):
        uploads.append(new_upload)
    if len(uploads) > MAX_CASE_FILES or sum(upload.size for upload in uploads) > MAX_CASE_BYTES:
        raise InputError(f"A case holds up to {MAX_CASE_FILES} files and {MAX_CASE_BYTES / 1e6:,.0f} MB.")


@router.post("/cases/{case_id}/files/{file}/remove")
async def remove_file(context: Technician, case_id: str, file: str) -> Response:
    try:
        with update_case(context, case_id, "removed a file", Status.COLLECTING) as case:
            case.record.uploads = [upload for upload in case.record.uploads if upload.file != file]
    except InputError as error:
        return await show_case(context.attach_error(error), case_id)
    return context.confirm_save(f"/cases/{case_id}", "The file was removed.")


@router.post("/cases/{case_id}/confirm")
async def confirm_identity(context: Technician, case_id: str) -> Response:
    try:
        with update_case(
            context, case_id, "confirmed that the data are the child's", Status.UNCONFIRMED
        ) as case:
            warnings = list_identity_warnings(case, context.app_state.cases.list_summaries())
            # The other case may be withdrawn later, so its name and number are not copied here.
            subjects = " and ".join(dict.fromkeys(warning.subject for warning in warnings))
            description = f"Confirmed that the data are this child’s{subjects and f', although {subjects}'}."
            case.record.add_amendment(context.actor.name, description)
            case.status = Status.SCORED
    except InputError as error:
        return await show_case(context.attach_error(error), case_id)
    return context.confirm_save(f"/cases/{case_id}", "Your confirmation was recorded.")


@router.post("/cases/{case_id}/reopen")
async def reopen_case(context: Technician, case_id: str) -> Response:
    try:
        with update_case(context, case_id, "reopened the case") as case:
            record = case.record
            if record.score is None or (record.impressions and record.score.probability is not None):
                raise InputError(
                    "A case can be reopened only after scoring, and until a clinician has seen a score."
                )
            if record.impressions:
                record.earlier_reviews.append(
                    Review(impressions=record.impressions, decisions=record.decisions)
                )
            record.impressions, record.decisions, record.score = [], [], None
            record.add_amendment(context.actor.name, "Reopened the case.")
            case.status = Status.COLLECTING
    except InputError as error:
        return await show_case(context.attach_error(error), case_id)
    return context.confirm_save(f"/cases/{case_id}", "The case was reopened.")


@router.get("/cases/{case_id}/files/{file}")
async def serve_thumbnail(context: CaseWorker, case_id: str, file: str) -> Response:
    """Re-encode the image, so that uploaded bytes are never served to a browser."""
    case = context.app_state.cases.read_case(case_id)
    if all(upload.file != file for upload in case.record.uploads):
        raise HTTPException(404, "There is no such file.")
    context.write_log("viewed a picture", case_id)
    return Response(await run_in_threadpool(_encode_thumbnail, case, file), media_type="image/jpeg")


def _encode_thumbnail(case: Case, file: str) -> bytes:
    try:
        with Image.open(io.BytesIO(b"".join(case.read_file(file))), formats=_IMAGE_FORMATS) as image:
            image.thumbnail(_THUMBNAIL_PX)
            ImageOps.exif_transpose(image).convert("RGB").save(thumbnail := io.BytesIO(), "JPEG", quality=85)
    except OSError, SyntaxError, ValueError, Image.DecompressionBombError:
        raise HTTPException(404, "This file is not a picture that can be shown.") from None
    return thumbnail.getvalue()
