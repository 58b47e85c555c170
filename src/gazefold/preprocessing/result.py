"""The value that each loading and preprocessing step takes and returns."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import polars as pl

from gazefold.core.cohort import Recordings
from gazefold.core.exclusions import Exclusion
from gazefold.io.participant_sheet import ParticipantSheet


@dataclass(frozen=True)
class PreprocessingResult:
    """Recordings, with the log of the steps that produced them.

    Attributes
    ----------
    recordings : Recordings
        The tables.
    exclusions : tuple of Exclusion
        The data that the steps excluded.
    notes : tuple of str
        The steps' decisions, as sentences for the report.
    checksums : mapping of pathlib.Path to str
        SHA-256 of each file that was read.
    sheet : ParticipantSheet, optional
        The study's participant sheet. Preprocessing steps never read it.
    variables : tuple of str
        Names of the columns of the trials table that are trial variables.
    """

    recordings: Recordings = field(default_factory=Recordings)
    exclusions: tuple[Exclusion, ...] = ()
    notes: tuple[str, ...] = ()
    checksums: Mapping[Path, str] = field(default_factory=dict)
    sheet: ParticipantSheet | None = field(default=None, repr=False)
    variables: tuple[str, ...] = ()

    def replace_tables(self, **tables: pl.DataFrame | None) -> Self:
        """Return a copy in which the named tables of `recordings` are replaced."""
        return replace(self, recordings=replace(self.recordings, **tables))

    def extend_log(
        self,
        exclusions: Iterable[Exclusion] = (),
        notes: Iterable[str] = (),
        checksums: Mapping[Path, str] | None = None,
    ) -> Self:
        """Return a copy with `exclusions`, `notes` and `checksums` appended."""
        return replace(
            self,
            exclusions=(*self.exclusions, *exclusions),
            notes=(*self.notes, *notes),
            checksums={**self.checksums, **(checksums or {})},
        )

    def merge_result(self, other: PreprocessingResult) -> Self:
        """Return a copy with the tables and the log of `other` added."""
        merged = self.replace_tables(**other.recordings.get_tables())
        merged = replace(merged, variables=(*self.variables, *other.variables))
        return merged.extend_log(other.exclusions, other.notes, other.checksums)
