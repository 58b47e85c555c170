"""The preprocessing settings that a saved model stores, and their application to a new study."""

import re
from collections.abc import Iterable
from pathlib import Path

from gazefold._utils.identifiers import normalize_identifier
from gazefold.config.measures import MeasureSource
from gazefold.config.participants import ParticipantsConfig
from gazefold.config.study import SOURCE_KEYS, Study

# A new study always keeps its own values of these settings.
_LOCAL_KEYS = {*SOURCE_KEYS, "path", "name", "participants", "screen", "evaluation", "audit"}
# A new study keeps its own values of these settings if its file sets them.
_OVERRIDABLE_KEYS = {"stimuli", "trials", "exclude"}
_WILDCARD_PATTERN = re.compile(r"[{*?]")


def make_study_portable(study: Study, participant_ids: Iterable[str]) -> Study:
    """Remove from a resolved study all settings that name a participant or a local directory."""
    normalized_ids = set(map(normalize_identifier, participant_ids))
    sources = {
        key: [
            source.model_copy(update={"files": _make_pattern_portable(source.files, normalized_ids)})
            for source in getattr(study, key)
        ]
        for key in SOURCE_KEYS
    }
    if study.participants:
        sources["measures"] = [_name_id_column(source, study.participants) for source in sources["measures"]]
    exclude = study.exclude.model_copy(update={"participants": {}})
    stimuli = study.stimuli.model_copy(update={"pictures": None})
    return study.model_copy(update=sources | {"participants": None, "exclude": exclude, "stimuli": stimuli})


def _name_id_column(source: MeasureSource, participants: ParticipantsConfig) -> MeasureSource:
    """Write in the ID header that a table of measures takes from the sheet, which a model does not store."""
    if "{participant}" in source.files:
        return source
    (_, sheet), *_ = participants.list_sheets()
    return source.model_copy(update={"columns": {"participant": sheet.id, **source.columns}})


def _make_pattern_portable(pattern: str, normalized_ids: set[str]) -> str:
    """Keep `pattern` from its last literal directory on, which may distinguish two trackers' files."""
    components = pattern.replace("\\", "/").split("/")
    first_wildcard_index = next(
        (index for index, component in enumerate(components) if _WILDCARD_PATTERN.search(component)),
        len(components) - 1,
    )

    def contains_id(component: str) -> bool:
        tokens = [
            component,
            Path(component).stem,
            *re.split(r"[\W_]+", component),
            *re.findall(r"\d+", component),
        ]
        return "{" not in component and any(normalize_identifier(token) in normalized_ids for token in tokens)

    tail = components[max(0, first_wildcard_index - 1) :]
    return "/".join("*" if contains_id(component) else component for component in tail)


def apply_model_preprocessing(study: Study, model_study: Study) -> Study:
    """Combine the data sources and naming of a new `study` with all other settings of `model_study`."""
    retained_keys = {*_LOCAL_KEYS, *study.model_fields_set & _OVERRIDABLE_KEYS}
    settings = {key: value for key, value in model_study if key not in retained_keys}
    # The targets belong to the new recordings, but whether gaze is corrected belongs to the model.
    if study.calibration.targets:
        settings["calibration"] = study.calibration.model_copy(
            update={"correct": model_study.calibration.correct}
        )
    return study.model_copy(update=settings)
