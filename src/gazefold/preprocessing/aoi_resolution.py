"""The AOI settings that are read from other files or fitted to a cohort."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import polars as pl

from gazefold.config.aois import AoiRegion, AoiRules, AoiSource, Point
from gazefold.config.study import Study
from gazefold.core.cohort import TRIAL_KEY, Recordings
from gazefold.exceptions import InputError, format_quoted_list
from gazefold.io.aois import read_aois
from gazefold.preprocessing.aoi_assignment import add_exported_stimulus_column, list_vendor_aois
from gazefold.preprocessing.aoi_geometry import AoiIndex
from gazefold.preprocessing.result import PreprocessingResult
from gazefold.preprocessing.stimulus_images import StimulusImageIndex, read_image_size


def resolve_aoi_config(study: Study, data: PreprocessingResult) -> tuple[Study, PreprocessingResult]:
    """Inline the files of `[[aois]]`, and add the vendor's AOIs on each stimulus to `[aoi_rules] names`.

    The log of the returned data has the checksums of the AOI files, and a note on any unused AOIs.
    """
    trials = add_exported_stimulus_column(data.recordings.get_trials())
    exported_names = dict(trials["stimulus", "stimulus_as_exported"].rows())
    sources: list[AoiSource] = []
    checksums: dict[Path, str] = {}
    for source in study.aois:
        file_regions: list[AoiRegion] = []
        if source.file is not None:
            path = study.resolve_path(source.file)
            file_regions, checksums[path] = read_aois(path)
        sources.append(_resolve_source(source, [*source.regions, *file_regions], study, exported_names))

    aoi_index, stimuli = AoiIndex(sources), [*exported_names, *trials["stimulus_as_exported"].unique()]
    if sources and not aoi_index.match_patterns(*stimuli):
        aoi_stimuli = format_quoted_list(aoi_index.find_unused_patterns([]), 4, "and")
        data_stimuli = format_quoted_list(filter(None, exported_names), 4, "and") or "not named"
        raise InputError(
            f"{study.path}: the AOIs are on {aoi_stimuli}, but the data's stimuli are {data_stimuli}."
        )
    points = [point for source in sources for region in source.regions for point in region.outlines[0]]
    if points and np.abs(points).max() <= 1 and (trials["position_unit"] == "px").all():
        raise InputError(
            f"{study.path}: all AOI coordinates are between 0 and 1, but gaze is in px. Give them in px."
        )
    notes = []
    if unused_patterns := aoi_index.find_unused_patterns(stimuli):
        notes.append(
            f"The AOIs on {format_quoted_list(unused_patterns, 4, 'and')} were not used: "
            "no analysed trial has such a stimulus."
        )
    rules = _add_vendor_aoi_names(study.aoi_rules, data.recordings)
    resolved_study = study.model_copy(update={"aois": sources, "aoi_rules": rules})
    return resolved_study, data.extend_log(notes=notes, checksums=checksums)


def _resolve_source(
    source: AoiSource, regions: list[AoiRegion], study: Study, exported_names: Mapping[str, str | None]
) -> AoiSource:
    """Return a source that depends on no file: it lists `regions`, with their image sizes and placement."""
    if source.pixels == "stimulus":
        images = StimulusImageIndex(study)
        sizes = {
            stimulus: _get_stimulus_size(stimulus, exported_names.get(stimulus), images, study)
            for stimulus in dict.fromkeys(region.stimulus for region in regions if not region.picture_px)
        }
        regions = [
            region if region.picture_px else region.model_copy(update={"picture_px": sizes[region.stimulus]})
            for region in regions
        ]
    placement = source.placement or study.stimuli.placement
    return source.model_copy(update={"file": None, "regions": regions, "placement": placement})


def _get_stimulus_size(
    stimulus: str, exported_name: str | None, images: StimulusImageIndex, study: Study
) -> Point:
    paths = images.find_matching_images(stimulus) or images.find_matching_images(exported_name or stimulus)
    sizes = set(map(read_image_size, paths))
    if len(sizes) > 1:
        raise InputError(
            f'{study.path}: the pictures of "{stimulus}" differ in size, so they cannot share AOIs.'
        )
    if size := (sizes.pop() if sizes else study.stimuli.size_px):
        return size
    raise InputError(
        f'{study.path}: the AOIs of "{stimulus}" have pixels = "stimulus", so [stimuli] needs its picture in '
        "`pictures`, or `size_px`."
    )


def _add_vendor_aoi_names(rules: AoiRules, recordings: Recordings) -> AoiRules:
    # A stimulus that only one participant saw may be named after them, so it must not enter a saved model.
    shared_trials = recordings.get_trials().filter(pl.col("participant").n_unique().over("stimulus") > 1)
    names = (
        list_vendor_aois(recordings)
        .join(shared_trials, on=TRIAL_KEY, nulls_equal=True)
        .group_by(pl.col("stimulus").fill_null(""))
        .agg(pl.col("aoi").unique().sort())
        .sort("stimulus")
    )
    return rules.model_copy(update={"names": dict(names.rows()) | rules.names})
