"""Verification of every file that the database refers to."""

from collections import deque
from pathlib import Path

from safetensors import SafetensorError

from gazefold.exceptions import InputError
from gazefold.review_app.cases import CaseRepository, CorruptCaseError, list_case_files
from gazefold.review_app.model_registry import ModelRegistry
from gazefold.review_app.store import Store
lazy from gazefold.persistence.model_file import read_verified_content


def list_stored_files(store: Store) -> list[Path]:
    """List the files of all models and cases. For a case that cannot be decrypted, list its directory."""
    model_registry = ModelRegistry(store)
    paths = list(map(model_registry.get_path, model_registry.models))
    corrupt_ids: list[str] = []
    for case in CaseRepository(store).iter_cases(corrupt_ids.append):
        paths += (case.directory / name for name in list_case_files(case))
    return [*paths, *(path for case_id in corrupt_ids for path in (store.case_directory / case_id).glob("*"))]


def verify_stored_files(store: Store) -> list[str]:
    """Check each model's checksum and decrypt each file of each case. Describe the files that fail."""
    model_registry = ModelRegistry(store)
    problems = []
    for model in model_registry.models.values():
        try:
            read_verified_content(model_registry.get_path(model.id))
        except InputError, SafetensorError, OSError, KeyError, ValueError:
            problems.append(f'models/{model.file} (the model "{model.name}")')
    corrupt_ids: list[str] = []
    for case in CaseRepository(store).iter_cases(corrupt_ids.append):
        for name in case.record.list_files():
            try:
                deque(case.read_file(name), maxlen=0)
            except CorruptCaseError:
                problems.append(f"cases/{case.id}/{name}")
    return [*problems, *(f"cases/{case_id}/key (the whole case is unreadable)" for case_id in corrupt_ids)]
