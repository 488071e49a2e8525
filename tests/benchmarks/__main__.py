"""Run every benchmark of speed and memory, with its peers. It needs a display and 15 GB of disk."""

import subprocess
import sys
from tempfile import TemporaryDirectory

RUNS = [
    "decoding",
    "extraction",
    "scale",
    "key_press FOLDER",
    "long_session FOLDER",
    "importing",
    "bootstrap",
    "every_feature",
    "widgets --slides 100",
    "widgets --slides 1000",
]

failed = []
for run in RUNS:
    print(f"\n## {run}", flush=True)
    with TemporaryDirectory() as folder:
        name, *arguments = (folder if word == "FOLDER" else word for word in run.split())
        if subprocess.call([sys.executable, "-m", f"tests.benchmarks.{name}", *arguments]):
            failed.append(run)
sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)
