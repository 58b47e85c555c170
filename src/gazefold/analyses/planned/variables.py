"""The variables that an analysis can name: columns of the participant sheet, and trial variables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import polars as pl

from gazefold._utils.identifiers import get_natural_sort_key, normalize_identifier
from gazefold.config.analyses import AnalysisConfig
from gazefold.config.participants import ParticipantsConfig
from gazefold.config.patterns import matches_pattern
from gazefold.core.cohort import Cohort
from gazefold.core.schemas import get_user_column_name
from gazefold.exceptions import InputError, format_quoted_list, format_suggestion
from gazefold.io.numbers import infer_decimal_mark, parse_numbers
from gazefold.io.sheet_table import COVARIATE_PREFIX, OTHER_PREFIX, unify_spelling

MAX_LEVEL_COUNT = 12
_MAX_LISTED_NAMES = 40
# A sheet column with more distinct numbers than this is a score, even a short scale.
_MAX_CODE_COUNT = 3
_ROLES = ("group", "outcome", "age", "sex", "site", "family")
_VISIT_KEY = ("participant", "visit")


def make_name_error(key: str, name: str, valid_names: Sequence[str]) -> InputError:
    """Create the error for a name that is not in the data."""
    expected = f"; expected {format_quoted_list(valid_names, _MAX_LISTED_NAMES)}" if valid_names else ""
    return InputError(
        f'{key} is "{name}"{expected or ", but the data have none"}.{format_suggestion(name, valid_names)}'
    )


@dataclass(frozen=True)
class ParticipantVariables:
    """The participant-level variables.

    `table` has a row for each participant. `columns_by_name` maps every accepted name to its column, because
    a column with a role has two: the role, such as "age", and its header in the sheet.
    """

    table: pl.DataFrame
    columns_by_name: dict[str, str]
    other_headers: list[str]
    # The study's classes, with the positive one first, or nothing if it defines none.
    classes: list[str]
    # The sheet's visits in chronological order, if it has any.
    visits: list[str]
    # `participant`, `visit` and the columns of `table` that differ between visits, if any do.
    visit_table: pl.DataFrame | None = None

    @classmethod
    def from_cohort(cls, cohort: Cohort, analyses: Sequence[AnalysisConfig]) -> Self:
        """Collect the cohort's variables, and parse the other sheet columns that `analyses` name."""
        settings, participants = cohort.resolved_study.participants, cohort.participants
        classes = list(cohort.classes) if participants["label"].count() else []
        class_name = pl.col("label").replace_strict(
            dict(enumerate(classes)), default=None, return_dtype=pl.String
        )
        participants = participants.with_columns(group=pl.coalesce(class_name, "group"))
        roles = [role for role in _ROLES if participants[role].count()]
        columns_by_name = {role: role for role in roles} | _map_headers_to_roles(settings, [*roles, "visit"])
        names = {name for item in analyses for name in (*item.compare, *item.covariates, *item.where)}
        columns = {role: participants[role] for role in roles}
        sheet_columns = {COVARIATE_PREFIX + item.name: item for item in cohort.covariates.drop("participant")}
        for header in filter(names.__contains__, cohort.other_columns):
            text = list(map(cohort.other_columns[header].get, cohort.participant_ids))
            sheet_columns[OTHER_PREFIX + header] = pl.Series(header, text, pl.String)
        role_headers = _map_headers_to_roles(settings, roles)
        for key, column in sheet_columns.items():
            if column.name not in role_headers:
                # A header such as "group" means its own column, even if another column has that role.
                is_taken = column.name in (*roles, *_VISIT_KEY)
                columns[key] = column.alias(f"{column.name}_sheet" if is_taken else column.name)
                columns_by_name[column.name] = columns[key].name
        visit_columns = _select_visit_columns(cohort, columns)
        for key in (key for key in columns if key.startswith(OTHER_PREFIX)):
            # One column of both parts, so that they get the same type and spelling.
            parsed = _parse_column(
                pl.concat([columns[key], visit_columns.get(key, columns[key][:0])]), cohort
            )
            columns[key] = parsed[: participants.height]
            if key in visit_columns:
                visit_columns[key] = parsed[participants.height :]
        return cls(
            participants.select("participant").with_columns(columns.values()),
            columns_by_name,
            list(cohort.other_columns),
            classes[::-1] if len(classes) == 2 else classes,
            list(cohort.visits),
            pl.DataFrame(list(visit_columns.values())) if len(visit_columns) > len(_VISIT_KEY) else None,
        )

    def join_to_units(self, units: pl.DataFrame) -> pl.DataFrame:
        """Append the variables to a table of `participant` and `visit`. A repeated name ends in `_sheet`.

        A value that differs between visits is that of the unit's visit, if the unit names one.
        """
        values = units.select(_VISIT_KEY).join(self.table, "participant", "left", maintain_order="left")
        if self.visit_table is not None:
            by_visit = units.select(_VISIT_KEY).join(
                self.visit_table, _VISIT_KEY, "left", maintain_order="left"
            )
            values = values.with_columns(
                column.zip_with(units["visit"].is_not_null(), values[column.name])
                for column in by_visit.drop(_VISIT_KEY)
            )
        values = values.drop(_VISIT_KEY)
        return units.hstack(values.rename({name: f"{name}_sheet" for name in units.columns}, strict=False))


def _map_headers_to_roles(settings: ParticipantsConfig | None, roles: Sequence[str]) -> dict[str, str]:
    """Return the role of each header that has one in any sheet."""
    return {
        header: role
        for _, sheet in (settings.list_sheets() if settings else [])
        for role in roles
        if isinstance(header := getattr(sheet, "label" if role == "group" else role), str) and header
    }


