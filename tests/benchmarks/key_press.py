"""Time from a key press to the next region on the screen, at a million regions and 1,500 answers.

The slides are 48,000 pixels square at 0.25 µm. Their tiles repeat a patch of real tissue and
share their bytes, so the files are small, but each tile is read and decoded on its own. Keys come
at a fixed pace, and the clock starts when a key is due, so time in Qt's queue counts. The peer is
the time that napari takes to redraw an idle view.

    xvfb-run -a python -m tests.benchmarks.key_press FOLDER
"""

import argparse
import shutil
import time
import warnings
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import imagecodecs
import napari
import numpy as np
import tifffile
from PIL import Image
from qtpy.QtCore import QEventLoop, Qt, QTimer
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QOpenGLWidget

import napari_cbal as cbal
from napari_cbal.gui.model.session import PROJECT_LANE
from napari_cbal.runtime import pause
from tests.benchmarks.big_slides import TILE, tissue_patch
from tests.benchmarks.cohorts import copy_of
from tests.benchmarks.large_cohorts import answer, oracle

SIDE_PX, UM_PER_PX, FACTORS = 48_000, 0.25, (1, 4, 16, 64)
TARGET_MS = 100


def write_slide(path):
    patch, periods = Image.fromarray(tissue_patch()), []
    with tifffile.TiffWriter(path, bigtiff=True) as tiff:
        for factor in FACTORS:
            pixels = np.array(patch.reduce(factor))
            pixels = np.tile(pixels, (max(1, TILE // len(pixels)),) * 2 + (1,))
            starts = range(0, len(pixels), TILE)
            cut = [pixels[y : y + TILE, x : x + TILE].copy() for y in starts for x in starts]
            stored = [imagecodecs.jpeg8_encode(tile, level=75, subsampling="420") for tile in cut]
            across = -(-(SIDE_PX // factor) // TILE)
            rows, cols = np.indices((across, across)) % len(starts)
            periods.append((rows * len(starts) + cols).ravel())
            tiff.write(
                iter(stored + [b""] * (across**2 - len(stored))),
                shape=(SIDE_PX // factor,) * 2 + (3,),
                dtype=np.uint8,
                tile=(TILE, TILE),
                compression="jpeg",
                photometric="ycbcr",
                subsampling=(2, 2),
                subfiletype=int(factor > 1),
                metadata=None,
            )
    with tifffile.TiffFile(path, mode="r+") as tiff:
        for page, period in zip(tiff.pages, periods, strict=True):
            for tag in (page.tags["TileOffsets"], page.tags["TileByteCounts"]):
                tag.overwrite(np.take(tag.value, period).tolist())


def add_slides(project, folder, numbers):
    folder.mkdir(parents=True, exist_ok=True)
    if not (first := folder / "template").exists():
        write_slide(first)
    for number in numbers:
        if not (path := folder / f"s{number:03d}.tif").exists():
            with shutil.copy(first, path).open("ab") as copy:
                copy.write(bytes(number))  # Else it would be refused as the same slide again.
        project.add_slides(path, um_per_px=UM_PER_PX)


def wait(seconds):
    loop = QEventLoop()
    QTimer.singleShot(max(0, round(1000 * seconds)), Qt.TimerType.PreciseTimer, loop.quit)
    loop.exec()


def wait_until(condition):
    while not condition():
        wait(0.002)


def open_window(project):
    viewer = napari.Viewer()
    viewer.window.set_geometry(0, 0, 1366, 768)
    workbench = cbal.show(project, viewer)
    workbench.window().activateWindow()
    wait_until(workbench.window().isActiveWindow)
    return workbench


def press(workbench, label_of):
    """Answer the query by its key, and return when the next one is drawn."""
    labelling, classes = workbench.labelling, workbench.session.project.classes
    before = labelling.target
    QTest.keyClick(workbench.window().windowHandle(), str(classes.index(label_of(before)) + 1))
    assert labelling.target != before, "the key was not taken"
    wait_until(lambda: labelling.target and not labelling.is_preparing)


def idle_redraw_ms(workbench):
    wait_until(lambda: not workbench.session.jobs.busy())
    surface, frames, times = workbench.window().findChild(QOpenGLWidget), [], []
    surface.frameSwapped.connect(lambda: frames.append(time.monotonic()))
    for _ in range(30):
        wait(0.05)
        frames.clear()
        start = time.monotonic()
        surface.update()
        wait_until(lambda: frames)
        times.append(frames[0] - start)
    return 1000 * np.median(times)


def measure(name, workbench, label_of, options, redraw_ms):
    times = []
    for _ in range(options.keys):
        label_of(workbench.labelling.target)  # It reads a new slide's features, as no user does.
        due = time.monotonic() + options.pause
        wait(options.pause)
        press(workbench, label_of)
        times.append(1000 * (workbench.canvas.drawn_at - due))
    median, p95 = np.percentile(times, [50, 95])
    print(
        f"{name}: median {median:.0f} ms, 95th percentile "
        f"{p95:.0f} ms, {p95 / (TARGET_MS + redraw_ms):.2f} of the target"
    )


def retrain_for_ever(path, progress):
    """A refit is over before the next key, so this one never rests, and reads its pool anew."""
    while True:
        progress(0, 1)
        with cbal.Project.open(path, read_only=True) as twin:
            twin.learner().refit()


@contextmanager
def busy(workbench, work):
    jobs = workbench.session.jobs
    jobs.start(PROJECT_LANE, lambda progress: work(progress=progress), title="Working")
    yield
    assert jobs.busy(PROJECT_LANE), "the work ended before the last key"
    jobs.listed[-1].cancelled = True
    wait_until(lambda: not jobs.busy())


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="Its extracted project is reused.")
    parser.add_argument("--slides", type=int, default=100)
    parser.add_argument("--keys", type=int, default=100)
    parser.add_argument("--pause", type=float, default=0.4, help="Seconds of looking at a query.")
    parser.add_argument("--no-pause", action="store_true", help="Workers go on after a key.")
    options = parser.parse_args()
    warnings.filterwarnings("ignore", ".* is a copy of ")
    if options.no_pause:
        pause.begin = lambda longest_s: None
    slides, template = options.folder / "slides", options.folder / "study.cbal"
    if not template.exists():
        with cbal.Project.create(template) as project:
            add_slides(project, slides, range(options.slides))
            project.extract_features()
            answer(project, project.learner(), 1500)

    with copy_of(template) as project:
        regions = sum(project.tissue_map(name).sum() for name in project.slides)
        label_of, workbench = oracle(project), open_window(project)
        redraw_ms = idle_redraw_ms(workbench)
        print(f"{regions:,} regions; napari redraws an idle view in {redraw_ms:.0f} ms")
        measure("With a refit after each answer", workbench, label_of, options, redraw_ms)
        with busy(workbench, partial(retrain_for_ever, project.path)):
            measure("During retraining", workbench, label_of, options, redraw_ms)
        add_slides(project, slides, range(options.slides, options.slides + 4 * options.keys))
        with busy(workbench, project.extract_features):
            measure("During extraction", workbench, label_of, options, redraw_ms)
        napari.Viewer.close_all()


if __name__ == "__main__":
    main()
