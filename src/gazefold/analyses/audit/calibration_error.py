"""Each participant's calibration error: measured where the data allow, and otherwise inferred from gaze."""

import numpy as np
import polars as pl
from scipy.ndimage import gaussian_filter1d

from gazefold.core.cohort import TRIAL_KEY, Recordings

INFERRED_COLUMNS = ("offset_x", "offset_y", "gain_x", "gain_y")
_MEASURED_COLUMNS = ("calibration_error_deg", "target_offset_x_px", "target_offset_y_px")
_MIN_MEASURED_FRACTION = 0.9
_MIN_PARTICIPANT_COUNT = 8
_MIN_FIXATION_COUNT = 10
_MAX_FIXATION_COUNT = 100_000
# Less frequent stimuli share one density.
_MAX_DENSITY_COUNT = 100
_GRID_SIZE = 64
# The grid extends this far beyond the central 98% of the positions, relative to their range.
_GRID_MARGIN = 0.1
# The kernel's standard deviation in grid cells, for each iteration. Starting wide avoids local optima.
_BANDWIDTHS = (4.0, 3.0, 2.0, 2.0, 1.5, 1.2, 1.2, 1.2)
# Each participant is registered to the other reference groups, and so never to their own fixations.
_REFERENCE_GROUP_COUNT = 3
# The weight of a uniform component, which limits the influence of fixations where nobody else looked.
_OUTLIER_FRACTION = 0.1


def measure_calibration_error(recordings: Recordings) -> pl.DataFrame | None:
    """Return the measured errors, and the inferred ones unless nearly every participant has a measure."""
    if (trials := recordings.trials) is None:
        return None
    measured = trials.group_by("participant").agg(
        pl.selectors.by_name(_MEASURED_COLUMNS, require_all=False).median()
    )
    # A constant is a placeholder, not a measurement.
    columns = [column for column in measured.drop("participant") if column.drop_nulls().n_unique() > 1]
    measured = pl.DataFrame([measured["participant"], *columns])
    if any(column.count() >= _MIN_MEASURED_FRACTION * len(column) for column in columns):
        return measured
    inferred = infer_calibration_error(recordings)
    return measured if inferred is None else measured.join(inferred, on="participant", how="left")


def infer_calibration_error(recordings: Recordings) -> pl.DataFrame | None:
    """Estimate each participant's offset and gain against the others' fixations on the same stimuli.

    The estimates maximize the likelihood under a kernel density, which is pooled again after each step. They
    depend on where the density's peaks lie, and little on which peaks a participant prefers. No label is
    used. Offsets are fractions of the screen, or of the data's unit if its size is unknown.
    """
    if (table := _select_fixations(recordings)) is None:
        return None
    participant_ids = table["participant"].unique(maintain_order=True)
    participant_indices = table["participant"].rle_id().to_numpy().astype(np.intp)
    position = table.select("x", "y").to_numpy().T
    low, high = np.quantile(position, [0.01, 0.99], axis=1, keepdims=True)
    if len(participant_ids) < _MIN_PARTICIPANT_COUNT or not (high > low).all():
        return None
    cell_size = (high - low) * (1 + 2 * _GRID_MARGIN) / _GRID_SIZE
    offset, gain = _register_fixations(
        (position - (low + high) / 2) / cell_size, participant_indices, table["density"].to_numpy()
    )
    columns = dict(zip(INFERRED_COLUMNS, (*(offset * cell_size), *gain), strict=True))
    return pl.DataFrame({"participant": participant_ids} | columns)


