"""Construction of a cohort: join the recordings to the participant sheet, and preprocess them."""

import logging
from dataclasses import replace
from os.path import relpath
from pathlib import Path

import polars as pl

from gazefold._utils.identifiers import get_natural_sort_key, normalize_identifier
from gazefold.config.study import Study
from gazefold.core.cohort import Cohort, Recordings
from gazefold.core.exclusions import Exclusion, ExclusionCode, ExclusionUnit, count_exclusions
from gazefold.core.schemas import PARTICIPANT_SCHEMA, get_tracked_mask
from gazefold.exceptions import InputError, format_quoted_list, format_suggestion
from gazefold.io.id_suggestions import describe_partners, pair_unmatched_ids
from gazefold.io.participant_sheet import ParticipantSheet
from gazefold.preprocessing.batches import RecordingBatches
from gazefold.preprocessing.loading.gaze import SampleSpill
from gazefold.preprocessing.loading.study_data import load_study_data
from gazefold.preprocessing.pipeline import Preprocessor
from gazefold.preprocessing.result import PreprocessingResult
from gazefold.preprocessing.trial_exclusion import ExclusionMode

_logger = logging.getLogger(__name__)

type _Reasons = dict[str, tuple[str, ExclusionCode]]


def load_cohort(study: Study, *, labelled: bool = True, as_written: bool = False) -> Cohort:
    """Read and preprocess a study's data. No result file is written.

    Parameters
    ----------
    study : Study
        The study, as `read_study` returns it.
    labelled : bool, default True
        Whether to require a target, and to exclude the participants who have no value of it.
    as_written : bool, default False
        Whether to keep the coordinates as exported, and to apply no quality criterion.

    Returns
    -------
    Cohort
        The participants who have usable data, and the record of all exclusions.

    Raises
    ------
    InputError
        If a file cannot be read, or the study file does not match the data.
    """
    if labelled and not study.has_target:
        raise InputError(
            f"{study.path}: [participants] needs file, id, label and positive to compare groups. "
            "For another target, set label and classes, or outcome."
        )
    # No variable references the raw tables, so that the pipeline can free them.
    fitted, data = _create_preprocessor(study, as_written).fit_transform(
        select_eligible_data(load_study_data(study, as_written=as_written), study, labelled)
    )
    return _build_cohort(fitted.study, data, _find_usable_participants(data.recordings))


def load_cohort_in_batches(
    study: Study, directory: Path, *, as_written: bool = False
) -> tuple[Cohort, RecordingBatches]:
    """Like `load_cohort` without labels, for a study of gaze exports whose samples need not fit in memory.

    The recordings are stored under `directory`, and may include excluded participants. The cohort itself has
    the trials, no samples, and only the participant of each fixation.
    """
    spill, batches = SampleSpill(directory), RecordingBatches(directory)
    data = select_eligible_data(load_study_data(study, as_written=as_written, spill=spill), study, False)
    batches.replace_batches(spill.iter_batches(data.recordings))
    fitted, data = _create_preprocessor(study, as_written).fit_transform_batches(data, batches)
    usable_ids = set().union(*map(_find_usable_participants, batches))
    return _build_cohort(fitted.study, data.replace_tables(samples=None), usable_ids), batches


def _create_preprocessor(study: Study, as_written: bool) -> Preprocessor:
    return Preprocessor(study, ExclusionMode.IGNORE_QUALITY if as_written else ExclusionMode.DROP)


def _build_cohort(study: Study, data: PreprocessingResult, included_ids: set[str]) -> Cohort:
    sheet = data.sheet
    assert sheet is not None
    groups = dict(sheet.participants["participant", "group"].rows())
    data = _exclude_unusable_participants(data, groups.keys() - included_ids)
    _logger.info("Included %d of %d participants of %s", len(included_ids), len(groups), study.title)
    is_included = sheet.participants["participant"].is_in(list(included_ids))
    recordings = data.recordings.select_participants(included_ids)
    return Cohort(
        name=study.title,
        participants=_fill_sites_from_domains(sheet.participants.filter(is_included), recordings),
        covariates=sheet.covariates.filter(is_included),
        recordings=recordings,
        classes=sheet.classes,
        groups=groups,
        exclusions=(*sheet.exclusions, *data.exclusions),
        notes=data.notes,
        checksums={_format_relative_path(path, study): digest for path, digest in data.checksums.items()},
        resolved_study=study,
        variables=data.variables,
        visits=sheet.visits,
        other_columns=sheet.other_columns,
        visit_columns=sheet.visit_columns,
    )


def select_eligible_data(data: PreprocessingResult, study: Study, labelled: bool) -> PreprocessingResult:
    """Apply the criteria that do not depend on the measurements. The result always has a sheet."""
    if study.participants and study.participants.only_visit is not None:
        data = _select_visit(data, study, normalize_identifier(study.participants.only_visit))
    recorded_ids = data.recordings.get_participant_ids()
    sheet = data.sheet or _create_sheet(recorded_ids)
    sheet_ids = sheet.participants["participant"].to_list()
    partners = pair_unmatched_ids(recorded_ids.difference(sheet_ids), set(sheet_ids) - recorded_ids)
    notes = [describe_partners(partners)] if partners else []
    if recorded_ids.isdisjoint(sheet_ids):
        raise InputError(
            f"{study.path}: no ID in the data is in the sheet. The data have "
            f"{format_quoted_list(sorted(recorded_ids, key=get_natural_sort_key), 4, 'and')}; "
            f"the sheet has {format_quoted_list(sheet_ids, 4, 'and')}."
            + "".join(f" {note}" for note in notes)
        )
    reasons = _find_ineligible_participants(sheet, recorded_ids, study, labelled)
    recordings = data.recordings.select_participants(recorded_ids - reasons.keys())
    return replace(data, recordings=recordings, sheet=sheet).extend_log(_list_exclusions(reasons), notes)


