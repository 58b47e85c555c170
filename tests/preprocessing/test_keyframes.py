import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.path import Path as PolygonPath

from gazefold.config.aois import AoiSource
from gazefold.exceptions import InputError
from gazefold.io.aois import read_aois
from gazefold.preprocessing.aoi_geometry import AoiIndex, iter_aoi_hits


def create_region(aoi, shape, outlines_by_time):
    keyframes = [{"time_ms": time, "points": points} for time, points in outlines_by_time.items()]
    return {"aoi": aoi, "shape": shape, "keyframes": keyframes}


def assign_points(regions, times, x, y):
    shapes = AoiIndex([AoiSource(regions=regions)]).get_shapes(["any"], None)
    names = np.full(len(times), "", dtype=object)
    for aoi, indices in iter_aoi_hits(shapes, "smallest", *map(np.asarray, (times, x, y))):
        names[indices] = aoi
    return names


@given(st.integers(0, 1000), st.sampled_from(["rectangle", "ellipse", "polygon"]))
def test_hits_equal_those_of_a_shape_that_is_interpolated_for_each_point(seed, shape):
    rng = np.random.default_rng(seed)
    first, last = rng.uniform(0, 100, (2, 3 if shape == "polygon" else 2, 2))
    times, (x, y) = rng.uniform(-200, 1200, 100), rng.uniform(0, 100, (2, 100))
    region = create_region("a", shape, {0: first.tolist(), 1000: last.tolist()})
    if shape != "polygon":
        first, last = np.sort(first, axis=0), np.sort(last, axis=0)
    expected = []
    for share, point in zip((times / 1000).clip(0, 1), np.column_stack([x, y]), strict=True):
        outline = first + share * (last - first)
        if shape == "polygon":
            expected.append(PolygonPath(outline).contains_point(point))
        else:
            unit_point = (point - outline.mean(axis=0)) / (np.ptp(outline, axis=0) / 2)
            expected.append(np.linalg.norm(unit_point, 2 if shape == "ellipse" else np.inf) <= 1)
    assert list(assign_points([region], times, x, y) == "a") == expected


def test_overlap_uses_the_area_at_each_time():
    growing = create_region("growing", "rectangle", {0: [(0, 0), (10, 10)], 100: [(0, 0), (90, 90)]})
    static = {"aoi": "static", "points": [(0, 0), (50, 50)]}
    assert list(assign_points([static, growing], [40, 60], [5, 5], [5, 5])) == ["growing", "static"]


def test_table_rows_with_keyframe_times_form_one_region(tmp_path):
    rows = [
        "aoi,left,top,right,bottom,keyframe_ms",
        "ball,50,0,60,10,1000",
        "wall,0,20,9,30,",
        "ball,0,0,10,10,0",
    ]
    (path := tmp_path / "aois.csv").write_text("\n".join(rows))
    regions = read_aois(path)[0]
    assert list(assign_points(regions, [500, 500, 500], [30, 5, 5], [5, 5, 25])) == ["ball", "", "wall"]
    path.write_text("\n".join([*rows, "ball,5,0,15,10,0"]))
    with pytest.raises(InputError, match=r'AOI "ball".*the times must increase'):
        read_aois(path)
