"""Resolution of the participant IDs in data files to the IDs of the study."""

from collections import defaultdict
from collections.abc import Callable

from gazefold._utils.identifiers import normalize_identifier
from gazefold.config.study import Study
from gazefold.exceptions import InputError, format_quoted_list
from gazefold.io.file_patterns import MatchedFile
from gazefold.io.participant_sheet import ParticipantSheet, qualify_id

# Maps an ID as a file spells it to the participant's ID in the study.
type IdNormalizer = Callable[[str, MatchedFile], str]


def qualify_file_id(participant_id: str, file: MatchedFile) -> str:
    """Return the ID in a study that has no sheet, prefixed with any site."""
    return qualify_id(file.captured.get("site"), participant_id)


class ParticipantIndex:
    """The participants of a sheet, by the site and the ID under which a data file may name them."""

    def __init__(self, study: Study, sheet: ParticipantSheet) -> None:
        self._study = study
        self._ids_by_site: defaultdict[str, dict[str | None, str]] = defaultdict(dict)
        self._study_ids = {normalize_identifier(name): name for name in sheet.local_ids}
        self._sites = {normalize_identifier(site): site for site, _ in sheet.local_ids.values() if site}
        self._is_qualified = any(name != local_id for name, (_, local_id) in sheet.local_ids.items())
        for name, (site, local_id) in sheet.local_ids.items():
            self._ids_by_site[normalize_identifier(local_id)][site] = name
        self._aliases = {}
        for alias, name in study.participants.aliases.items() if study.participants else ():
            if normalize_identifier(name) not in self._study_ids:
                raise InputError(f'{study.path}: aliases names "{name}", who is not in the sheet.')
            self._aliases[normalize_identifier(alias)] = self._study_ids[normalize_identifier(name)]

    def normalize_id(self, participant_id: str, file: MatchedFile) -> str:
        """Return the study's ID. An ID that the sheet lacks is returned in a form that matches nobody."""
        site, key = self._get_site(file), normalize_identifier(participant_id)
        candidates = self._ids_by_site.get(key, {})
        qualified_id = qualify_id(site, participant_id)
        if alias_id := self._aliases.get(normalize_identifier(qualified_id)):
            return alias_id
        if site and site in candidates:
            return candidates[site]
        if key in self._aliases:
            return self._aliases[key]
        if site and None not in candidates:
            return qualified_id if self._is_qualified or candidates else participant_id
        if not site and len(candidates) > 1:
            sites = format_quoted_list(filter(None, candidates), conjunction="and")
            raise InputError(
                f'{file.path} has the ID "{participant_id}", which the sites {sites} all use. '
                "Set `site` in its data source, or capture {site} in `files`."
            )
        return candidates.get(None) or next(
            iter(candidates.values()), self._study_ids.get(key, participant_id)
        )

    def _get_site(self, file: MatchedFile) -> str | None:
        if (name := file.captured.get("site")) is None:
            return None
        if (key := normalize_identifier(name)) not in self._sites:
            expected = (
                f"the sheet has {format_quoted_list(self._sites.values(), conjunction='and')}"
                if self._sites
                else "[participants] names no site: set `site`, or the `site_name` of each sheet"
            )
            raise InputError(
                f'{self._study.path}: {file.path.name} is from the site "{name}", but {expected}.'
            )
        return self._sites[key]
