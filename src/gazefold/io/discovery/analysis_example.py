"""The commented `[[analyses]]` example of a proposed study file."""

from collections import Counter

from gazefold.exceptions import format_quoted_list
from gazefold.io.discovery.inventory import FileGroup
from gazefold.io.discovery.toml_text import ConfigEntry, ProposedTable


def propose_analysis_example(
    file_groups: list[FileGroup], tables: list[ProposedTable]
) -> list[ProposedTable]:
    """Propose a test that uses the exports' most viewed AOI, and the label among the proposed `tables`."""
    if not (trials := [trial for file_group in file_groups for trial in file_group.list_trials()]):
        return []
    aoi_counts = Counter[str]()
    for rows in (trial.file.rows[trial.start : trial.end] for trial in trials):
        if "aoi" in rows.columns:
            aoi_counts.update(dict(rows["aoi"].drop_nulls().value_counts().sort("aoi").rows()))
    aois = [aoi for aoi, _ in aoi_counts.most_common()]
    settings = {
        entry.key: entry.value
        for header, entries in tables
        if header == "[participants]"
        for entry in entries
    }
    comment = "A planned test for `gazefold analyze`. To use it, remove the # before the table and its keys."
    entries = [
        ConfigEntry("# name", "planned-test", comment),
        ConfigEntry("# type", "window"),
        ConfigEntry("# measure", "aoi_share" if aois else "fixation_duration_ms"),
    ]
    if aois:
        entries.append(ConfigEntry("# aoi", aois[0], f"The AOIs are {format_quoted_list(aois, 20, 'and')}."))
    if label := settings.get("label"):
        entries.append(ConfigEntry("# compare", label, "Any columns of the sheet, or trial variables."))
    if age := settings.get("age"):
        entries.append(ConfigEntry("# covariates", [age]))
    return [("# [[analyses]]", entries)]
