"""The model file: safetensors arrays with a JSON manifest. Loading one executes none of its content."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from gazefold.config.base import validate_model
from gazefold.config.study import Study
from gazefold.exceptions import InputError
from gazefold.methods.base import Method
from gazefold.methods.fitting import State
from gazefold.methods.registry import create_method
from gazefold.persistence.applicability_domain import ApplicabilityDomain
from gazefold.persistence.measure_fingerprints import MeasureFingerprints
from gazefold.persistence.migration import migrate_format_1
from gazefold.persistence.model_card import ModelCard
lazy from gazefold.methods.sklearn.method import SklearnMethod

FORMAT_VERSION = 2
_FORMAT_KEY, _STATE_PREFIX, _FINGERPRINTS_KEY = "gazefold_format", "state/", "fingerprints"
_MEASURE_FINGERPRINTS_KEY = "measure_fingerprints"


@dataclass(frozen=True)
class SavedModel:
    """A fitted method with everything that is needed to score new recordings.

    Attributes
    ----------
    method : Method
    state : State
        Fitted parameters.
    study : Study
        Resolved reading and preprocessing settings, without participant IDs or absolute paths.
    applicability_domain : ApplicabilityDomain
    fingerprints : numpy.ndarray
        Hashes that identify the training recordings.
    card : ModelCard
    measure_fingerprints : MeasureFingerprints, optional
        Identifies the training participants if the model needs no recordings.
    """

    method: Method
    state: State
    study: Study
    applicability_domain: ApplicabilityDomain
    fingerprints: np.ndarray
    card: ModelCard
    measure_fingerprints: MeasureFingerprints | None = None


def save_model(model: SavedModel, path: Path) -> None:
    manifest = {
        "method": model.method.label,
        "settings": model.method.settings.model_dump(mode="json"),
        # An estimator's name is the user's choice. A subclass has an entry point, like any other method.
        "is_estimator": model.method.wraps_user_code and type(model.method) is SklearnMethod,
        "state": model.state.values,
        "reading": model.study.model_dump(mode="json", exclude={"evaluation", "audit", "methods"}),
        "envelope": model.applicability_domain.model_dump(mode="json"),
        "card": model.card.to_dict(),
    }
    if model.measure_fingerprints:
        manifest[_MEASURE_FINGERPRINTS_KEY] = model.measure_fingerprints.model_dump(mode="json")
    manifest_json = json.dumps(manifest, allow_nan=False)
    arrays = {_STATE_PREFIX + name: np.array(array, order="C") for name, array in model.state.arrays.items()}
    arrays[_FINGERPRINTS_KEY] = model.fingerprints
    metadata = {
        _FORMAT_KEY: str(FORMAT_VERSION),
        "manifest": manifest_json,
        "sha256": _compute_checksum(manifest_json, arrays),
    }
    save_file(arrays, path, metadata)


def is_model_file(path: Path) -> bool:
    try:
        with safe_open(path, "numpy") as file:
            return _FORMAT_KEY in (file.metadata() or {})
    except SafetensorError, OSError:
        return False


def load_model(path: str | Path, device: str = "auto") -> SavedModel:
    """Load a model file written by `train`.

    Parameters
    ----------
    path : str or Path
    device : str, default "auto"
        PyTorch device for neural networks.

    Returns
    -------
    SavedModel

    Raises
    ------
    InputError
        If the file is missing or corrupt, or has a newer format.
    """
    path = Path(path)
    if not path.is_file():
        raise InputError(f"The model file {path} does not exist.")
    try:
        version, manifest_json, arrays = read_verified_content(path)
        manifest = json.loads(manifest_json)
        fingerprints = arrays.pop(_FINGERPRINTS_KEY)
        state_arrays = {key.removeprefix(_STATE_PREFIX): array for key, array in arrays.items()}
        state = State(state_arrays, manifest["state"])
        if version == 1:
            manifest, state = migrate_format_1(manifest, state)
        return SavedModel(
            _restore_method(manifest, state, device),
            state,
            validate_model(Study, manifest["reading"], str(path)),
            validate_model(ApplicabilityDomain, manifest["envelope"], str(path)),
            fingerprints,
            validate_model(ModelCard, manifest["card"], f"{path}, model card"),
            validate_model(MeasureFingerprints, manifest[_MEASURE_FINGERPRINTS_KEY], str(path))
            if _MEASURE_FINGERPRINTS_KEY in manifest
            else None,
        )
    except SafetensorError, KeyError, ValueError, TypeError:
        raise InputError(f"{path} is not a gazefold model, or it is truncated or corrupt.") from None


def _restore_method(manifest: dict[str, Any], state: State, device: str) -> Method:
    label = manifest["method"]
    if manifest["is_estimator"]:
        return SklearnMethod.from_state(state, label)
    return create_method(label, {label.partition(":")[0]: manifest["settings"]}, device)


def read_verified_content(path: Path) -> tuple[int, str, dict[str, np.ndarray]]:
    """Return the format version, the manifest's JSON and the arrays, after verifying the checksum."""
    with safe_open(path, "numpy") as file:
        metadata = file.metadata() or {}
        if (version := int(metadata[_FORMAT_KEY])) not in range(1, FORMAT_VERSION + 1):
            raise InputError(
                f"{path} has model format {version}; expected 1 to {FORMAT_VERSION}. Upgrade gazefold."
            )
        arrays = {name: file.get_tensor(name) for name in file.offset_keys()}
    if _compute_checksum(metadata["manifest"], arrays) != metadata["sha256"]:
        raise InputError(f"{path} was modified or is corrupt: its SHA-256 checksum does not match.")
    return version, metadata["manifest"], arrays


def _compute_checksum(manifest_json: str, arrays: Mapping[str, np.ndarray]) -> str:
    # The algorithm is part of the file format, so it is independent of the cache key function.
    hasher = hashlib.sha256(manifest_json.encode())
    for name, array in sorted(arrays.items()):
        hasher.update(json.dumps([name, array.dtype.str, array.shape]).encode())
        hasher.update(array.tobytes())
    return hasher.hexdigest()
