"""`[participants]`: the participant sheet and the names of its columns."""

from typing import Literal, Self

from pydantic import field_validator, model_validator

from gazefold._utils.identifiers import normalize_identifier
from gazefold.config.base import ConfigTable, StringList
from gazefold.exceptions import format_quoted_list

# The keys that name one column of a sheet.
COLUMN_KEYS = ("id", "label", "outcome", "visit", "age", "sex", "date", "site", "fold")

DateOrder = Literal["day-first", "month-first"]


class SheetConfig(ConfigTable):
    """One of several sheets. A key that is unset has the value of `[participants]`, and "" omits a column."""

    file: str
    """The sheet: a CSV, TSV or Excel file."""
    site_name: str | None = None
    """The site of this sheet's participants, as the `site` of its data sources spells it."""
    id: str | None = None
    """This sheet's column of participant IDs."""
    label: str | None = None
    """This sheet's column of groups or diagnoses."""
    labels: dict[str, str] = {}
    """The study's label, by this sheet's spelling of it."""
    outcome: str | None = None
    """This sheet's column of the numeric outcome."""
    visit: str | None = None
    """This sheet's column of visits."""
    age: str | None = None
    """This sheet's column of ages."""
    sex: str | None = None
    """This sheet's column of sexes."""
    date: str | None = None
    """This sheet's column of recording dates."""
    date_order: DateOrder | None = None
    """The order of day and month in this sheet's dates."""
    family: str | list[str] | None = None
    """This sheet's columns of family IDs."""
    not_family: StringList | None = None
    """This sheet's columns that resemble a family ID, but are not one."""
    fold: str | None = None
    """This sheet's column of cross-validation folds."""


class ParticipantsConfig(ConfigTable):
    file: str = ""
    """The sheet: a CSV, TSV or Excel file. Required unless `sheets` is set."""
    sheets: list[SheetConfig] = []
    """Several sheets, in place of `file`."""
    id: str = ""
    """The column of participant IDs. Required unless every sheet sets its own."""
    label: str | None = None
    """The column of groups or diagnoses."""
    positive: StringList = []
    """The labels of the class to detect."""
    negative: StringList = []
    """The labels of the comparison class. Participants with any other label are then excluded and counted.
    Without this key, a third label is an error.
    """
    classes: StringList = []
    """Three or more values of `label`, in place of `positive`. Participants with any other label are excluded
    and counted.
    """
    outcome: str | None = None
    """A numeric column to predict, such as a symptom score, in place of `label` and `positive`. Participants
    without a value are excluded and counted.
    """
    visit: str | None = None
    """The column of visits, which lets a participant have several rows. Age, date, site and outcome are those
    of the first visit.
    """
    only_visit: str | None = None
    """The only visit to analyse."""
    age: str | None = None
    """The column of ages."""
    sex: str | None = None
    """The column of sexes."""
    date: str | None = None
    """The column of recording dates."""
    date_order: DateOrder | None = None
    """How to read a date such as 03/04/2025. It is needed only if no date in the column shows the order."""
    site: str | None = None
    """The column of recording sites."""
    family: str | list[str] | None = None
    """Participants who share a value in any of these columns stay in one fold, and are resampled together."""
    not_family: StringList = []
    """Columns that have the structure of a family ID, but are not one."""
    fold: str | None = None
    """A column that assigns the cross-validation folds, which then run once."""
    covariates: StringList = []
    """Further columns, for subgroups, planned analyses and `[audit] confounds`."""
    aliases: dict[str, str] = {}
    """The ID in the sheet, by its misspelling in the data, such as `{ P1O = "P10" }`."""

    @field_validator("positive", "negative", "classes")
    @classmethod
    def _drop_blank_labels(cls, labels: list[str]) -> list[str]:
        return [label for label in labels if label.strip()]

    @model_validator(mode="after")
    def _validate_sheets(self) -> Self:
        if bool(self.file) == bool(self.sheets):
            raise ValueError("set either file or sheets, not both" if self.file else "file is missing")
        if not (self.id or (self.sheets and all(sheet.id for sheet in self.sheets))):
            raise ValueError("id is missing")
        return self

    @model_validator(mode="after")
    def _validate_classes(self) -> Self:
        if shared_labels := set(map(normalize_identifier, self.positive)) & set(
            map(normalize_identifier, self.negative)
        ):
            raise ValueError(f"{format_quoted_list(sorted(shared_labels))} is both positive and negative")
        target_keys = [key for key in ("positive", "classes", "outcome") if getattr(self, key)]
        if len(target_keys) > 1:
            raise ValueError(f"{' and '.join(target_keys)} each define the target; set only one of them")
        if self.negative and (self.classes or self.outcome):
            raise ValueError(f"negative applies only with positive, not with {target_keys[0]}")
        has_label = self.label is not None or (self.sheets and all(sheet.label for sheet in self.sheets))
        if (self.positive or self.classes) and not has_label:
            raise ValueError(
                f"{target_keys[0]} needs label, the name of the column that contains the classes"
            )
        if len(set(map(normalize_identifier, self.classes))) < len(self.classes):
            raise ValueError("classes names one class twice")
        if 0 < len(self.classes) < 3:
            raise ValueError("classes needs three or more values; for two classes, set positive and negative")
        return self

    @property
    def has_target(self) -> bool:
        """Whether a variable to predict is defined, by `positive`, `classes` or `outcome`."""
        return bool(self.positive or self.classes or self.outcome)

    @property
    def family_columns(self) -> list[str]:
        """The columns that `family` names."""
        return [
            name for name in ([self.family] if isinstance(self.family, str) else self.family or []) if name
        ]

    def list_assigned_columns(self) -> list[str]:
        """List the columns that a key of this table names."""
        headers = (getattr(self, key) for key in COLUMN_KEYS)
        return [*filter(None, headers), *self.family_columns, *self.covariates]

    def list_sheets(self) -> list[tuple[SheetConfig, ParticipantsConfig]]:
        """List each sheet with its settings, as if it were the only one."""
        return [
            (
                sheet,
                self.model_copy(
                    update=sheet.model_dump(exclude={"site_name", "labels"}, exclude_none=True)
                    | {"sheets": []}
                ),
            )
            for sheet in self.sheets or [SheetConfig(file=self.file)]
        ]
