"""Cached execution of `Method.prepare` for each participant."""

from contextlib import nullcontext
from functools import partial
from pathlib import Path

from threadpoolctl import threadpool_limits

from gazefold._utils import cache
from gazefold._utils.plugins import is_builtin
from gazefold._utils.progress import track_progress
from gazefold._utils.workers import map_tasks
from gazefold.core.cohort import Recordings
from gazefold.exceptions import require_extra
from gazefold.methods.base import Method, Unscorable
lazy from gazefold.methods._torch.devices import describe_device

_BATCH_SIZE = 3


def get_code_identity(method: Method) -> list[str] | None:
    """Return the part of a cache key that identifies the method's code, or None if it cannot be cached."""
    module_name = type(method).__module__
    if is_builtin(module_name) and not method.wraps_user_code:
        return [cache.compute_code_version()]
    return (
        [cache.compute_code_version(), module_name, method.name, method.version] if method.version else None
    )


def get_device_identity(method: Method) -> str:
    """Return the part of a cache key that identifies the arithmetic of the method on this machine."""
    if not method.uses_torch:
        return "cpu"
    require_extra("networks", "torch")
    return describe_device(method.device)


def prepare_participants(
    method: Method, recordings: Recordings
) -> tuple[dict[str, cache.Arrays], dict[str, str]]:
    """Return the arrays of the scorable participants and the reasons of the unscorable ones, by ID."""
    prepared, unscorable = {}, {}
    code_identity = get_code_identity(method)
    method_key = (
        None
        if code_identity is None
        else [code_identity, method.get_preparation_key(), get_device_identity(method)]
    )
    prepare, by_participant = (
        partial(_prepare_participant, method, method_key),
        recordings.split_by_participant(),
    )
    # A method that is not cheap may load a network, which each process would hold in memory.
    with threadpool_limits(1, "blas") if method.cheap else nullcontext():
        results = map_tasks(prepare, by_participant.values(), _BATCH_SIZE, allow_workers=method.cheap)
        for participant_id, result in zip(
            by_participant,
            track_progress(results, f"Preparing {method.label}", len(by_participant)),
            strict=True,
        ):
            if isinstance(result, str):
                unscorable[participant_id] = result
            else:
                prepared[participant_id] = result
    return prepared, unscorable


def _prepare_participant(
    method: Method, method_key: list | None, recordings: Recordings
) -> cache.Arrays | str:
    """Return the arrays, or the reason why the participant is unscorable."""
    # Floating-point sums depend on the chunks of a column, which pickling for a worker can change.
    recordings = Recordings(**{name: table.rechunk() for name, table in recordings.get_tables().items()})
    try:
        if method_key is None:
            return method.prepare(recordings)
        key = cache.compute_cache_key(method_key, recordings.compute_content_hash())
        build = partial(_write_prepared_arrays, method, recordings)
        return cache.StoredArrays(cache.get_cache().get_or_create("prepared", key, build))
    except Unscorable as error:
        return str(error)


def _write_prepared_arrays(method: Method, recordings: Recordings, directory: Path) -> None:
    cache.write_arrays(directory, method.prepare(recordings))
