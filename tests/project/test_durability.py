"""Kills, full disks and folders that cannot be written."""

import json
import multiprocessing
import os
import shutil
import signal
import tempfile
import time
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import napari_cbal as cbal

resource = pytest.importorskip("resource", reason="These faults are staged the POSIX way")

KILLS_PER_JOB = 50
processes = multiprocessing.get_context("forkserver")
processes.set_forkserver_preload(["tests.project.warm_start", __name__])


def keep_working(path, job, pipe):
    """The job sends whatever has been acknowledged. Its first message starts the clock."""
    project = cbal.Project.open(path)
    assert not project.read_only  # The last kill left no lock.
    job(project, pipe.send)


def kills(path, job, within_s):
    """Yields what was acknowledged before each kill."""
    for delay in np.random.default_rng(0).uniform(0, within_s, KILLS_PER_JOB):
        ours, theirs = processes.Pipe(duplex=False)
        process = processes.Process(target=keep_working, args=(path, job, theirs))
        process.start()
        theirs.close()
        first = ours.recv()
        time.sleep(delay)
        process.kill()
        process.join()
        assert process.exitcode == -signal.SIGKILL
        yield [first, *received(ours)]


def received(pipe):
    with pipe:
        while True:
            try:
                yield pipe.recv()
            except EOFError:
                return


def labelling(project, send):
    learner = project.learner(cbal.Strategy("ubrl", quota={"cancer": 5000}))
    while True:
        learner.annotate(region := learner.next_region(), "benign")
        send(region)
        time.sleep(0.001)  # So that the pool outlasts the test on a fast disk.


def test_kills_lose_no_acknowledged_answer(project):
    project.close()
    acknowledged = set()
    for regions in kills(project.path, labelling, 0.03):
        acknowledged.update(regions)
        with cbal.Project.open(project.path, read_only=True) as after:
            log = after.label_log()
        assert acknowledged <= set(zip(log.slide, log.row, log.col, strict=True))
    assert len(acknowledged) >= KILLS_PER_JOB


def importing(project, send):
    for turn in count(project.label_counts()["cancer"] > 0):
        name = project.classes[turn % 2]
        project.import_annotations(project.path.parent / f"{name}.geojson", slide="synthetic-01")
        send(None)


def test_a_killed_import_is_whole_or_absent(project):
    ring = [[0, 0], [1200, 0], [1200, 1200], [0, 1200], [0, 0]]
    for name in project.classes:
        shape = {"type": "Polygon", "coordinates": [ring]}
        outline = {"type": "Feature", "geometry": shape, "properties": {"classification": name}}
        (project.path.parent / f"{name}.geojson").write_text(json.dumps(outline))
    project.close()
    for _ in kills(project.path, importing, 0.02):
        with cbal.Project.open(project.path, read_only=True) as after:
            assert sorted(after.label_counts().values()) == [0, 400]


def extracting(project, send):
    project.tissue_map("synthetic-01")
    project.extract_features(progress=lambda done, total: done or send(None))
    time.sleep(60)


def test_a_killed_extraction_never_passes_for_complete(project, extracted_folder):
    def chunks(folder):
        return {
            path.relative_to(folder): path.read_bytes() for path in folder.glob("cache/*/*/c.*.0")
        }

    whole = chunks(extracted_folder)
    project.remove_slides(list(project.slides)[2:])
    project.close()
    shutil.rmtree(project.path / "cache")
    interrupted = 0
    for _ in kills(project.path, extracting, 0.25):
        found, markers = chunks(project.path), list(project.path.glob("cache/*/*.complete"))
        assert found.items() <= whole.items()
        for marker in markers:
            assert {name for name in whole if marker.parent.name in name.parts} <= found.keys()
        interrupted += len(markers) < 2
        if len(markers) == 2:
            shutil.rmtree(project.path / "cache")
    assert interrupted


def exporting(project, send):
    while True:
        project.export("regions", project.path.parent / "out" / "regions.csv")
        project.export("labels", project.path.parent / "out" / "labels")
        send(None)


def test_a_killed_export_leaves_only_whole_files(project, truth):
    project.annotate(list(truth)[::3], "benign")
    regions = len(project.regions())
    project.close()
    for _ in kills(project.path, exporting, 0.06):
        assert len(pd.read_csv(project.path.parent / "out" / "regions.csv")) == regions
        outlines = list((project.path.parent / "out" / "labels").glob("*.geojson"))
        assert outlines
        assert all(json.loads(path.read_text())["features"] for path in outlines)


def test_a_full_disk_is_reported_and_nothing_is_shown_as_stored(project):
    learner = project.learner()
    region, limits = learner.next_region(), resource.getrlimit(resource.RLIMIT_FSIZE)
    shutil.rmtree(next((project.path / "cache").iterdir()))
    messages = []
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        for write in (lambda: learner.annotate(region, "cancer"), project.extract_features):
            with pytest.raises(cbal.CbalError) as caught:
                write()
            messages.append(str(caught.value))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert all("disk has room" in message for message in messages)
    assert project.label_counts()["cancer"] == 0
    assert learner.current == region

    assert project.extract_features().slides == 1
    learner.annotate(region, "cancer")
    assert len(project.label_log()) == 1


def reading_only(path, pipe):
    cbal.Project.open(path, read_only=True).close()  # Imports, while they can be read.
    if os.getuid() == 0:  # Permissions do not bind root.
        os.seteuid(65534)
    project = cbal.Project.open(path)
    try:
        project.annotate(cbal.Region("synthetic-01", 0, 0), "cancer")
    except cbal.CbalError as error:
        pipe.send((project.read_only, project.label_counts(), str(error)))


def test_a_read_only_folder_can_be_read_and_says_so(project):
    project.annotate(cbal.Region("synthetic-01", 1, 1), "benign")
    project.close()
    with tempfile.TemporaryDirectory() as folder:
        path = shutil.copytree(project.path, Path(folder) / "study.cbal")
        for each in [Path(folder), *Path(folder).rglob("*")]:
            each.chmod(0o555)
        ours, theirs = processes.Pipe(duplex=False)
        process = processes.Process(target=reading_only, args=(path, theirs))
        process.start()
        theirs.close()
        read_only, counts, message = ours.recv()
        process.join()
    assert read_only
    assert counts == {"cancer": 0, "benign": 1}
    assert "writable" in message
