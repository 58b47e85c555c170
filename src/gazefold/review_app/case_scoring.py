"""Scoring of one case's decrypted uploads, in the worker process."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

lazy from PIL import Image

from gazefold._utils.cache import use_temporary_cache
from gazefold.config.study import SOURCE_KEYS, Study
from gazefold.exceptions import InputError
from gazefold.persistence.fingerprints import compute_fingerprints
from gazefold.persistence.input_files import identify_export
from gazefold.persistence.model_file import SavedModel
from gazefold.review_app.archives import extract_archives, is_archive
from gazefold.review_app.records import ScoringResult
from gazefold.workflows.predict import score_participant

_MAX_FINGERPRINT_COUNT = 16


class _FileIdentity(NamedTuple):
    participant_ids: set[str]
    fingerprints: list[str]
    # Includes the companions that the reader opened, such as BIDS events.
    read_paths: list[Path]


def score_uploads(
    model: SavedModel,
    upload_paths: Sequence[str],
    age: float | None,
    sex: str | None,
    scratch_directory: Path,
) -> ScoringResult:
    suffixes = _list_expected_suffixes(model.study)
    try:
        members = extract_archives([Path(path) for path in upload_paths if is_archive(path)])
        all_paths = [*(Path(path) for path in upload_paths if not is_archive(path)), *members]
        # Readers locate JSON sidecars themselves.
        paths = [path for path in all_paths if path.suffix.lower() != ".json" or ".json" in suffixes]
        with use_temporary_cache(scratch_directory):
            identities = {path: identity for path in paths if (identity := _identify_file(model, path))}
        # An archive often has notes or logs too. An unreadable file of a recording's type still refuses.
        recording_suffixes = {
            *suffixes,
            *(path.suffix.lower() for file in identities.values() for path in file.read_paths),
        }
        skipped_paths = [
            path
            for path in paths
            if identities and path in members and path.suffix.lower() not in recording_suffixes
        ]
        selected_paths = [path for path in paths if path not in skipped_paths]
        prediction = score_participant(model, selected_paths, age, sex, scratch_directory)
    except InputError as error:
        return ScoringResult(refusals=[str(error)], expected_suffixes=suffixes)
    fingerprints = {value for file in identities.values() for value in file.fingerprints}
    return ScoringResult(
        **prediction.to_dict(),
        participant_ids=sorted({value for file in identities.values() for value in file.participant_ids}),
        fingerprints=sorted(fingerprints)[:_MAX_FINGERPRINT_COUNT],
        skipped_files=[path.name for path in skipped_paths],
        expected_suffixes=suffixes,
    )


def _list_expected_suffixes(study: Study) -> list[str]:
    suffixes = {Path(source.files).suffix.lower() for key in SOURCE_KEYS for source in getattr(study, key)}
    return sorted(suffix for suffix in suffixes if suffix[1:].isalnum())


def _identify_file(model: SavedModel, path: Path) -> _FileIdentity | None:
    """Return the participant IDs and fingerprints in a file, or None if it contains no recording."""
    if model.card.input_kind in ("faces", "scanpath images"):
        is_image = path.suffix.lower() in Image.registered_extensions()
        return (
            _FileIdentity(set(), [hashlib.sha256(path.read_bytes()).hexdigest()], [path])
            if is_image
            else None
        )
    with suppress(InputError):
        participant_ids, data = identify_export(model.study, path)
        fingerprints = [f"{value:016x}" for value in compute_fingerprints(data.recordings)]
        return _FileIdentity(participant_ids, fingerprints, [path, *data.checksums])
    return None
