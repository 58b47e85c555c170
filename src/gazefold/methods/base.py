"""The method interface. Its signatures keep test participants and their labels out of training."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
import polars as pl

from gazefold._utils.cache import Arrays
from gazefold._utils.frames import assign_columns
from gazefold.config.base import ConfigTable, validate_model
from gazefold.core.cohort import Recordings
from gazefold.core.result import Result
from gazefold.core.target import Target, TargetKind
from gazefold.exceptions import InputError, format_quoted_list
from gazefold.methods.fitting import Prepared, State, TrainingSet
from gazefold.methods.reporting import ExplanationContext, HeldOutPredictions, SectionContext
lazy from gazefold.report.section import Section

# The `output` value of a method's final prediction. Other values name ensemble members.
MAIN_OUTPUT = "main"
_SCORE_TYPES = pl.Schema(
    {"sample": pl.Int64, "stimulus": pl.String, "output": pl.String, "probability": pl.Float64}
)


class Unscorable(Exception):  # noqa: N818  (a public name)
    """Raised by `Method.prepare` if it cannot use a participant's data. The message is the reason."""


class Method(ABC):
    """Base class of classification methods.

    A subclass sets `name` and implements `prepare`, `fit` and `predict`. An instance holds no fitted state.

    Parameters
    ----------
    variant : str, optional
        One of `variants`.
    settings : mapping, default empty
        The study's `[methods.NAME]` table, validated by `Settings`.
    device : str, default "auto"
        PyTorch device: "auto", "cpu", "cuda", "cuda:N" or "mps".

    Attributes
    ----------
    name : str
        The name on the command line and in results.
    variants : tuple of str, default empty
        Allowed values of `variant`.
    Settings : type
        The pydantic model of `settings`.
    description : str
        Text for the report's methods paragraph.
    references : tuple of str
        The works that `description` cites.
    order : int, default 100
        Built-in methods are listed in ascending order of this value.
    section : str, optional
        Identifies the type of the `summarize` result in `results.json`.
    target_kinds : tuple of str, default ("binary",)
        The kinds of `Target` that the method can predict. For another kind than "binary", `predict` returns
        the target's `score_columns` in place of `probability`.
    saveable : bool, default True
        Whether the `State` consists of arrays and JSON values only.
    wraps_user_code : bool, default False
        Whether a built-in method runs an object from the user, so that its results cannot be cached.
    cheap : bool, default False
        Whether a fit is fast enough for a permutation test by default.
    uses_torch : bool, default False
        Whether the method runs on `device`.
    memory_gb : float, default 1.5
        Estimated peak memory of one fit, in GB. It limits the number of parallel fits.
    version : str, optional
        Enables caching for a method of another package. It must change whenever the code changes.
    """

    name: str
    variants: ClassVar[tuple[str, ...]] = ()
    Settings: ClassVar[type[ConfigTable]] = ConfigTable
    description: str = ""
    references: tuple[str, ...] = ()
    order: ClassVar[int] = 100
    section: ClassVar[str | None] = None
    target_kinds: tuple[TargetKind, ...] = ("binary",)
    saveable: ClassVar[bool] = True
    wraps_user_code: ClassVar[bool] = False
    cheap: ClassVar[bool] = False
    uses_torch: ClassVar[bool] = False
    memory_gb: float = 1.5
    version: ClassVar[str | None] = None

    def __init__(self, variant: str | None = None, settings: Mapping[str, Any] = {}, device: str = "auto"):
        if variant is not None and variant not in self.variants:
            hint = f"Expected {format_quoted_list(self.variants, 20)}." if self.variants else "It has none."
            raise InputError(f'Method "{self.name}" has no variant "{variant}". {hint}')
        self.variant = variant
        self.settings: Any = validate_model(self.Settings, settings, f"[methods.{self.name}]")
        self.device = device

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.label!r}>"

    @property
    def label(self) -> str:
        """`name`, or `name:variant`."""
        return self.name if self.variant is None else f"{self.name}:{self.variant}"

    def describe(self, recordings: Recordings, target: Target) -> str:
        """Return `description` for a methods section. Override it to adapt the text to the study."""
        return self.description

    def lacks(self, recordings: Recordings) -> str | None:
        """Describe the required kind of data that `recordings` does not contain, or return None."""
        return None

    @classmethod
    def get_auto_variant(cls, recordings: Recordings) -> str | None:
        """Return the variant of this built-in method that replaces `auto` for `recordings`, if any."""
        return None

    def get_preparation_key(self) -> Any:
        """Return JSON values for the settings that `prepare` depends on. They are part of its cache key."""
        return [self.label, self.settings.model_dump(mode="json")]

    def estimate_cpu_seconds(self, recordings: Recordings, fit_count: int) -> float:
        """Estimate the time of one CPU core for `prepare` and `fit_count` fits. The default is negligible."""
        return 0.0

    def get_sweep_position(self) -> tuple[str, str] | None:
        """Return the title and the value of a setting that the report plots across the variants of a run."""
        return None

    def configure_for_holdout(self) -> Method:
        """Return the method as configured for a 7:1:2 split. It must accept the same prepared arrays."""
        return self

    @abstractmethod
    def prepare(self, recordings: Recordings) -> Arrays:
        """Convert one participant's data to arrays.

        Parameters
        ----------
        recordings : Recordings
            The participant's tables, without a label.

        Returns
        -------
        mapping of str to ndarray
            Numeric or string arrays. The keys must be valid file names.

        Raises
        ------
        Unscorable
            If the method cannot use the data.
        """

    @abstractmethod
    def fit(self, training: TrainingSet, seed: int) -> State:
        """Fit all parameters, including scaling and feature selection, with equal class weights.

        Parameters
        ----------
        training : TrainingSet
            The training participants.
        seed : int
            Seed of every random draw.

        Returns
        -------
        State
            The fitted parameters.
        """

    @abstractmethod
    def predict(self, state: State, prepared: Prepared) -> pl.DataFrame:
        """Predict probabilities. One participant's rows must not depend on the other participants.

        Parameters
        ----------
        state : State
            The result of `fit`.
        prepared : mapping of str to mapping of str to ndarray
            The output of `prepare`, by participant ID.

        Returns
        -------
        DataFrame
            A table built by `scores`, with one row per participant or per sample.
        """

    def check_saveable(self) -> None:
        """Raise InputError if the fitted method could not be saved. No data have been read yet."""
        if not self.saveable:
            raise InputError(
                f'Method "{self.label}" cannot be saved: its state is not limited to arrays and JSON values.'
            )

    def has_participant_data(self) -> bool:
        """Return whether a saved model contains the features of individual training participants."""
        return False

    def export_state(self, state: State) -> State:
        """Return the part of `state` that a saved model needs."""
        return state

    def migrate_format_1(self, settings: dict[str, Any], state: State) -> tuple[dict[str, Any], State]:
        """Return the `settings` and `state` of a format-1 model, with the defaults of 0.1.0 written in.

        Override this when a default that those models do not store changes.
        """
        return settings, state

    def explain(self, state: State, prepared: Prepared) -> dict[str, pl.DataFrame]:
        """Attribute predictions to the inputs, as named tables with a `participant` column."""
        return {}

    def summarize(self, held_out: HeldOutPredictions) -> Result | None:
        """Compute the method's `details` in `results.json`. It is called after all predictions are final."""
        return None

    def build_tables(self, summary: Any) -> dict[str, pl.DataFrame]:
        """Return the tables of `summary` that `run` writes as CSV files, by file stem."""
        return {}

    def build_section(self, summary: Any, context: SectionContext) -> Section | None:
        """Build the report section that presents `summary`, the result of `summarize`."""
        return None

    def build_explanation(self, context: ExplanationContext) -> Section | None:
        """Build the section that explains one participant's score in `predict` and the review app."""
        return None


