"""The schema of the `results.json` of a run or an external validation."""

from typing import Literal

from pydantic import Field

from gazefold.analyses.audit.result import AuditResult
from gazefold.analyses.differences.analysis import GroupDifferences
from gazefold.analyses.summary.result import CohortSummary
from gazefold.core.provenance import Provenance
from gazefold.core.result import Result, create_optional_field
from gazefold.core.target import Target, create_target
from gazefold.evaluation.comparisons import MethodComparison, MetricComparison
from gazefold.evaluation.experiment import EvaluationProtocol
from gazefold.evaluation.method_results import AnyMethodResult
from gazefold.evaluation.performance import build_metrics_table
from gazefold.persistence.model_card import ModelCard


class ValidatedModel(Result):
    """The card of an externally validated model, and the number of participants it refused, by group."""

    model: ModelCard
    """The card of the saved model."""
    refused: dict[str, int]
    """The number of participants without a score, by group."""


class RunResult(Provenance):
    """All results of a run or an external validation. `to_dict` gives `results.json`.

    Attributes
    ----------
    format : int
        Version of the schema. It changes when a key is removed or changes its meaning.
    cohort : CohortSummary
    methods : dict of str to MethodResult
        Performance by method name.
    comparisons : list of MethodComparison
        The first method against each other one.
    differences : GroupDifferences
    analyses : dict
        Result of each applicable `Analysis`, by name.
    evaluation : EvaluationProtocol
    audit : AuditResult
    other_methods : list of str
        Names of applicable methods that were not evaluated.
    skipped_methods : dict of str to str
        Reason for each method of `"all"` that could not run.
    external_validation : ValidatedModel or None
        Set only for an external validation, and serialized as `external`.
    """

    format: Literal[1] = 1
    cohort: CohortSummary
    methods: dict[str, AnyMethodResult]
    comparisons: list[MethodComparison] | list[MetricComparison]
    differences: GroupDifferences
    analyses: dict[str, object]
    evaluation: EvaluationProtocol
    audit: AuditResult
    outcome: str | None = create_optional_field()
    """The name of a continuous target."""
    other_methods: list[str] = []
    skipped_methods: dict[str, str] = {}
    external_validation: ValidatedModel | None = Field(
        default=None, alias="external", exclude_if=lambda value: value is None
    )

    @property
    def target(self) -> Target:
        """The variable that the methods predicted."""
        return create_target(self.cohort.classes, self.outcome)

    def _repr_html_(self) -> str:
        return build_metrics_table(self.methods)._repr_html_()