def _select_visit_columns(cohort: Cohort, columns: Mapping[str, pl.Series]) -> dict[str, pl.Series]:
    """Return the key and those of `columns` that differ between visits, with the same keys and names."""
    if cohort.visit_columns is None:
        return {}
    table = cohort.visit_columns.filter(pl.col("participant").is_in(cohort.participant_ids))
    return {name: table[name] for name in _VISIT_KEY} | {
        key: table[key].alias(column.name) for key, column in columns.items() if key in table
    }


def _parse_column(text: pl.Series, cohort: Cohort) -> pl.Series:
    """Return a sheet column that the study file does not name, as numbers if all its values are."""
    try:
        mark, rows = infer_decimal_mark(text.drop_nulls()), pl.int_range(len(text), eager=True)
        return parse_numbers(text, rows, mark, cohort.resolved_study.path, text.name).alias(text.name)
    except InputError:
        return unify_spelling(text)


@dataclass(frozen=True)
class Variable:
    """A variable's value for each unit. It is text with `levels`, or continuous without them."""

    name: str
    values: pl.Series
    levels: list[str] | None


def resolve_variables(
    config: AnalysisConfig, units: pl.DataFrame, participants: ParticipantVariables
) -> dict[str, Variable]:
    """Look up every name in `compare`, `covariates` and `where`, or raise an `InputError`.

    The levels of a variable in `where` are the selected values, and so are those of the study's classes.
    """
    columns = dict(participants.columns_by_name)
    columns |= {column.name: column.name for column in units.drop("participant") if column.count()}
    table, variables = participants.join_to_units(units), {}
    for key in ("compare", "covariates", "where"):
        for name in getattr(config, key):
            if name not in columns and get_user_column_name(name) in columns:
                columns[name] = get_user_column_name(name)
            if name not in columns:
                raise make_name_error(key, name, list(dict.fromkeys([*columns, *participants.other_headers])))
            values = table[columns[name]]
            is_class = key == "compare" and columns[name] == "group" and participants.classes
            if name in config.where:
                variables[name] = _select_levels(name, values, config.where[name])
            elif is_class:
                variables[name] = Variable(name, values, participants.classes)
            elif columns[name] == "visit":
                variables[name] = Variable(name, values, order_visits(values, participants.visits))
            elif columns[name] in units.columns:
                variables[name] = _infer_trial_variable(name, values, is_covariate=key == "covariates")
            else:
                max_number_count = MAX_LEVEL_COUNT if columns[name] in _ROLES else _MAX_CODE_COUNT
                variables[name] = _infer_variable(name, values, max_number_count)
    for name in config.compare:
        _validate_level_count(variables[name])
    return variables


def order_visits(visits: pl.Series, sheet_order: Sequence[str]) -> list[str]:
    """List the distinct visits in the sheet's order, and then the others in natural order."""
    names = _list_levels(visits)
    return [name for name in dict.fromkeys([*sheet_order, *names]) if name in names]


def _convert_to_text(values: pl.Series) -> pl.Series:
    text = values.cast(pl.String)
    return text.str.strip_suffix(".0") if values.dtype.is_float() else text


def _list_levels(values: pl.Series) -> list[str]:
    return sorted(values.drop_nulls().unique(), key=get_natural_sort_key)


def _infer_variable(name: str, values: pl.Series, max_number_count: int = MAX_LEVEL_COUNT) -> Variable:
    """Refuse text among more than `max_number_count` distinct numbers, which are not category names."""
    if values.dtype.is_numeric() and values.drop_nulls().n_unique() > 2:
        return Variable(name, values.cast(pl.Float64), None)
    levels = _list_levels(text := _convert_to_text(values))
    # One stray word turns a column of numbers into text, whose every value would be a category.
    is_number = (
        pl.Series(levels, dtype=pl.String).str.replace(",", ".").cast(pl.Float64, strict=False).is_not_null()
    )
    if name != "stimulus" and is_number.sum() > max_number_count and not is_number.all():
        words = format_quoted_list(pl.Series(levels).filter(~is_number), 3, "and")
        raise InputError(
            f'"{name}" contains {words}; expected numbers only, like its other values. Leave a missing '
            "value empty or, if these are categories, list them in `where`."
        )
    return Variable(name, text, levels)


def _infer_trial_variable(name: str, values: pl.Series, is_covariate: bool) -> Variable:
    """Treat a trial variable as a condition or, if it is a covariate of numbers, as continuous."""
    text = _convert_to_text(values)
    numbers = text.str.replace(",", ".").cast(pl.Float64, strict=False)
    if is_covariate and name != "stimulus" and numbers.count() == text.count():
        return _infer_variable(name, numbers)
    return _infer_variable(name, text)


def _select_levels(name: str, values: pl.Series, patterns: list[str]) -> Variable:
    levels, selected = _list_levels(text := _convert_to_text(values)), []
    for pattern in patterns:
        exact = [level for level in levels if normalize_identifier(level) == normalize_identifier(pattern)]
        if not (matches := exact or [level for level in levels if matches_pattern(pattern, level)]):
            raise make_name_error(f"where.{name}", pattern, levels)
        selected += matches
    return Variable(name, text, list(dict.fromkeys(selected)))


def _validate_level_count(variable: Variable) -> None:
    if variable.levels is not None and len(variable.levels) > MAX_LEVEL_COUNT:
        raise InputError(
            f'compare has "{variable.name}", with {len(variable.levels)} values such as '
            f"{format_quoted_list(variable.levels[:3], conjunction='and')}; the limit is {MAX_LEVEL_COUNT}. "
            "Select some with `where`."
        )