def scores(
    participant: Sequence[str],
    probability: Any,
    *,
    sample: Any = 0,
    stimulus: Any = None,
    output: Any = MAIN_OUTPUT,
    **extras: Any,
) -> pl.DataFrame:
    """Build the table that `Method.predict` returns. A scalar argument is broadcast to all rows.

    Parameters
    ----------
    participant : sequence of str
        Participant ID of each row.
    probability : array_like of float
        Probability of the positive class.
    sample : array_like of int, default 0
        Index of the sample, such as a trial or an image, within its participant.
    stimulus : array_like of str, optional
        Stimulus of the sample.
    output : array_like of str, default "main"
        "main" for the final prediction, or the name of an ensemble member.
    **extras : array_like
        Additional columns.

    Returns
    -------
    DataFrame
        One column per argument.
    """
    columns = {"sample": sample, "stimulus": stimulus, "output": output, "probability": probability, **extras}
    # Polars would broadcast scalars in its query engine, which takes longer than a linear model's prediction.
    table = pl.DataFrame(
        {"participant": pl.Series(participant, dtype=pl.String)}
        | {
            name: [value] * len(participant) if value is None or np.isscalar(value) else value
            for name, value in columns.items()
        }
    )
    return assign_columns(table, (table[name].cast(dtype) for name, dtype in _SCORE_TYPES.items()))
