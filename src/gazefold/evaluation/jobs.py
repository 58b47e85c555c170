"""A job is one fit of one method on one split, followed by prediction."""

import time
from dataclasses import dataclass
from typing import Protocol

import polars as pl

from gazefold._utils.cache import StoredArrays, compute_cache_key
from gazefold.methods.base import Method
from gazefold.methods.fitting import Prepared, TrainingSet
from gazefold.methods.preparation import get_code_identity, get_device_identity

PREDICTIONS = "predictions"
TIMINGS = "job_timings"
# The table of `Method.predict` under `PREDICTIONS`, the tables of `Method.explain`, and `TIMINGS`.
type JobResult = dict[str, pl.DataFrame]


class Runnable(Protocol):
    """What `JobRunner` requires of a job."""

    @property
    def method(self) -> Method: ...

    @property
    def is_trivial(self) -> bool:
        """Whether the job is so short that several should be sent to a worker together."""

    def run(self) -> JobResult: ...

    def compute_cache_key(self) -> str | None: ...


@dataclass(frozen=True)
class Job:
    """The inputs of one fit. They include no label of a test participant."""

    method: Method
    training: TrainingSet
    test: Prepared
    seed: int
    explain: bool = True

    def run(self) -> JobResult:
        """Fit on `training` and predict `test`."""
        device, start_s = get_device_identity(self.method), time.perf_counter()
        state = self.method.fit(self.training, self.seed)
        fitted_s = time.perf_counter()
        result = {PREDICTIONS: self.method.predict(state, self.test)}
        if self.is_trivial:
            return result
        predict_s = (time.perf_counter() - fitted_s) / len(self.test)
        result[TIMINGS] = pl.DataFrame(
            {"fit_s": fitted_s - start_s, "predict_s": predict_s, "device": device}
        )
        return result | (self.method.explain(state, self.test) if self.explain else {})

    @property
    def is_trivial(self) -> bool:
        """Whether recomputing is faster than caching, as for the refits of a permutation test."""
        return self.method.cheap and not self.explain

    def compute_cache_key(self) -> str | None:
        """Hash the inputs other than the device, or return None if the result must not be cached."""
        method, training = self.method, self.training
        if self.is_trivial or (code_identity := get_code_identity(method)) is None:
            return None
        options = {
            name: value for name, value in vars(method).items() if isinstance(value, str | float | int | None)
        }
        return compute_cache_key(
            [code_identity, type(method).__name__, method.label, options, method.get_preparation_key()],
            [method.settings.model_dump(mode="json"), int(self.seed), self.explain],
            [_hash_participants(training.prepared), _hash_participants(self.test), list(training.sites)],
            repr(training.target),
            training.labels,
            training.families,
        )


def _hash_participants(prepared: Prepared) -> list[tuple[str, str]]:
    return [
        (
            participant_id,
            arrays.directory.name
            if isinstance(arrays, StoredArrays)
            else compute_cache_key(list(arrays), *arrays.values()),
        )
        for participant_id, arrays in prepared.items()
    ]
