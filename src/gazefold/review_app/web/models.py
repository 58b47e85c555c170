"""Adding and retiring models, and their cards."""

from pathlib import Path

from fastapi import APIRouter, HTTPException, Response
from fastapi.concurrency import run_in_threadpool
from jinja2 import UndefinedError

from gazefold.exceptions import InputError
from gazefold.review_app.tables import ModelRow
from gazefold.review_app.web.form_versions import describe_model
from gazefold.review_app.web.request_context import (
    Administrator,
    AnyRole,
    RequestContext,
    UploadingAdministrator,
)
from gazefold.review_app.web.templating import render_template
from gazefold.review_app.web.uploads import ReceivedFile, receive_files
lazy from gazefold.persistence.model_card import ModelCard
lazy from gazefold.persistence.model_file import load_model

router = APIRouter()

MAX_MODEL_BYTES = 2_000_000_000


class _UnencryptedFileWriter:
    """Model files contain no case data, and are loaded directly from disk."""

    def __init__(self, path: Path) -> None:
        self.path, self._file = path, path.open("xb")

    def write(self, content: bytes) -> None:
        self._file.write(content)

    def finish(self) -> None:
        self._file.close()

    def discard(self) -> None:
        self._file.close()
        self.path.unlink(missing_ok=True)


@router.get("/models")
async def show_models(context: AnyRole) -> Response:
    models = context.app_state.model_registry.models.values()
    return context.render_page("models.html", "the models", models=models, limit=MAX_MODEL_BYTES)


@router.post("/models")
async def add_model(context: UploadingAdministrator) -> Response:
    model_registry = context.app_state.model_registry
    try:
        (file,) = await receive_files(
            context, lambda: _UnencryptedFileWriter(model_registry.create_upload_path()), MAX_MODEL_BYTES, 1
        )
        try:
            name = context.parse_text("name", "Name", required=False) or Path(file.name).stem
            card = await run_in_threadpool(_read_model_card, file)
            model_id = await run_in_threadpool(
                model_registry.add_model, name, file.sink.path, card, context.actor
            )
        finally:
            file.sink.discard()
    except InputError as error:
        return await show_models(context.attach_error(error))
    return context.confirm_save(f"/models/{model_id}", "The model was added.")


def _read_model_card(file: ReceivedFile) -> ModelCard:
    try:
        card = load_model(file.sink.path).card
        if card.target_kind != "binary":
            target = f"{len(card.classes)} classes" if card.classes else "a continuous outcome"
            raise InputError(
                f"{file.name} predicts {target}, and the review app takes only models of two classes. "
                "Use this one with gazefold predict."
            )
        if card.has_participant_data:
            raise InputError(
                f"{file.name} contains the features of its training participants. The review app stores "
                "models unencrypted and cannot delete them, so it does not take this one."
            )
        # Models cannot be deleted, so a card that fails to render would break pages permanently.
        render_template("card.html", card=card)
    except InputError as error:
        raise InputError(str(error).replace(str(file.sink.path), file.name)) from None
    except UndefinedError:
        raise InputError(f"{file.name} has an incomplete model card. Rerun gazefold train.") from None
    return card


def _get_model(context: RequestContext, model_id: int) -> ModelRow:
    if model_id not in context.app_state.model_registry.models:
        raise HTTPException(404, "There is no such model.")
    return context.app_state.model_registry.models[model_id]


@router.get("/models/{model_id}")
async def show_model(context: AnyRole, model_id: int) -> Response:
    model = _get_model(context, model_id)
    return context.render_page("model.html", f'the model "{model.name}"', model=model, card=model.card)


@router.post("/models/{model_id}/retired")
async def set_retired(context: Administrator, model_id: int) -> Response:
    model, is_retired = _get_model(context, model_id), context.get_field("retired") == "yes"
    try:
        context.check_version(describe_model(model))
    except InputError as error:
        return await show_model(context.attach_error(error), model_id)
    context.app_state.model_registry.set_retired(model, is_retired, context.actor)
    return context.confirm_save(
        f"/models/{model_id}", f"The model is {'retired' if is_retired else 'offered again'}."
    )
