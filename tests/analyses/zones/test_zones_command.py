import json
import re

import polars as pl
import pytest
from builders import write_study
from polars.testing import assert_frame_equal
from sklearn.metrics import adjusted_rand_score
from zone_builders import get_true_states, simulate_state_samples

from gazefold import InputError, find_zones
from gazefold.analyses.zones import analysis, comparisons, plots
from gazefold.analyses.zones.analysis import ZoneAnalysis
from gazefold.analyses.zones.settings import ZoneSettings
from gazefold.analyses.zones.windows import WINDOW_FEATURES
from gazefold.config.study import read_study
from gazefold.preprocessing.cohort import load_cohort
from gazefold.preprocessing.loading import gaze
from gazefold.report.document import Report
from gazefold.simulation.writers.smi import write_begaze_raw

SCREEN = "[screen]\nsize_px = [1280, 1024]\nsize_cm = [33.7, 27.0]\ndistance_cm = 60\n"
GAZE = '[[gaze]]\nfiles = "gaze/*.csv"\n'
SAMPLES = simulate_state_samples(participant_count=12, seconds=20, lost=0.15).with_columns(
    stimulus=pl.lit("film")
)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    directory = tmp_path_factory.mktemp("states")
    (directory / "gaze").mkdir()
    for samples in SAMPLES.partition_by("participant"):
        write_begaze_raw(samples, directory / "gaze")
    rows = (f"P{n:02d},{'ASD' if n % 2 else '=TD <b>'},{30 + n},{'high' if n == 3 else n}" for n in range(12))
    return write_study(directory, "\n".join(["id,group,CARS,IQ", *rows]), data=SCREEN + GAZE)


@pytest.fixture
def no_report(monkeypatch):
    monkeypatch.setattr(Report, "write_html", lambda *arguments, **values: None)


@pytest.mark.parametrize("screen", [SCREEN, ""])
def test_small_batches_give_the_result_of_the_whole_cohort(study, tmp_path, monkeypatch, no_report, screen):
    settings = "[exclude]\nmax_lost_share = 0.2\n[trials]\nwindow_ms = [500, 15000]\n"
    settings += GAZE.replace('"gaze', f'"{study.parent.as_posix()}/gaze')
    (path := tmp_path / "study.toml").write_text(screen + settings, encoding="utf-8")
    monkeypatch.setattr(analysis, "estimate_stability", lambda *arguments: None)
    expected = ZoneAnalysis().compute(load_cohort(read_study(path), labelled=False))
    monkeypatch.setattr(gaze, "BATCH_ROWS", 3000)
    result = find_zones(path, tmp_path / "results").result
    assert 4 < result.cohort.participants < 12
    assert result.cohort == expected.cohort
    assert_frame_equal(result.window_table, expected.window_table)
    assert not list(tmp_path.rglob("*.arrow"))


def read_report_text(report):
    return " ".join(re.sub("<[^>]+>", "", report.read_text(encoding="utf-8")).split())


def test_the_command_recovers_the_states_and_writes_every_file(study, tmp_path, command):
    process = command("zones", study, "--covariate", "CARS", "-o", tmp_path)
    assert process.returncode == 0, process.stderr
    assert re.search(r"Untracked +\d+", process.stdout)
    windows = pl.read_csv(tmp_path / "windows.csv")
    assert {*WINDOW_FEATURES, "zone", "zone_confidence", "lost_share"} <= set(windows.columns)
    complete_windows = windows.filter(lost_share=0).join(
        get_true_states(SAMPLES), on=["participant", "window_index"]
    )
    assert adjusted_rand_score(complete_windows["state"], complete_windows["zone"]) > 0.9
    assert set(pl.read_csv(tmp_path / "participant_zones.csv")["group"]) == {"ASD", "'=TD <b>"}

    figures = json.loads((tmp_path / "results.json").read_bytes())
    tables = figures["comparisons"]
    assert [row["window_ms"] for row in tables["window_lengths"]] == [1000, 2000, 2500, 3000]
    assert [row["model"] for row in tables["models"]] == ["K-means", "GMM", "Agglomerative", "HDBSCAN"]
    assert [(row["k"], len(row["sizes"])) for row in tables["cluster_counts"]] == [
        (k, k) for k in range(2, 7)
    ]
    assert figures["features_left_out"] == {"tracking_ratio_mean": "it measures data quality, not behaviour"}
    text = read_report_text(tmp_path / "report.html")
    assert (
        "By CARS" in text and "=TD &lt;b&gt;" in text and "Why the default and --as-published differ" in text
    )
    assert "seeded subsample" not in text
    for name in ("sizes", "profiles", "pca", "timelines-1"):
        assert {path.suffix for path in tmp_path.glob(f"figures/zone-{name}.*")} == {".svg", ".png"}


