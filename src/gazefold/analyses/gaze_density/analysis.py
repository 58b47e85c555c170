"""The separation of two groups' gaze at each moment, from the densities of the `normative` method."""

from functools import partial

import numpy as np
import polars as pl

from gazefold.analyses.base import Analysis
from gazefold.analyses.gaze_density.result import DensityScene, GazeDensityResult, SpanSeparation
from gazefold.core.cohort import Cohort
from gazefold.core.splits import encode_families
from gazefold.core.target import ALL_TARGET_KINDS
from gazefold.features.gaze_track import compute_gaze_track, has_gaze_positions
from gazefold.methods.normative.model import MIN_VIEWERS_PER_CLASS, DensityModel, ViewingScores
from gazefold.methods.normative.timeline import SPAN_MS
from gazefold.preprocessing.aoi_assignment import DISPLAY_COLUMNS, add_exported_stimulus_column
from gazefold.preprocessing.stimulus_images import StimulusImageIndex, load_stimulus_image
from gazefold.report.section import Plot, Section
lazy from gazefold.analyses.gaze_density.plots import plot_gaze_densities, plot_separation

_SCENE_COUNT = 3
# Minimum time between two scenes of one stimulus.
_MIN_SCENE_DISTANCE_MS = 3000
_SPAN_KEY = ("stimulus", "is_video", "start_ms")


class GazeDensityAnalysis(Analysis[Cohort, GazeDensityResult]):
    """Shows both groups' gaze on the stimuli, and a timeline of the moments that separate them."""

    name = "gaze_density"
    input_type = Cohort
    order = -10
    target_kinds = ALL_TARGET_KINDS

    def is_applicable(self, data: Cohort) -> bool:
        return has_gaze_positions(data.recordings) and set(_select_groups(data)[1]) == {0, 1}

    def compute(self, data: Cohort) -> GazeDensityResult:
        recordings, (participants, labels) = data.recordings.split_by_participant(), _select_groups(data)
        tracks = {
            participant_id: compute_gaze_track(recordings[participant_id])
            if participant_id in recordings
            else {}
            for participant_id in participants["participant"]
        }
        if (fitted := DensityModel.fit(tracks, labels, encode_families(participants))) is None:
            return GazeDensityResult(spans=[])
        model, scores = fitted
        moments = model.describe_moments().with_columns(pl.col("start_ms") // SPAN_MS * SPAN_MS)
        spans = _compute_separations(moments, scores, labels)
        scenes = [_build_scene(span, model, moments, data) for span in _select_scene_spans(spans)]
        return GazeDensityResult(spans=spans, scenes=scenes)

    def build_section(self, result: GazeDensityResult, data: Cohort) -> Section:
        names = data.target.class_names or data.target.contrast_names[0]
        class_names = (names[0], names[-1])
        context = {
            "target": data.target,
            "has_spans": bool(result.spans),
            "min_viewers": MIN_VIEWERS_PER_CLASS,
            "density_plot": Plot(
                "gaze-density",
                "Each group's gaze at the moments that separate the groups most clearly, darker for more. "
                f"As the best of {len(result.spans)}, they overstate the typical difference.",
                partial(plot_gaze_densities, result, class_names),
            ),
            "separation_plot": Plot(
                "gaze-separation",
                "How well gaze position alone separates the groups at each moment; 0.5 is chance. Each "
                "participant is compared with the others, without relatives. The letters mark the moments "
                "above. Single moments are noisy, and this is a description, not a test.",
                partial(plot_separation, result),
            ),
        }
        return Section(__package__, "section.html", context)


def _select_groups(cohort: Cohort) -> tuple[pl.DataFrame, np.ndarray]:
    """Return the participants of the first and last class, or the outcome's halves, with labels 0 and 1."""
    target, participants = cohort.target, cohort.participants.drop_nulls(cohort.target.column)
    groups = target.compute_groups(target.get_values(participants))
    is_selected = np.isin(groups, [0, len(target.class_names) - 1]) | (not target.class_names)
    return participants.filter(is_selected), (groups[is_selected] > 0).astype(int)


def _compute_separations(
    moments: pl.DataFrame, scores: ViewingScores, labels: np.ndarray
) -> list[SpanSeparation]:
    """Compute the ROC-AUC of every span at once, from the rank sum of the positive class."""
    viewings = moments[scores.moment_indices].with_columns(
        participant=scores.participant_indices,
        label=labels[scores.participant_indices],
        ratio=scores.values[:, 0],
    )
    case_count, control_count = pl.sum("label"), (1 - pl.col("label")).sum()
    rank_sum = (pl.col("ratio").rank() * pl.col("label")).sum()
    spans = (
        viewings.group_by(*_SPAN_KEY, "participant", "label")
        .agg(pl.mean("ratio").round(5))
        .group_by(_SPAN_KEY)
        .agg(
            viewer_counts=pl.concat_list(control_count, case_count),
            roc_auc=((rank_sum / case_count - (case_count + 1) / 2) / control_count).round(4),
        )
    )
    return [SpanSeparation(**row) for row in spans.sort(_SPAN_KEY).to_dicts()]


def _select_scene_spans(spans: list[SpanSeparation]) -> list[SpanSeparation]:
    """Rank by the Mann-Whitney z score, so that a span with few viewers does not win by chance."""

    def compute_z_score(span: SpanSeparation) -> float:
        return (span.roc_auc - 0.5) * np.sqrt(
            12 * np.prod(span.viewer_counts) / (sum(span.viewer_counts) + 1)
        )

    selected: list[SpanSeparation] = []
    for span in sorted(spans, key=compute_z_score, reverse=True):
        if len(selected) < _SCENE_COUNT and all(
            span.stimulus != other.stimulus or abs(span.start_ms - other.start_ms) >= _MIN_SCENE_DISTANCE_MS
            for other in selected
        ):
            selected.append(span)
    return selected


def _build_scene(
    span: SpanSeparation, model: DensityModel, moments: pl.DataFrame, cohort: Cohort
) -> DensityScene:
    indices = moments.with_row_index().filter(stimulus=span.stimulus, start_ms=span.start_ms)["index"]
    trials = add_exported_stimulus_column(cohort.recordings.get_trials())
    trials = trials.filter(pl.col("stimulus").fill_null("") == span.stimulus).sort(
        pl.col("screen_width_px").is_null(),
        -pl.len().over(DISPLAY_COLUMNS).cast(pl.Int64),
        maintain_order=True,
    )
    stimulus, exported_name, width, height = trials.select(DISPLAY_COLUMNS).row(0)
    study, image = cohort.resolved_study, None
    if trials["position_unit"][0] == "px" and (
        path := StimulusImageIndex(study).find_image(stimulus, exported_name)
    ):
        screen_size = (width, height) if width and height else None
        image = load_stimulus_image(path, study.stimuli.placement, screen_size, span.start_ms + SPAN_MS / 2)
    bounds = model.grid.bounds or (0, 0, width, height)
    return DensityScene(span, bounds, model.average_densities(indices.to_numpy()), image)
