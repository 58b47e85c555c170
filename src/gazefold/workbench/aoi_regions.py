"""A display's AOI regions, as the editor and the replay draw them."""

import math
from typing import TypedDict

import numpy as np
import polars as pl

from gazefold.config.study import Study
from gazefold.core.cohort import Recordings
from gazefold.preprocessing.aoi_geometry import AoiIndex
from gazefold.preprocessing.aoi_resolution import resolve_aoi_config
from gazefold.preprocessing.placement import apply_placement
from gazefold.preprocessing.result import PreprocessingResult
from gazefold.workbench.replay import select_fixations
from gazefold.workbench.study_data import Display, StudyData


class RegionDescription(TypedDict):
    aoi: str
    stimulus: str
    shape: str
    start_ms: float | None
    end_ms: float | None
    outlines: np.ndarray
    times_ms: tuple[float, ...]
    implied_end_ms: float | None
    source_index: int
    region_index: int
    file: str | None
    group: str | None
    scale: np.ndarray
    offset: np.ndarray


def resolve_aois(data: StudyData, study: Study) -> Study:
    """Return `study` with its AOI files inlined after each table's own regions."""
    if not study.aois:
        return study
    return resolve_aoi_config(study, PreprocessingResult(Recordings(trials=data.trials)))[0]


def list_regions(display: Display, study: Study, resolved_study: Study) -> list[RegionDescription]:
    """List the display's regions in screen pixels, with their location in the study file.

    `scale` and `offset` convert a region's own coordinates to screen pixels. `file` names the table that
    defines a region, if that is not the study file.
    """
    index = AoiIndex(apply_placement(resolved_study.aois, display.placement))
    shapes = index.get_shapes(display.stimulus_names, display.screen_size)
    regions: list[RegionDescription] = []
    for entry, shape in zip(index.get_entries(display.stimulus_names), shapes, strict=True):
        source, (scale, offset) = study.aois[entry.source_index], entry.compute_transform(display.screen_size)
        group = study.aoi_rules.get_group(shape.aoi)
        regions.append(
            {
                "aoi": entry.region.aoi,
                "stimulus": entry.region.stimulus,
                "shape": entry.region.shape,
                "start_ms": entry.region.start_ms,
                "end_ms": entry.region.end_ms,
                "outlines": shape.outlines,
                "times_ms": shape.keyframe_times_ms,
                "implied_end_ms": shape.end_ms if math.isfinite(shape.end_ms) else None,
                "source_index": entry.source_index,
                "region_index": entry.region_index,
                "file": source.file if entry.region_index >= len(source.regions) else None,
                "group": group if group in study.aoi_rules.groups else None,
                "scale": scale,
                "offset": offset,
            }
        )
    return regions


def list_aoi_names(display: Display, resolved_study: Study) -> set[str]:
    """Return the names of the display's shapes, or else those of the vendor's AOIs."""
    if entries := AoiIndex(resolved_study.aois).get_entries(display.stimulus_names):
        return {entry.region.aoi for entry in entries}
    vendor_aois = display.trials["aois"].drop_nulls().unique().to_list() if "aois" in display.trials else []
    return {aoi for aois in vendor_aois for aoi in aois}


def compute_mean_dwell(data: StudyData, display: Display, resolved_study: Study) -> dict[str, float]:
    """Return each AOI's fixation time in ms, averaged over all of the display's trials."""
    fixations = select_fixations(data, display.trials, resolved_study).drop_nulls("aoi")
    return dict(fixations.group_by("aoi").agg(pl.sum("duration_ms") / display.trials.height).rows())
