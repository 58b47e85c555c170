"""The preprocessing pipeline that `run`, `check`, `convert`, `zones` and `predict` share.

A step maps one `PreprocessingResult` to the next. The loops below rebind their parameter, so that the tables
of an earlier step can be freed as soon as the next one returns.
"""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import groupby

from gazefold.config.study import Study
from gazefold.preprocessing.aoi_assignment import assign_aois
from gazefold.preprocessing.aoi_resolution import resolve_aoi_config
from gazefold.preprocessing.batches import RecordingBatches, Step
from gazefold.preprocessing.calibration import (
    correct_calibration_offsets,
    describe_calibration_offsets,
    measure_calibration_offsets,
    validate_calibration_targets,
)
from gazefold.preprocessing.config_resolution import (
    require_common_device,
    require_common_fixation_source,
    require_common_scale,
    resolve_detection_config,
)
from gazefold.preprocessing.fixation_sources import extract_fixations
from gazefold.preprocessing.quality_filters import (
    apply_quality_limits,
    count_lost_trials,
    mark_excluded_participants,
    measure_quality,
)
from gazefold.preprocessing.result import PreprocessingResult
from gazefold.preprocessing.smoothing_artifacts import mask_smoothing_artifacts, restore_smoothing_artifacts
from gazefold.preprocessing.stimulus_filters import (
    filter_image_stimuli,
    filter_trial_stimuli,
    validate_stimulus_patterns,
)
from gazefold.preprocessing.trial_exclusion import ExclusionMode
from gazefold.preprocessing.trial_segmentation import apply_epochs, validate_message_patterns
from gazefold.preprocessing.variables import broadcast_variables
from gazefold.preprocessing.window_remainders import merge_window_remainders

_logger = logging.getLogger(__name__)

# These steps need the whole cohort's messages or trials, but no samples.
_COHORT_STEPS = (
    validate_message_patterns,
    validate_stimulus_patterns,
    validate_calibration_targets,
    describe_calibration_offsets,
)


@dataclass(frozen=True)
class Preprocessor:
    """Fits the preprocessing settings that depend on a whole cohort.

    These are the fixation source, the common sampling rate, the unit of the features and the AOIs of each
    stimulus. No label is used.

    Parameters
    ----------
    study : Study
        The settings, as the study file gives them.
    mode : ExclusionMode, default ExclusionMode.DROP
        How excluded data are treated.
    """

    study: Study
    mode: ExclusionMode = ExclusionMode.DROP

    def fit(self, data: PreprocessingResult) -> FittedPreprocessor:
        """Resolve the settings.

        Parameters
        ----------
        data : PreprocessingResult
            A cohort's raw data, as `load_study_data` returns them.

        Returns
        -------
        FittedPreprocessor

        Raises
        ------
        InputError
            If a setting matches nothing in `data`, or the recordings cannot be processed identically.
        """
        for step in _iter_selection_steps(self.study, self.mode, validate_patterns=True):
            data = step(data)
        return self._resolve_study(data)[0]

    def fit_transform(self, data: PreprocessingResult) -> tuple[FittedPreprocessor, PreprocessingResult]:
        """Resolve the settings and preprocess `data`, running each step once.

        Parameters
        ----------
        data : PreprocessingResult
            A cohort's raw data, as `load_study_data` returns them.

        Returns
        -------
        FittedPreprocessor
            The value that `fit` returns.
        PreprocessingResult
            The recordings that its `transform` returns. The log also has the notes and checksums of fitting.
        """
        for step in _iter_selection_steps(self.study, self.mode, validate_patterns=True):
            data = step(data)
        fitted, data = self._resolve_study(data)
        for step in _iter_measurement_steps(fitted.study, self.mode):
            data = step(data)
        return fitted, data

    def fit_transform_batches(
        self, data: PreprocessingResult, batches: RecordingBatches
    ) -> tuple[FittedPreprocessor, PreprocessingResult]:
        """Like `fit_transform`, for raw `data` whose samples are in `batches`, which are replaced.

        The result has the trials and the log. Its other tables are incomplete.
        """
        steps = _iter_selection_steps(self.study, self.mode, validate_patterns=True)
        for needs_cohort, group in groupby(steps, lambda step: getattr(step, "func", None) in _COHORT_STEPS):
            if needs_cohort:
                for step in group:
                    data = step(data)
            else:
                data = batches.apply_steps(data, list(group))
        fitted, data = self._resolve_study(data)
        return fitted, batches.apply_steps(data, list(_iter_measurement_steps(fitted.study, self.mode)))

    def _resolve_study(self, data: PreprocessingResult) -> tuple[FittedPreprocessor, PreprocessingResult]:
        recordings = data.recordings
        if recordings.trials is None or recordings.trials.is_empty():
            return FittedPreprocessor(self.study, self.mode), data
        detection = resolve_detection_config(self.study.detection, recordings)
        _logger.info("Resolved [detection]: %s", detection)
        study, data = resolve_aoi_config(self.study.model_copy(update={"detection": detection}), data)
        # Marked data are exported and not compared, so they may mix fixation sources and screens.
        if self.mode is not ExclusionMode.MARK or detection.method != "auto":
            require_common_fixation_source(study, recordings)
        if self.mode is not ExclusionMode.MARK:
            require_common_device(study, recordings)
            require_common_scale(study, recordings)
        return FittedPreprocessor(study, self.mode), data