def _select_fixations(recordings: Recordings) -> pl.DataFrame | None:
    """Return `participant`, `x` and `y` relative to the screen, and the index of the stimulus's `density`."""
    if recordings.fixations is None or recordings.trials is None:
        return None
    screens = recordings.trials.select(*TRIAL_KEY, "screen_width_px", "screen_height_px")
    table = (
        recordings.fixations.drop_nulls(["x_px", "y_px"])
        .gather_every(1 + recordings.fixations.height // _MAX_FIXATION_COUNT)
        .join(screens, on=TRIAL_KEY, nulls_equal=True, maintain_order="left")
        .filter(pl.len().over("participant") >= _MIN_FIXATION_COUNT)
    )
    if table.is_empty():
        return None
    viewer_counts = table.drop_nulls("stimulus").group_by("stimulus").agg(pl.n_unique("participant"))
    stimuli = viewer_counts.filter(pl.col("participant") >= _MIN_PARTICIPANT_COUNT).sort(
        "participant", "stimulus", descending=True
    )["stimulus"][:_MAX_DENSITY_COUNT]
    return table.select(
        "participant",
        x=pl.col("x_px") / pl.col("screen_width_px").fill_null(1),
        y=pl.col("y_px") / pl.col("screen_height_px").fill_null(1),
        density=pl.col("stimulus").cast(pl.Enum(stimuli), strict=False).to_physical().cast(pl.Int64) + 1,
    ).with_columns(pl.col("density").fill_null(0))


def _register_fixations(
    position: np.ndarray, participant_indices: np.ndarray, density_indices: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Fit `position = offset + gain × true position`, in grid cells. Arrays have one row for each axis."""
    starts = np.flatnonzero(np.diff(participant_indices, prepend=-1))
    counts = np.diff(starts, append=len(participant_indices))
    offset, log_gain = np.zeros((2, 2, len(starts)))

    def average_by_participant(values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, starts, axis=1) / counts

    for bandwidth in _BANDWIDTHS:
        corrected = (position - offset.repeat(counts, axis=1)) * np.exp(-log_gain).repeat(counts, axis=1)
        slope, curvature = _differentiate_log_density(
            corrected, participant_indices % _REFERENCE_GROUP_COUNT, density_indices, bandwidth
        )
        # Newton steps. The larger of two estimates of the information keeps them from overshooting.
        centered = corrected - (center := corrected.mean(axis=1, keepdims=True))
        steps = []
        for lever in (1.0, centered):
            score = average_by_participant(lever * slope)
            information = np.maximum(
                average_by_participant((lever * slope) ** 2), average_by_participant(-(lever**2) * curvature)
            )
            step = (score - score.mean(axis=1, keepdims=True)) / (information + 1e-9)
            steps.append(step - step.mean(axis=1, keepdims=True))
        shift, log_scale = steps[0].clip(-bandwidth, bandwidth), steps[1].clip(-0.1, 0.1)
        log_gain -= log_scale
        offset -= np.exp(log_gain) * (shift - center * np.expm1(log_scale))
    return offset, np.exp(log_gain)


def _differentiate_log_density(
    position: np.ndarray, group_indices: np.ndarray, density_indices: np.ndarray, bandwidth: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the first and second derivative, along each axis, of the other groups' log density."""
    grid_position = position + (_GRID_SIZE - 1) / 2
    cells = grid_position.round().clip(1, _GRID_SIZE - 2).astype(np.intp)
    is_inside = (np.abs(grid_position - cells) <= 0.5).all(axis=0)
    shape = (_REFERENCE_GROUP_COUNT, int(density_indices.max()) + 1, _GRID_SIZE, _GRID_SIZE)
    flat_indices = np.ravel_multi_index((group_indices, density_indices, *cells), shape)
    counts = np.bincount(flat_indices[is_inside], minlength=np.prod(shape)).astype(np.float32).reshape(shape)
    counts = counts.sum(axis=0) - counts
    # Two matrix products smooth every density, several times faster than a filter does.
    kernel = gaussian_filter1d(np.eye(_GRID_SIZE, dtype=np.float32), bandwidth, mode="constant")
    floor = _OUTLIER_FRACTION * counts.mean(axis=(2, 3), keepdims=True) + 1e-6
    density = (kernel @ counts @ kernel + floor).ravel()
    strides = np.array([[_GRID_SIZE], [1]])
    before, middle, after = (np.log(density[flat_indices + step]) for step in (-strides, 0, strides))
    curvature = is_inside * (before - 2 * middle + after)
    return is_inside * (after - before) / 2 + curvature * (grid_position - cells), curvature
