"""The study file."""

import tomllib
from pathlib import Path
from typing import Any, Self

from pydantic import Field, model_validator

from gazefold._utils.text import read_text
from gazefold.config.analyses import AnalysisList
from gazefold.config.aois import AoiRules, AoiSource
from gazefold.config.audit import AuditConfig
from gazefold.config.base import ConfigTable, validate_model
from gazefold.config.calibration import CalibrationConfig
from gazefold.config.detection import DetectionConfig
from gazefold.config.evaluation import EvaluationConfig
from gazefold.config.exclude import ExclusionConfig
from gazefold.config.faces import FaceSource
from gazefold.config.measures import MeasureSource
from gazefold.config.participants import ParticipantsConfig
from gazefold.config.sources import FileSource, GazeSource, Screen
from gazefold.config.stimuli import StimuliConfig
from gazefold.config.trials import TrialsConfig
from gazefold.config.weights import resolve_weight_paths
from gazefold.exceptions import InputError

STUDY_FILE_NAME = "study.toml"
# The attributes of `Study` that list data sources.
SOURCE_KEYS = ("gaze", "fixations", "scanpath_images", "faces", "measures")


class Study(ConfigTable):
    """The immutable settings of a study file.

    Each attribute but `path` is the key of that name in the study file.

    Attributes
    ----------
    path : pathlib.Path, default "study.toml"
        Location of the study file, against which relative paths are resolved. It is never serialized.
    """

    path: Path = Field(Path(STUDY_FILE_NAME), exclude=True)
    name: str | None = None
    """The title in reports. The default is the name of the study's directory."""
    participants: ParticipantsConfig | None = None
    """The participant sheet and its columns."""
    screen: Screen = Screen()
    """The screen's resolution, size and viewing distance."""
    gaze: list[GazeSource] = []
    """Exports of gaze samples."""
    fixations: list[GazeSource] = []
    """Exports that list fixations."""
    scanpath_images: list[FileSource] = []
    """Images of scanpaths."""
    faces: list[FaceSource] = []
    """Photographs of faces."""
    measures: list[MeasureSource] = []
    """Tables of ready-made scores."""
    stimuli: StimuliConfig = StimuliConfig()
    """Which stimuli are analysed, and how they were shown."""
    trials: TrialsConfig = TrialsConfig()
    """How recordings are divided into trials and time windows."""
    calibration: CalibrationConfig = CalibrationConfig()
    """Stimuli at known positions, which measure the gaze offset."""
    exclude: ExclusionConfig = ExclusionConfig()
    """Participants to exclude, and limits on data quality."""
    detection: DetectionConfig = DetectionConfig()
    """The fixation detector and its parameters."""
    aois: list[AoiSource] = []
    """The shapes of the areas of interest (AOIs)."""
    aoi_rules: AoiRules = AoiRules()
    """How AOIs overlap and are grouped."""
    analyses: AnalysisList = []
    """The planned analyses of `gazefold analyze`."""
    audit: AuditConfig = AuditConfig()
    """The confounder, permutation and screening checks."""
    evaluation: EvaluationConfig = EvaluationConfig()
    """The cross-validation protocol."""
    methods: dict[str, dict[str, Any]] = {}
    """The settings of each method, which also apply to its variants."""

    @model_validator(mode="after")
    def _validate_confounds(self) -> Self:
        for name in self.audit.confounds:
            if self.participants and name not in self.participants.covariates:
                raise ValueError(f'[audit] confounds has "{name}": add it to covariates under [participants]')
        return self

    @property
    def title(self) -> str:
        """The study's `name`, or else the name of its directory."""
        return self.name or self.path.resolve().parent.name

    @property
    def has_target(self) -> bool:
        """Whether `[participants]` defines a variable to predict."""
        return self.participants is not None and self.participants.has_target

    def list_sources(self) -> list[FileSource]:
        """List the data sources of all types."""
        return [source for key in SOURCE_KEYS for source in getattr(self, key)]

    def resolve_path(self, name: str) -> Path:
        """Resolve a path of the study file, which may use either kind of slash and start with `~`."""
        return self.path.parent / Path(name.replace("\\", "/")).expanduser()


def read_study(path: str | Path) -> Study:
    """Read and validate a study file. No data file is opened.

    Parameters
    ----------
    path : str or pathlib.Path
        The study file, or a directory that contains `study.toml`.

    Returns
    -------
    Study

    Raises
    ------
    InputError
        If the file is missing or is not TOML, or a setting is unknown or invalid.
    """
    path = Path(path)
    if path.is_dir():
        path /= STUDY_FILE_NAME
        if not path.exists():
            raise InputError(
                f'{path.parent} has no {STUDY_FILE_NAME}. To create one, run: gazefold init "{path.parent}"'
            )
    text = read_text(path)
    try:
        values = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        hint = " Write paths with /, or between single quotes." if "\\" in text else ""
        raise InputError(f"{path} is not a valid study file: {error}.{hint}") from None
    if "path" in values:
        raise InputError(f"{path}: path is not a known setting.")
    study = validate_model(Study, values | {"path": path}, str(path))
    methods = {
        name: resolve_weight_paths(settings, study.resolve_path) for name, settings in study.methods.items()
    }
    return study.model_copy(update={"methods": methods}) if methods else study
