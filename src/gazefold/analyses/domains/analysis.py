"""The analysis of a study with face photographs (ASD-UANet paper, Figures 1 and 2, Tables 6 to 9 and 12)."""

from functools import partial

import numpy as np
import polars as pl
from pydantic import Field

from gazefold.analyses.base import Analysis
from gazefold.analyses.domains.demographics import (
    SexBalance,
    SubgroupAccuracy,
    compute_sex_balance,
    compute_subgroup_accuracy,
)
from gazefold.analyses.domains.domain_shift import DomainShift, compute_domain_shift
from gazefold.analyses.domains.ensembles import (
    EnsemblePerformance,
    evaluate_ensembles,
    find_untrained_domains,
)
from gazefold.core.cohort import Cohort
from gazefold.core.result import Result
from gazefold.evaluation.experiment import CrossValidation, Evaluation
from gazefold.evaluation.pooling import pool_participants
from gazefold.methods.base import MAIN_OUTPUT
from gazefold.methods.reporting import HeldOutPredictions
from gazefold.report.section import Plot, Section
lazy from gazefold.analyses.domains.plots import plot_intensity_histograms
lazy from gazefold.preprocessing.faces.crops import compute_face_crop_key, read_cached_face_crop
lazy from gazefold.viz.face_heatmaps import FaceHeatmap, plot_face_heatmaps

_EXAMPLES_PER_CLASS = 4


class FaceExample(Result):
    """A photograph's Grad-CAM map."""

    caption: str
    """The participant's ID and class."""
    crop_key: str = Field(alias="portrait")
    """Cache key of the cropped face, so that the results contain no photograph."""
    probability: float
    """Held-out probability of the positive class for this photograph."""
    heatmap: list[float] = Field(alias="heat")
    """The 14 × 14 map, row by row. Positive values increase the log odds of the positive class."""


class MethodDomainResult(Result):
    """The tables of one ensemble method."""

    ensembles: list[EnsemblePerformance]
    untrained_domains: list[str] = Field(alias="untrained")
    """Domains for which at least one fold trained no member."""
    sex_and_age: SubgroupAccuracy | None
    examples: list[FaceExample]


class DomainResult(Result):
    """Differences between domains, and the performance of each ensemble method across them."""

    domains: list[str]
    """Names of the domains, which are the sources of photographs, in the order of the study file."""
    is_external: bool = Field(alias="external")
    """Whether the scores came from an existing model, so that nothing was refitted."""
    shift: DomainShift
    sex_balance: SexBalance | None
    methods: dict[str, MethodDomainResult]
    """Results by name of the ensemble method."""


class DomainAnalysis(Analysis[Evaluation, DomainResult]):
    """Compare the domains of face photographs, and evaluate ensembles within and across them.

    A method is included if its predictions have the columns `ensemble`, `rule`, `domain` and `own_domain`.
    """

    name = "domains"
    input_type = Evaluation
    order = 30

    def is_applicable(self, data: Evaluation) -> bool:
        faces = data.cohort.recordings.faces
        return faces is not None and not faces.is_empty()

    def compute(self, data: Evaluation) -> DomainResult:
        cohort, can_refit = data.cohort, isinstance(data, CrossValidation)
        faces = cohort.recordings.get_tables()["faces"]
        domains = faces.sort("domain_order")["domain"].drop_nulls().unique(maintain_order=True).to_list()
        methods = {
            name: MethodDomainResult(
                ensembles=evaluate_ensembles(method, data, faces, domains),
                untrained_domains=find_untrained_domains(method.held_out.samples, domains)
                if can_refit
                else [],
                sex_and_age=_evaluate_subgroups(method.held_out, cohort),
                examples=_select_examples(method.held_out, cohort, faces),
            )
            for name, method in data.methods.items()
            if {"ensemble", "rule", "domain", "own_domain"} <= set(method.held_out.samples.columns)
        }
        return DomainResult(
            domains=domains,
            is_external=not can_refit,
            shift=compute_domain_shift(faces, cohort.participants),
            sex_balance=compute_sex_balance(cohort.participants, faces),
            methods=methods,
        )

    def build_section(self, result: DomainResult, data: Evaluation) -> Section:
        class_names = data.cohort.target.class_names
        intensity_plot = Plot(
            "intensities",
            "How light or dark the cropped faces are. Curves that differ between the groups mean that a "
            "model could tell them apart by lighting or camera alone.",
            partial(plot_intensity_histograms, result.shift, class_names),
        )
        example_plots = {
            name: Plot(
                f"{name}-faces",
                "Held-out participants of each group, from the lowest score to the highest. Red marks what "
                "pulled the score toward the group named.",
                partial(plot_face_heatmaps, list(map(_load_heatmap, method.examples)), class_names),
            )
            for name, method in result.methods.items()
            if method.examples
        }
        context = {
            "result": result,
            "class_names": class_names,
            "intensity_plot": intensity_plot,
            "example_plots": example_plots,
        }
        return Section("gazefold.analyses.domains", "section.html", context)


def _load_heatmap(example: FaceExample) -> FaceHeatmap:
    crop = read_cached_face_crop(example.crop_key)["crop"]
    return FaceHeatmap(example.heatmap, example.probability, crop, example.caption)


def _evaluate_subgroups(held_out: HeldOutPredictions, cohort: Cohort) -> SubgroupAccuracy | None:
    """Evaluate the main output and, if it is an ensemble, its members (Table 12)."""
    weights = held_out.explanations.get("weights")
    members = set() if weights is None else set(weights["member"])
    selected_outputs = {MAIN_OUTPUT} | (members if len(members) > 1 else set())
    predictions = pl.concat(
        pool_participants(held_out.samples, cohort, output).with_columns(output=pl.lit(output))
        for output in held_out.samples["output"].unique(maintain_order=True)
        if output in selected_outputs
    )
    demographics = cohort.participants.select("participant", "sex", "age")
    return compute_subgroup_accuracy(predictions.join(demographics, on="participant", maintain_order="left"))


def _select_examples(held_out: HeldOutPredictions, cohort: Cohort, faces: pl.DataFrame) -> list[FaceExample]:
    """Select participants of each class, evenly spaced by rank of score, among `in_report` photographs."""
    if not faces["in_report"].any() or "grad_cam" not in held_out.explanations:
        return []
    candidates = (
        faces.with_columns(sample=pl.int_range(pl.len()).over("participant"))
        .filter("in_report")
        .join(held_out.explanations["grad_cam"], on=("participant", "sample"))
        .join(
            held_out.samples.filter(output=MAIN_OUTPUT).drop("stimulus", "domain"),
            on=("participant", "sample", "repeat"),
        )
        .join(held_out.participants.select("participant", "label"), on="participant")
        .sort("participant", "sample", "repeat")
        .unique("participant", keep="first")
        .sort("probability", "participant")
    )
    examples = []
    for label, class_name in reversed(list(enumerate(cohort.target.class_names))):
        rows = candidates.filter(label=label)
        indices = np.linspace(0, rows.height - 1, min(rows.height, _EXAMPLES_PER_CLASS)).round().astype(int)
        examples += [
            FaceExample(
                caption=f"{row['participant']} ({class_name})",
                crop_key=compute_face_crop_key(row),
                probability=row["probability"],
                heatmap=row["heat"],
            )
            for row in rows[indices].iter_rows(named=True)
        ]
    return examples
