"""Run every benchmark of speed and memory, with its peers. It needs a display and 15 GB of disk."""

import subprocess
import sys

SPEED = "decoding extraction scale key_press long_session importing bootstrap every_feature"

failed = []
for name in SPEED.split():
    print(f"\n## {name}", flush=True)
    if subprocess.run([sys.executable, "-m", f"tests.benchmarks.{name}"]).returncode:
        failed.append(name)
sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)
