"""The workbench in Chromium: opening a trial, replaying a whole cohort, and the grid of 1,300 participants.

Each figure has its wall time, and the CPU time of the server and the browser, which other load affects less.
"""

import statistics
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import polars as pl
import psutil
from timing import DATA, print_figure

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from browser import SCREENSHOT_DIRECTORY, open_browser_page
from workbench_builders import run_workbench

TRIAL_COUNT, REPLAY_MS = 5, 3000
COUNT_FRAMES_SCRIPT = """async (durationMs) => {
  document.querySelector(".play").click();
  let frameCount = 0;
  for (const endMs = performance.now() + durationMs; performance.now() < endMs; frameCount++) {
    await new Promise(requestAnimationFrame);
  }
  return frameCount;
}"""


def get_cpu_time_s():
    """Sum the CPU time of this process, which runs the server, and of the browser's processes."""
    browser_processes = [child for child in psutil.Process().children(True) if "chrom" in child.name()]
    return time.process_time() + sum(sum(process.cpu_times()[:2]) for process in browser_processes)


@contextmanager
def measure_time(measurements):
    cpu_start_s, start_s = get_cpu_time_s(), time.perf_counter()
    yield
    measurements.append((time.perf_counter() - start_s, get_cpu_time_s() - cpu_start_s))


def print_times(job, measurements, limit_ms=None):
    for kind, times_s in zip(("wall", "CPU"), zip(*measurements, strict=True), strict=True):
        print_figure(f"{job}, {kind}", 1000 * statistics.median(times_s), "ms", limit_ms)


def save_screenshot(page, name):
    if SCREENSHOT_DIRECTORY:
        page.screenshot(path=f"{SCREENSHOT_DIRECTORY}/{name}.png")


def measure_study(page, name, link):
    page.goto(f"{link}#quality")
    page.wait_for_selector(".grid")
    save_screenshot(page, f"{name} grid")
    page.goto(f"{link}#replay")
    page.wait_for_selector(".timeline")
    replay_link, measurements = page.url, []
    labels = page.get_by_label("Participants").locator("[value^=trial]").all_inner_texts()
    with measure_time(measurements):
        frame_count = page.evaluate(COUNT_FRAMES_SCRIPT, REPLAY_MS)
    status = page.locator("aside > p").inner_text()
    print_figure(f"{name}: replay ({status})", frame_count / measurements[0][0], "frames/s")
    print_figure(f"{name}: replay, CPU", 1000 * measurements[0][1] / frame_count, "ms a frame", 33)
    save_screenshot(page, f"{name} group")
    measurements = []
    for label in labels[:: len(labels) // TRIAL_COUNT][:TRIAL_COUNT]:
        page.goto(f"{link}#quality")
        page.wait_for_selector(".grid")
        with measure_time(measurements):
            page.goto(f"{replay_link}&participant={label.partition(',')[0]}")
            page.wait_for_function(
                "() => document.querySelector('.screen')?.clientWidth > 0"
                " && [...document.images].every(i => i.complete)"
            )
    print_times(f"{name}: opening a trial", measurements, 300)
    save_screenshot(page, f"{name} trial")


def write_large_study(directory, participant_count=1300, stimulus_count=30, sample_count=20):
    rng, row_count = np.random.default_rng(0), participant_count * stimulus_count * sample_count
    rows = np.arange(row_count)
    is_tracked = rng.random(row_count) > np.repeat(
        rng.beta(1, 5, participant_count), row_count // participant_count
    )
    x, y = np.where(is_tracked, rng.normal(400, 3, (2, row_count)), np.nan)
    columns = {
        "id": rows // (stimulus_count * sample_count),
        "stimulus": rows // sample_count % stimulus_count,
    }
    pl.DataFrame(columns | {"time": rows * 20, "x": x, "y": y}, nan_to_null=True).write_csv(
        directory / "gaze.csv"
    )
    (directory / "study.toml").write_text(
        '[[gaze]]\nfiles = "gaze.csv"\nunits = { time = "ms" }\n'
        'columns = { participant = "id", stimulus = "stimulus", time = "time", x = "x", y = "y" }\n'
    )


def measure_large_grid(page, link):
    page.goto(f"{link}#replay")
    page.wait_for_selector(".timeline")
    with measure_time(measurements := []):
        page.goto(f"{link}#quality")
        page.wait_for_selector(".grid")
    print_times("1,300 participants: opening the grid", measurements)
    measurements = []
    for limit in ("50", "40", "30"):
        with measure_time(measurements):
            page.get_by_label("Tracking lost over (%)", exact=True).fill(limit)
            page.wait_for_selector(f".reason[title*='{limit}%']", state="attached")
    print_times("1,300 participants: previewing a limit", measurements)
    save_screenshot(page, "large grid")


def main():
    with open_browser_page("http://127.0.0.1:", viewport={"width": 1366, "height": 768}) as page:
        for name in ("cilia", "kojovic", "osie-retest"):
            with run_workbench(DATA / name) as link:
                measure_study(page, name, link)
        with tempfile.TemporaryDirectory() as directory:
            write_large_study(Path(directory))
            with run_workbench(Path(directory)) as link:
                measure_large_grid(page, link)


if __name__ == "__main__":
    main()
