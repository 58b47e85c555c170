"""Reject a study that ignores a family column, which would place relatives on both sides of a split."""

import polars as pl

from gazefold._utils.identifiers import normalize_identifier
from gazefold.config.study import Study
from gazefold.core.cohort import Cohort
from gazefold.core.families import FamilyColumn, find_family_columns
from gazefold.exceptions import InputError


def find_unused_family_columns(study: Study, cohort: Cohort) -> list[FamilyColumn]:
    """Find the sheet's family-like columns that neither `family` nor `not_family` names."""
    if (settings := study.participants) is None:
        return []
    declared_headers = [
        *settings.not_family,
        *settings.family_columns,
        *(name for sheet in settings.sheets for name in sheet.not_family or ()),
    ]
    declared_keys = set(map(normalize_identifier, declared_headers))
    covariates = {
        name: dict(cohort.covariates.select("participant", pl.col(name).cast(pl.String)).drop_nulls().rows())
        for name in cohort.covariates.columns[1:]
    }
    columns = {
        header: values
        for header, values in {**cohort.other_columns, **covariates}.items()
        if normalize_identifier(header) not in declared_keys
    }
    label = pl.col("outcome") > pl.median("outcome") if settings.outcome else pl.col("label")
    # Members of one family, or of one user-defined fold, are never split.
    unit = pl.coalesce("fold " + pl.col("fold"), "family " + pl.col("family"))
    labels, units = (
        dict(cohort.participants.select("participant", column).drop_nulls().rows())
        for column in (label, unit)
    )
    return find_family_columns(columns, labels, units)


def describe_unused_family_column(column: FamilyColumn) -> str:
    """State the evidence, and the two settings that resolve it."""
    return (
        f"The sheet's column {column.describe()}. If it identifies one child or one family, test folds would "
        f'contain training data: add it to `family` under [participants], as in family = "{column.header}". '
        f'If it does not, set not_family = ["{column.header}"].'
    )


def check_family_columns(study: Study, cohort: Cohort) -> None:
    """Raise `InputError` if the sheet has a family-like column that the study file does not mention."""
    if columns := find_unused_family_columns(study, cohort):
        raise InputError(f"{study.path}: " + "\n".join(map(describe_unused_family_column, columns)))