@dataclass(frozen=True)
class FittedPreprocessor:
    """Preprocesses recordings with fixed settings. A participant's result depends only on their own data.

    Parameters
    ----------
    study : Study
        The resolved settings: `Cohort.resolved_study`, or the study of a saved model.
    mode : ExclusionMode, default ExclusionMode.DROP
        How excluded data are treated.
    """

    study: Study
    mode: ExclusionMode = ExclusionMode.DROP

    def transform(self, data: PreprocessingResult) -> PreprocessingResult:
        """Segment trials, apply the exclusion criteria, and extract fixations and their AOIs.

        Parameters
        ----------
        data : PreprocessingResult
            Raw data of any number of participants, as `load_study_data` returns them.

        Returns
        -------
        PreprocessingResult
            The preprocessed recordings, with the log of `data` extended.
        """
        for step in (
            *_iter_selection_steps(self.study, self.mode, validate_patterns=False),
            *_iter_measurement_steps(self.study, self.mode),
        ):
            data = step(data)
        return data


def _iter_selection_steps(study: Study, mode: ExclusionMode, *, validate_patterns: bool) -> Iterator[Step]:
    """Yield the steps that need no fitted setting. Patterns can be validated only against a whole cohort."""
    if validate_patterns:
        yield partial(validate_message_patterns, study=study)
    if mode is not ExclusionMode.IGNORE_QUALITY:
        yield partial(mask_smoothing_artifacts, mode=mode)
    yield partial(apply_epochs, study=study, mode=mode)
    if validate_patterns:
        yield partial(validate_stimulus_patterns, study=study)
        yield partial(validate_calibration_targets, study=study)
    # Before the stimulus filters, so that the targets can be excluded from the analysis.
    if study.calibration.targets:
        yield partial(measure_calibration_offsets, study=study)
        yield partial(describe_calibration_offsets, study=study)
    if mode is not ExclusionMode.IGNORE_QUALITY:
        yield partial(correct_calibration_offsets, study=study)
    yield partial(filter_image_stimuli, study=study)
    yield partial(filter_trial_stimuli, study=study, mode=mode)
    yield measure_quality
    if mode is not ExclusionMode.IGNORE_QUALITY:
        yield partial(apply_quality_limits, study=study, mode=mode)
    yield (
        partial(mark_excluded_participants, study=study) if mode is ExclusionMode.MARK else count_lost_trials
    )


def _iter_measurement_steps(resolved_study: Study, mode: ExclusionMode) -> Iterator[Step]:
    yield partial(extract_fixations, study=resolved_study, mode=mode)
    yield partial(assign_aois, study=resolved_study)
    if mode is ExclusionMode.MARK:
        yield restore_smoothing_artifacts
        yield merge_window_remainders
    yield partial(broadcast_variables, study=resolved_study, mode=mode)
