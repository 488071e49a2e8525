"""Extraction from file to stored features, against mahotas with OpenCV and against Nyxus.

Our time covers adding the slide, its tissue mask, decoding, resampling, features and storing. The
peers are handed decoded regions and store nothing. Each figure is the best of three runs.

    python -m tests.benchmarks.extraction
"""

import argparse
import time
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
from threadpoolctl import threadpool_limits

import napari_cbal as cbal
from napari_cbal.features.registry import extractor_for
from napari_cbal.slides.regions import read_regions
from tests.benchmarks.big_slides import write_big_slide
from tests.benchmarks.peer_features import baseline_features, nyxus_features

UM_PER_PX = 0.25
PEER_REGIONS = 500


def regions_per_cpu_second(job, source):
    """`job` returns something with one item for each region that it described."""

    def rate():
        start = time.process_time()
        return len(job(source)) / (time.process_time() - start)

    return max(rate() for _ in range(3))


def file_to_store(features, path):
    with TemporaryDirectory() as scratch, cbal.Project.create(Path(scratch) / "a.cbal") as project:
        project.add_slides(path, patient="one")
        return range(project.extract_features(features).regions)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--slide", type=Path, help="a slide of your own, in place of a made one")
    parser.add_argument("--side-px", type=int, default=80_000, help="of the made slide, at 40x")
    options = parser.parse_args()
    cv2.setNumThreads(1)
    peers = {"mahotas with OpenCV": baseline_features}
    if find_spec("nyxus"):
        peers["Nyxus, grey only"] = nyxus_features

    with TemporaryDirectory() as scratch, threadpool_limits(1):
        path = options.slide or write_big_slide(
            Path(scratch) / "a.tif", (options.side_px,) * 2, UM_PER_PX
        )
        pixels = middle_regions(path)
        rates = {
            name: regions_per_cpu_second(peer, pixels[:PEER_REGIONS])
            for name, peer in peers.items()
        }
        fastest_peer = max(rates.values())
        for features in ("default", "paper"):
            kernels, whole = (
                extractor_for(features).describe_pixels,
                partial(file_to_store, features),
            )
            rates[f"{features}, features alone"] = regions_per_cpu_second(kernels, pixels)
            rates[f"{features}, file to store"] = regions_per_cpu_second(whole, path)

    print(f"{'30 x 30 regions':24}{'per CPU-second':>16}{'to the fastest peer':>22}")
    for name, rate in rates.items():
        print(f"{name:24}{rate:16,.0f}{rate / fastest_peer:21.1f}x")


def middle_regions(path):
    slide, grid = cbal.open_slide(path), cbal.Grid()
    height, width = grid.shape(slide.shape_px, slide.um_per_px)
    rows, cols = np.mgrid[height // 4 : 3 * height // 4, width // 4 : 3 * width // 4]
    return read_regions(slide, grid, rows.ravel(), cols.ravel())[0]


if __name__ == "__main__":
    main()
