"""A study's recordings in batches of participants, of which only a few are in memory at a time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import polars as pl

from gazefold._utils.progress import track_progress
from gazefold.core.cohort import TRIAL_KEY, Recordings
from gazefold.preprocessing.continuity import is_trial_start
from gazefold.preprocessing.loading.spilled_rows import read_spilled_table, write_spilled_table
from gazefold.preprocessing.result import PreprocessingResult

type Step = Callable[[PreprocessingResult], PreprocessingResult]


@dataclass
class RecordingBatches:
    """Recordings in temporary files under `directory`, which each iteration reads again.

    The last batch stays in memory, so a small study needs no file.
    """

    directory: Path
    _paths: list[dict[str, Path]] = field(default_factory=list)
    _last_batch: Recordings | None = None

    def __len__(self) -> int:
        return len(self._paths) + (self._last_batch is not None)

    def __iter__(self) -> Iterator[Recordings]:
        for paths in self._paths:
            yield Recordings(**{name: read_spilled_table(path) for name, path in paths.items()})
        if self._last_batch is not None:
            yield self._last_batch

    def replace_batches(self, batches: Iterable[Recordings]) -> None:
        """Replace the stored batches. `batches` may be computed from them."""
        new_paths, last_batch = [], None
        for batch in batches:
            if last_batch is not None:
                tables = last_batch.get_tables()
                new_paths.append({name: write_spilled_table(tables[name], self.directory) for name in tables})
            last_batch = batch
        for paths in self._paths:
            for path in paths.values():
                path.unlink()
        self._paths, self._last_batch = new_paths, last_batch

    def apply_steps(self, data: PreprocessingResult, steps: Sequence[Step]) -> PreprocessingResult:
        """Run `steps` on each batch. Return the log of `data`, extended, with an outline of all batches."""
        outlines: list[PreprocessingResult] = []

        def process_batch(recordings: Recordings) -> Recordings:
            batch = PreprocessingResult(recordings, variables=data.variables)
            for step in steps:
                batch = step(batch)
            outlines.append(replace(batch, recordings=_build_outline(batch.recordings)))
            return batch.recordings

        self.replace_batches(map(process_batch, track_progress(self, "Preprocessing")))
        parts: dict[str, list[pl.DataFrame]] = {}
        for outline in outlines:
            for name, table in outline.recordings.get_tables().items():
                parts.setdefault(name, []).append(table)
        tables = {name: pl.concat(tables, how="diagonal_relaxed") for name, tables in parts.items()}
        return replace(data, recordings=Recordings(**tables)).extend_log(
            (exclusion for outline in outlines for exclusion in outline.exclusions),
            dict.fromkeys(note for outline in outlines for note in outline.notes),
        )


def _build_outline(recordings: Recordings) -> Recordings:
    """Keep what the cohort's settings and summary need: trials, vendor events and fixation counts."""
    samples, fixations = recordings.samples, recordings.fixations
    if samples is not None and "event" in samples:
        samples = samples.select(*TRIAL_KEY, "event").filter(event="fixation").filter(is_trial_start())
    else:
        samples = None
    fixations = None if fixations is None else fixations.select("participant")
    return Recordings(samples, fixations, recordings.trials)
