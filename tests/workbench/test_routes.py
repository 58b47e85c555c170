import base64
import re
import subprocess
import sys
import time

import av
import httpx
import numpy as np
import pytest
from video_builders import FRAME_MS, decode_frame_index, write_counting_video
from workbench_builders import run_workbench

import gazefold
from gazefold.io.videos import read_video_frame
from gazefold.workbench.media import get_playable_video


@pytest.fixture
def client(study_file):
    with (
        run_workbench(study_file.parent) as link,
        httpx.Client(base_url=link, trust_env=False, timeout=120) as client,
    ):
        yield client


def test_command_prints_a_loopback_link_with_a_token(study_file):
    command = [sys.executable, "-m", "gazefold", "workbench", study_file.parent, "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            link = re.search(r"http://127\.0\.0\.1:\d+/[\w-]{32}/", process.stdout.readline())[0]
            response = httpx.get(f"{link}api/study", trust_env=False, timeout=120)
        finally:
            process.terminate()
    assert response.json()["name"] == "Simulated study"
    assert "default-src 'none'" in response.headers["content-security-policy"]


def test_requests_need_the_token_host_and_origin(client, study_file):
    edits = [{"path": ["name"], "value": "Changed", "expected": "Simulated study"}]
    for path in ("/api/study", "/wrong-token/api/study", "/test-token-2/api/study"):
        assert client.patch(client.base_url.join(path), json=edits).status_code == 403
    assert client.patch("api/study", json=edits, headers={"origin": "http://localhost:1"}).status_code == 403
    assert client.patch("api/study", json=edits, headers={"host": "other.invalid"}).status_code == 400
    assert gazefold.read_study(study_file).name == "Simulated study"
    assert client.patch("api/study", json=edits).json()["name"] == "Changed"


def test_only_outputs_and_stimuli_are_served(client, study_file):
    gazefold.check(study_file, study_file.parent / "checked", stimuli="ball")
    (study_file.parent / "checked" / "notes.txt").write_text("private")
    (report,) = client.get("api/reports").json()
    page = client.get(f"reports/{report['directory']}/{report['name']}").text
    assert len(re.findall(r"<h3>ball.avi, at [\d.]+ s</h3>", page)) == 3
    for path in (
        "reports/checked/notes.txt",
        "reports/checked/%2e%2e/study.toml",
        "reports/%2e%2e/study.toml",
    ):
        assert client.get(path).status_code == 404
    assert client.get("api/media", params={"stimulus": "../study.toml"}).status_code == 400
    assert "already open" in client.get("api/directories").json()["detail"]
    assert "plain name" in client.post("api/run", json={"command": "run", "output_directory": "../x"}).text


def test_previewed_exclusions_equal_those_of_the_pipeline(client, study_file):
    limits = {"max_lost_share": 0.2, "trial_max_lost_share": 0.3, "participants": {"p001": "asleep"}}
    edits = [{"path": ["exclude"], "value": limits}]
    preview = client.post("api/exclusions", json=edits).json()
    assert "exclude" not in client.get("api/study").json()
    client.patch("api/study", json=edits)
    cohort = gazefold.load_cohort(gazefold.read_study(study_file))
    expected = {item.participant: item.reason for item in cohort.exclusions if item.unit == "participant"}
    assert preview["participants"] == expected
    assert len(set(expected.values())) == 2
    trial_counts = [
        item.count for item in cohort.exclusions if (item.unit, item.code) == ("trial", "quality_limit")
    ]
    assert len(preview["trials"]) == sum(trial_counts) > 0
    assert preview["manual_entries"]["P001"] == ["p001", "asleep"]


def test_inlined_aoi_table_gives_the_same_dwell_times(client, study_file):
    (study_file.parent / "aois.csv").write_text(
        "stimulus,aoi,left,top,right,bottom\nball,left half,0,0,320,512\n"
    )
    study_file.write_text(f'{study_file.read_text()}\n[[aois]]\nfile = "aois.csv"\npixels = "stimulus"\n')
    query = {"stimulus": "ball.avi"}
    dwell_times = client.get("api/dwell", params=query).json()
    assert dwell_times["left half"] == pytest.approx(1000, abs=250)
    assert "file" not in client.post("api/aois/inline").json()["aois"][1]
    assert client.get("api/dwell", params=query).json() == dwell_times
    (region,) = client.get("api/display", params=query).json()["regions"]
    assert (region["file"], region["outlines"]) == (None, [[[0, 0], [640, 1024]]])


def test_cancelled_command_writes_no_results(client, study_file):
    request = {"command": "run", "output_directory": "results"}
    client.post("api/run", json=request)
    assert "still running" in client.post("api/run", json=request).text
    while (status := client.get("api/run").json())["progress"] is None:
        assert status["state"] == "running"
        time.sleep(0.05)
    client.delete("api/run")
    assert client.get("api/run").json()["state"] == "cancelled"
    assert not (study_file.parent / "results" / "report.html").exists()


@pytest.mark.parametrize(
    ("name", "codec"), [("a.avi", "libx264"), ("a.wmv", "wmv2"), ("a.mpg", "mpeg2video")]
)
def test_conversion_keeps_the_time_of_every_frame(tmp_path, name, codec):
    converted = get_playable_video(write_counting_video(tmp_path / name, codec))
    assert converted.suffix == ".mp4"
    for index in (0, 1, 13, 29):
        for time_ms in (index * FRAME_MS, index * FRAME_MS + FRAME_MS - 1):
            assert decode_frame_index(read_video_frame(converted, time_ms)) == index


def test_conversion_keeps_the_sound(tmp_path):
    with av.open(str(path := tmp_path / "sound.avi"), "w") as container:
        video = container.add_stream("mpeg4", 25, width=64, height=48)
        audio = container.add_stream("pcm_s16le", 22_050, layout="mono")
        tone = (8000 * np.sin(np.arange(22_050) / 8)).astype(np.int16)
        sound = av.AudioFrame.from_ndarray(tone[None], "s16", "mono")
        sound.sample_rate = 22_050
        for _ in range(25):
            container.mux(video.encode(av.VideoFrame.from_ndarray(np.zeros((48, 64, 3), np.uint8), "rgb24")))
        container.mux([*video.encode(), *audio.encode(sound), *audio.encode()])
    with av.open(str(get_playable_video(path))) as container:
        samples = np.hstack([frame.to_ndarray()[0] for frame in container.decode(audio=0)])
    assert len(samples) / 48_000 == pytest.approx(1, abs=0.05)
    assert samples.std() > 0.05


def test_samples_without_coordinates_have_a_scarf_plot(client, study_file):
    rows = (f"A,word,{20 * index},{aoi}" for index, aoi in enumerate(["cat"] * 5 + ["dog"] * 3 + ["cat"] * 2))
    study_file.with_name("looks.csv").write_text("\n".join(["id,stimulus,time,aoi", *rows]))
    columns = '{ participant = "id", stimulus = "stimulus", time = "time", aoi = "aoi" }'
    study_file.write_text(f'[[gaze]]\nfiles = "looks.csv"\ncolumns = {columns}\nunits = {{ time = "ms" }}')
    tracks = client.get("api/tracks", params={"stimulus": "word"}).json()
    runs = {
        name: np.frombuffer(base64.b64decode(text), "<f4").tolist()
        for name, text in tracks["fixations"].items()
    }
    assert (tracks["aois"], tracks["trials"][0]["fixation_count"]) == (["cat", "dog"], 3)
    assert (runs["start_ms"], runs["duration_ms"], runs["aoi"]) == ([0, 100, 160], [100, 60, 40], [0, 1, 0])


def test_measures_are_listed_when_they_share_the_id_column_of_the_sheet(client, study_file):
    study_file.with_name("scores.csv").write_text("id,age,score\nP001,5,2\n")
    study_file.write_text(study_file.read_text("utf-8") + '\n[[measures]]\nfiles = "scores.csv"\n', "utf-8")
    assert {"score", "age"}.intersection(client.get("api/choices").json()["measures"]) == {"score"}
