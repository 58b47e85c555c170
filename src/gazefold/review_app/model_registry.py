"""The models that administrators have added."""

import secrets
import time
from pathlib import Path

from sqlalchemy import select, update

from gazefold.exceptions import InputError
from gazefold.review_app.encryption import flush_to_disk
from gazefold.review_app.store import Actor, Store
from gazefold.review_app.tables import ModelRow
lazy from gazefold.persistence.model_card import ModelCard

_PARTIAL_SUFFIX = ".unfinished"


class ModelRegistry:
    """Cases refer to models, so a model is never modified or deleted, only retired."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.models = self._read_models()

    def _read_models(self) -> dict[int, ModelRow]:
        with self._store.open_transaction() as db:
            return {model.id: model for model in db.scalars(select(ModelRow).order_by(ModelRow.name))}

    def delete_partial_uploads(self) -> None:
        for path in self._store.model_directory.glob(f"*{_PARTIAL_SUFFIX}"):
            path.unlink()

    def list_active_models(self) -> list[ModelRow]:
        return [model for model in self.models.values() if not model.retired]

    def get_path(self, model_id: int) -> Path:
        return self._store.model_directory / self.models[model_id].file

    def create_upload_path(self) -> Path:
        return self._store.model_directory / (secrets.token_hex(16) + _PARTIAL_SUFFIX)

    def add_model(self, name: str, upload_path: Path, card: ModelCard, actor: Actor) -> int:
        flush_to_disk(upload_path)
        with self._store.open_transaction() as db:
            if any(model.name == name for model in self.models.values()):
                raise InputError(f'There is already a model "{name}". Give this one another name.')
            path = upload_path.rename(upload_path.with_suffix(".gazefold"))
            flush_to_disk(path)
            model = ModelRow(
                name=name, file=path.name, card_json=card.to_dict(), added_at=time.time(), retired=False
            )
            db.add(model)
            self._store.write_log(actor, f'added the model "{name}"')
        self.models = self._read_models()
        return model.id

    def set_retired(self, model: ModelRow, retired: bool, actor: Actor) -> None:
        with self._store.open_transaction() as db:
            db.execute(update(ModelRow).where(ModelRow.id == model.id).values(retired=retired))
            self._store.write_log(
                actor, f'{"retired" if retired else "brought back"} the model "{model.name}"'
            )
        self.models = self._read_models()
