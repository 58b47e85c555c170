"""Containers for a study's tables. `docs/tables.md` defines their columns."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Self

import polars as pl
from markupsafe import Markup

from gazefold._utils.cache import compute_cache_key
from gazefold.config.study import Study
from gazefold.core.exclusions import Exclusion, ExclusionCode
from gazefold.core.target import Target, create_target

# The columns that identify a trial.
TRIAL_KEY = ("participant", "visit", "trial")

# The values that a `repr` shows, by name.
type _Summary = Mapping[str, int | str | Mapping[str, int]]


@dataclass(frozen=True, repr=False)
class Recordings:
    """The measurements of one or more participants, without labels.

    Rows are sorted by participant, visit, trial and time. A table that the study lacks is None.

    Attributes
    ----------
    samples, fixations : polars.DataFrame, optional
        One row per gaze sample or fixation, with times in ms and positions in px. Lost gaze is null.
    trials : polars.DataFrame, optional
        One row per trial, with its source file, screen geometry and data quality.
    messages : polars.DataFrame, optional
        One row per message, key press or click.
    images, faces : polars.DataFrame, optional
        One row per scanpath image or photograph.
    measures : polars.DataFrame, optional
        One row per participant and visit: `participant`, `visit` and a numeric column for each measure.
    pre_window_samples : polars.DataFrame, optional
        The samples between each trial's onset and its time window. They serve baselines, and no feature.
    saccades : polars.DataFrame, optional
        One row per saccade, with its amplitude, duration and peak velocity. It needs samples.
    """

    samples: pl.DataFrame | None = None
    fixations: pl.DataFrame | None = None
    trials: pl.DataFrame | None = None
    messages: pl.DataFrame | None = None
    images: pl.DataFrame | None = None
    faces: pl.DataFrame | None = None
    measures: pl.DataFrame | None = None
    pre_window_samples: pl.DataFrame | None = None
    saccades: pl.DataFrame | None = None

    def get_tables(self) -> dict[str, pl.DataFrame]:
        """Return the tables that are not None, by attribute name."""
        tables = {attribute.name: getattr(self, attribute.name) for attribute in fields(Recordings)}
        return {name: table for name, table in tables.items() if table is not None}

    def get_row_tables(self) -> dict[str, pl.DataFrame]:
        """Return the tables with several rows per trial, such as `samples`, by attribute name."""
        tables = self.get_tables()
        return {name: table for name, table in tables.items() if "trial" in table and name != "trials"}

    def get_trials(self) -> pl.DataFrame:
        """Return `trials`, for callers that require gaze data. Raise ValueError if it is None."""
        if self.trials is None:
            raise ValueError("Recordings.trials is None: these recordings have no gaze data.")
        return self.trials

    def get_participant_ids(self) -> set[str]:
        """Return the IDs that occur in any table."""
        # `trials` has every ID of `samples`, and is much shorter.
        tables = (
            table for name, table in self.get_tables().items() if name != "samples" or self.trials is None
        )
        return {participant_id for table in tables for participant_id in table["participant"].unique()}

    def select_participants(self, participant_ids: Collection[str]) -> Self:
        """Return the rows of `participant_ids` in every table."""
        if self.get_participant_ids() <= set(participant_ids):
            return self
        is_selected = pl.col("participant").is_in(list(participant_ids))
        return replace(self, **{name: table.filter(is_selected) for name, table in self.get_tables().items()})

    def split_by_participant(self) -> dict[str, Recordings]:
        """Return each participant's recordings by ID, as zero-copy slices."""
        participant_tables: dict[str, dict[str, pl.DataFrame]] = {}
        for name, table in self.get_tables().items():
            for participant_id, rows in _iter_participant_slices(table):
                participant_tables.setdefault(participant_id, {})[name] = rows
        return {participant_id: Recordings(**tables) for participant_id, tables in participant_tables.items()}

    def compute_content_hash(self) -> str:
        """Hash the measurements, independently of participant IDs and file paths."""
        tables = self.get_tables()
        metadata_columns = ("participant", "file", "in_report")
        measurements = (table.drop(metadata_columns, strict=False) for table in tables.values())
        return compute_cache_key(list(tables), *measurements)

    def _count_rows(self) -> dict[str, int]:
        return {name: table.height for name, table in self.get_tables().items()}

    def _summarize_contents(self) -> _Summary:
        return {"participants": len(self.get_participant_ids())} | self._count_rows()

    def __repr__(self) -> str:
        return _format_summary_text(type(self).__name__, self._summarize_contents())

    def _repr_html_(self) -> str:
        return _format_summary_html(type(self).__name__, self._summarize_contents())