def _select_visit(data: PreprocessingResult, study: Study, visit: str) -> PreprocessingResult:
    tables = data.recordings.get_tables()
    visits = sorted({name for table in tables.values() for name in table["visit"].drop_nulls().unique()})
    if visit not in visits:
        contents = (
            f"have the visits {format_quoted_list(visits, conjunction='and')}" if visits else "name no visits"
        )
        raise InputError(
            f'{study.path}: only_visit is "{visit}", but the data {contents}. '
            "A visit comes from {visit} in `files`, or from `columns`."
        )
    is_selected = pl.col("visit").eq_missing(visit)
    units: dict[str, ExclusionUnit] = {
        "trials": "trial",
        "images": "file",
        "faces": "file",
        "measures": "row",
    }
    for name, unit in units.items():
        if name in tables:
            other_visits = tables[name].filter(~is_selected)
            data = data.extend_log(
                count_exclusions(other_visits, unit, "another visit", ExclusionCode.OTHER_VISIT)
            )
    return data.replace_tables(**{name: table.filter(is_selected) for name, table in tables.items()})


def _create_sheet(participant_ids: set[str]) -> ParticipantSheet:
    rows = [{"participant": name} for name in sorted(participant_ids, key=get_natural_sort_key)]
    participants = pl.DataFrame(rows, schema=PARTICIPANT_SCHEMA)
    return ParticipantSheet(participants, participants.select("participant"))


def _find_ineligible_participants(
    sheet: ParticipantSheet, recorded_ids: set[str], study: Study, labelled: bool
) -> _Reasons:
    sheet_ids = sheet.participants["participant"].to_list()
    reasons: _Reasons = dict.fromkeys(
        recorded_ids.difference(sheet_ids), ("not in the participant sheet", ExclusionCode.NOT_IN_SHEET)
    )
    target_column = "outcome" if study.participants and study.participants.outcome else "label"
    other_group_reason = (
        "in neither of the two classes" if len(sheet.classes) == 2 else "in none of the classes"
    )
    for participant_id, group, value in sheet.participants["participant", "group", target_column].rows():
        if labelled and value is None:
            reason = other_group_reason if group and target_column == "label" else f"no {target_column}"
            reasons[participant_id] = reason, ExclusionCode.NO_TARGET
        elif participant_id not in recorded_ids:
            reasons[participant_id] = "no data", ExclusionCode.NO_DATA
    ids_by_key = {normalize_identifier(name): name for name in (*recorded_ids, *sheet_ids)}
    for name, reason in study.exclude.participants.items():
        if (key := normalize_identifier(name)) not in ids_by_key:
            raise InputError(
                f'{study.path}: [exclude] names "{name}", who is in neither the sheet nor the data.'
                + format_suggestion(name, ids_by_key.values())
            )
        reasons[ids_by_key[key]] = reason, ExclusionCode.MANUAL
    return reasons


def _find_usable_participants(recordings: Recordings) -> set[str]:
    """Return the IDs that have tracked gaze, a scanpath image, a photograph or a measure."""
    usable_ids: set[str] = set()
    for name, table in recordings.get_tables().items():
        if name == "trials" and "samples" in table:
            usable_ids.update(table["participant"].filter(table["samples"] > table["lost_samples"]))
        elif name == "fixations":
            usable_ids.update(
                table.select(pl.col("participant").filter(get_tracked_mask(table)).unique())[:, 0]
            )
        elif "trial" not in table:
            usable_ids.update(table["participant"])
    return usable_ids


def _exclude_unusable_participants(data: PreprocessingResult, unusable_ids: set[str]) -> PreprocessingResult:
    """Record an exclusion for each of `unusable_ids` that does not have one yet."""
    excluded_ids = {exclusion.participant for exclusion in data.exclusions if exclusion.unit == "participant"}
    remaining_ids = data.recordings.get_participant_ids()
    reasons = {
        participant_id: ("no tracked gaze", ExclusionCode.TRACKING_LOST)
        if participant_id in remaining_ids
        else ("all their data are left out", ExclusionCode.NO_DATA)
        for participant_id in unusable_ids - excluded_ids
    }
    return data.extend_log(_list_exclusions(reasons))


def _list_exclusions(reasons: _Reasons) -> list[Exclusion]:
    return [
        Exclusion("participant", reason, participant=participant_id, code=code)
        for participant_id, (reason, code) in sorted(
            reasons.items(), key=lambda item: get_natural_sort_key(item[0])
        )
    ]


def _fill_sites_from_domains(participants: pl.DataFrame, recordings: Recordings) -> pl.DataFrame:
    """Replace a null `site` with the domain of the participant's photographs, if they have only one."""
    if recordings.faces is None:
        return participants
    domains = recordings.faces.group_by("participant").agg(
        pl.when(pl.n_unique("domain") == 1).then(pl.first("domain"))
    )
    joined = participants.join(domains, on="participant", how="left", maintain_order="left")
    return joined.with_columns(site=pl.coalesce("site", "domain")).drop("domain")


def _format_relative_path(path: Path, study: Study) -> str:
    """Format `path` relative to the study file, so that results do not reveal a home directory."""
    is_same_drive = path.resolve().drive == study.path.resolve().drive
    return Path(relpath(path, study.path.parent)).as_posix() if is_same_drive else path.name
