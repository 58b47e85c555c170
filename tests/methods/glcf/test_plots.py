import pytest

from gazefold.methods.glcf.plots import plot_mean_maps
from gazefold.methods.glcf.result import ClassMaps, ImageSummary


def test_maps_are_white_where_a_patch_favors_no_class_and_no_branch():
    maps = [ClassMaps(label=label, patch_log_odds=[[0.0, 0.3]], gate=[[0.5, 0.2]]) for label in (0, 1)]
    summary = ImageSummary(
        source="files", image_probabilities=[], misclassified=[], gate=None, mean_maps=maps, examples=[]
    )
    images = [image for axes in plot_mean_maps(summary, ["TD", "ASD"]).axes for image in axes.images]
    assert len(images) == 4
    for image in images:
        [[neutral_color, extreme_color]] = image.to_rgba(image.get_array())
        assert neutral_color == pytest.approx([1, 1, 1, 1], abs=0.01)
        assert extreme_color.min() < 0.2
