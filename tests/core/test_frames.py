"""The data frame helpers agree with Polars' own operations."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from gazefold._utils import frames

SCHEMA = {"name": pl.String, "value": pl.Float64, "flag": pl.Boolean}
ROWS = st.tuples(*map(st.sampled_from, (["a", "b", None], [0.0, 1.0, np.nan, None], [True, False, None])))
FRAMES = st.lists(ROWS, max_size=8).map(lambda rows: pl.DataFrame(rows, SCHEMA, orient="row"))


@given(FRAMES, st.lists(st.sampled_from(list(SCHEMA)), min_size=1, unique=True))
def test_changes_are_the_starts_of_runs(frame, names):
    expected = frame.select(pl.struct(names).rle_id().is_first_distinct()).to_series()
    assert frames.mark_changes(frame, names).tolist() == expected.to_list()


@pytest.mark.parametrize("max_serial_rows", [0, 100])
@given(FRAMES)
def test_row_selection_matches_polars(max_serial_rows, frame):
    mask = frames.convert_to_mask(frame["flag"])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(frames, "_MAX_SERIAL_ROWS", max_serial_rows)
        assert_frame_equal(frames.filter_rows(frame, mask), frame.filter("flag"))
        assert_frame_equal(
            frames.gather_rows(frame, np.flatnonzero(mask)[::-1]), frame.filter("flag").reverse()
        )


@given(FRAMES)
def test_column_operations_match_polars_and_keep_their_input(frame):
    original, columns = frame.clone(), [frame["value"].alias("name"), frame["flag"].alias("new")]
    assert_frame_equal(frames.assign_columns(frame, columns), frame.with_columns(columns))
    assert_frame_equal(frames.drop_columns(frame, ["value", "absent"]), frame.drop("value"))
    assert_frame_equal(frame, original)