@dataclass(frozen=True, repr=False)
class Cohort:
    """A study's included participants, their preprocessed recordings and the exclusions.

    Attributes
    ----------
    name : str
        Title of the study.
    participants : polars.DataFrame
        One row per included participant, with the columns of `PARTICIPANT_SCHEMA`.
    covariates : polars.DataFrame
        `participant` and the sheet's `covariates` columns, in the row order of `participants`.
    recordings : Recordings
        The included participants' data.
    classes : tuple of str, default ("negative", "positive")
        The name of each label, from 0.
    groups : mapping of str to str or None
        The group of every participant in the sheet, including the excluded ones.
    exclusions : tuple of Exclusion
        All data that were read and then excluded.
    notes : tuple of str
        Preprocessing decisions, as sentences for the report.
    checksums : mapping of str to str
        SHA-256 of each input file, by path relative to the study file.
    resolved_study : Study
        The study, with the settings that were fitted to the cohort and with its AOI files inlined.
    variables : tuple of str
        Names of the columns of `recordings.trials` that are trial variables.
    visits : tuple of str
        Names of the sheet's visits in chronological order: by date, else by number, else by the sheet.
    other_columns : mapping of str to mapping of str to str
        The text of the sheet's columns that the study file does not name, by header and participant ID.
    visit_columns : polars.DataFrame, optional
        `participant`, `visit` and the sheet's columns whose value differs between a participant's visits:
        `age`, `outcome`, `site`, `covariate HEADER` and, as text, `other HEADER`.
    """

    name: str
    participants: pl.DataFrame
    covariates: pl.DataFrame
    recordings: Recordings
    classes: tuple[str, ...] = ("negative", "positive")
    groups: Mapping[str, str | None] = field(default_factory=dict)
    exclusions: tuple[Exclusion, ...] = ()
    notes: tuple[str, ...] = ()
    checksums: Mapping[str, str] = field(default_factory=dict)
    resolved_study: Study = field(default_factory=Study)
    variables: tuple[str, ...] = ()
    visits: tuple[str, ...] = ()
    other_columns: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    visit_columns: pl.DataFrame | None = None

    @property
    def target(self) -> Target:
        """The variable that methods predict."""
        if "outcome" not in self.participants or not self.participants["outcome"].count():
            return create_target(self.classes)
        sheet = self.resolved_study.participants
        return create_target((), (sheet and sheet.outcome) or "outcome")

    @property
    def participant_ids(self) -> list[str]:
        """IDs of the included participants, in the row order of `participants`."""
        return self.participants["participant"].to_list()

    def exclude_participants(
        self, reasons: Mapping[str, str], code: ExclusionCode = ExclusionCode.NOT_APPLICABLE
    ) -> Self:
        """Remove participants, and record an exclusion for each.

        Parameters
        ----------
        reasons : mapping of str to str
            The reason for each participant ID.
        code : ExclusionCode, default ExclusionCode.NOT_APPLICABLE
            The category of the reasons.

        Returns
        -------
        Cohort
            A cohort without these participants.
        """
        if not reasons:
            return self
        is_included = pl.col("participant").is_in(list(reasons)).not_()
        participants = self.participants.filter(is_included)
        exclusions = (
            Exclusion("participant", reason, participant=participant_id, code=code)
            for participant_id, reason in reasons.items()
        )
        return replace(
            self,
            participants=participants,
            covariates=self.covariates.filter(is_included),
            recordings=self.recordings.select_participants(participants["participant"].to_list()),
            exclusions=(*self.exclusions, *exclusions),
        )

    def _summarize_contents(self) -> _Summary:
        return {
            "name": self.name,
            "participants": self.participants.height,
            "groups": dict(Counter(self.participants["group"].drop_nulls().sort())),
            "excluded_participants": sum(exclusion.unit == "participant" for exclusion in self.exclusions),
            **self.recordings._count_rows(),
        }

    def __repr__(self) -> str:
        return _format_summary_text("Cohort", self._summarize_contents())

    def _repr_html_(self) -> str:
        return _format_summary_html("Cohort", self._summarize_contents())


def _iter_participant_slices(table: pl.DataFrame) -> Iterator[tuple[str, pl.DataFrame]]:
    offset = 0
    for run in table["participant"].rle():
        yield run["value"], table.slice(offset, run["len"])
        offset += run["len"]


def _format_summary_text(class_name: str, summary: _Summary) -> str:
    return f"{class_name}({', '.join(f'{name}={value!r}' for name, value in summary.items())})"


def _format_summary_html(class_name: str, summary: _Summary) -> str:
    row = Markup("<tr><th>{}</th><td>{}</td></tr>")
    rows = Markup().join(row.format(name, value) for name, value in summary.items())
    return Markup("<table><caption>{}</caption>{}</table>").format(class_name, rows)
