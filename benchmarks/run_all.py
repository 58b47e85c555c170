"""Run the speed benchmarks in turn, for `docs/speed.md`. Leave the machine otherwise idle.

    python benchmarks/run_all.py [--quick]

`--quick` runs only those that have a target for ordinary studies, in about five minutes.
"""

import subprocess
import sys
from pathlib import Path

QUICK_BENCHMARKS = (
    "commands shared",
    "predict",
    "reading tobii-pro-lab eyelink-fixation-report gazepoint-fixations eprime tobii-sdk",
    "check_at_scale",
    "end_to_end",
)
OTHER_BENCHMARKS = (
    "zones --million",
    "zones",
    "reading",
    "fixations",
    "planned_speed",
    "workbench",
    "review_pages",
    "glcf",
    "aoi_graph",
    "faces",
    "commands features small large hospital methods",
)

if __name__ == "__main__":
    failed = []
    for line in QUICK_BENCHMARKS + (() if "--quick" in sys.argv else OTHER_BENCHMARKS):
        name, *arguments = line.split()
        print(f"\n{line}", flush=True)
        if subprocess.run([sys.executable, Path(__file__).with_name(f"{name}.py"), *arguments]).returncode:
            failed.append(line)
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)