def test_subsampled_study_without_sheet_or_screen(study, tmp_path, monkeypatch):
    monkeypatch.setattr(comparisons, "MAX_PAIRWISE_WINDOWS", 100)
    monkeypatch.setattr(analysis, "MAX_PAIRWISE_WINDOWS", 100)
    (tmp_path / "study.toml").write_text(f"[[gaze]]\nfiles = '{study.parent}/gaze/*.csv'", encoding="utf-8")
    output = find_zones(tmp_path, tmp_path / "out", clusters=3, window_ms=500)
    assert set(output.windows["zone"]) == {"Zone 1", "Zone 2", "Zone 3", "Untracked"}
    assert output.figures["relations"]["group"] is None
    window_count = output.figures["clustered_windows"]
    assert [row["windows"] for row in output.figures["comparisons"]["models"]] == [window_count] * 2 + [
        100
    ] * 2
    assert "seeded subsample" in read_report_text(
        output.report
    ) and "taken to be 35 degrees" in read_report_text(output.report)


def test_as_published_on_one_group_keeps_wholly_lost_windows_and_all_seven_features(study, tmp_path):
    output = find_zones(study, tmp_path, group="asd", as_published=True)
    assert set(output.participants["group"]) == {"ASD"}
    assert output.figures["features"] == list(WINDOW_FEATURES)
    assert output.windows["lost_share"].max() == 1 and "Untracked" not in output.windows["zone"]
    assert "takes lost samples for gaze" in read_report_text(output.report)
    assert "velocity threshold adapted" not in read_report_text(output.report)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"group": "ADHD"}, 'group is "ADHD"; expected "=TD <b>" or "ASD"'),
        ({"covariates": "IQ"}, '"IQ" contains "high"; expected numbers'),
        ({"covariates": "ADOS"}, "ADOS"),
        ({"clusters": 1}, "clusters is 1"),
    ],
)
def test_invalid_option_error_names_the_value(study, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        find_zones(study, tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_analysis_of_a_cohort_matches_the_workflow(study, tmp_path, no_report):
    cohort, zone_analysis = (
        load_cohort(read_study(study), labelled=False),
        ZoneAnalysis(ZoneSettings(clusters=3)),
    )
    assert zone_analysis.is_applicable(cohort)
    result, output = zone_analysis.compute(cohort), find_zones(study, tmp_path, clusters=3, seed=0)
    assert result.window_table.equals(output.windows)
    assert result.to_dict().items() <= output.figures.items()
    assert [bar.get_width() for bar in plots.plot_zone_sizes(result).axes[0].patches] == pytest.approx(
        [zone.share for zone in result.zones]
    )
    assert "Zone 3" in repr(output) and "Zone 3" in output._repr_html_()


def test_study_without_samples_is_rejected(tmp_path):
    study = write_study(tmp_path, "id,group\n1,ASD", data='[[fixations]]\nfiles = "*.csv"')
    with pytest.raises(InputError, match="zones require gaze samples, and this study has none"):
        find_zones(study, tmp_path / "out")


def test_as_published_reproduces_table_5_with_lost_samples_in_blue(shared_data, tmp_path, no_report):
    zones = find_zones(shared_data / "cilia", tmp_path, group="ASD", as_published=True).figures["zones"]
    paper = {
        "gaze_dispersion": ([19.37, 156.06, 330.50, 432.13], 20),
        "fixation_time_ms": ([8.74, 828.06, 445.39, 271.36], 20),
        "motion_ratio": ([0.03, 0.98, 0.81, 0.79], 0.05),
    }
    assert [zone["zone"] for zone in zones] == ["Blue", "Green", "Yellow", "Red"]
    for feature, (means, tolerance) in paper.items():
        assert [zone["mean"][feature] for zone in zones] == pytest.approx(means, abs=tolerance)
    # The paper has no lost shares. They include the 3,074 rows with a position that SMI marks as blinks.
    assert [zone["lost_share"] for zone in zones] == pytest.approx([0.99, 0.02, 0.25, 0.34], abs=0.02)


def test_real_data_has_no_zone_of_lost_tracking(shared_data, tmp_path, no_report):
    *colored, untracked = find_zones(shared_data / "cilia", tmp_path, group="ASD").figures["zones"]
    assert max(zone["lost_share"] for zone in colored) < 0.4 < untracked["lost_share"]
    assert min(zone["participants"] for zone in colored) > 20
