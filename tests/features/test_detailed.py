"""A new project's features: the first look, the closer look behind it, and life offline."""

import hashlib
import pickle
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
from safetensors.numpy import save

import napari_cbal as cbal
from napari_cbal.core.errors import Cancelled, SettingsError
from napari_cbal.features.networks import default_network as source
from napari_cbal.features.networks.efficientnet import HalfEfficientNet
from napari_cbal.features.registry import extractor_for
from napari_cbal.project.features import progress
from tests.features.stand_in import PIXELS, weights_and_features
from tests.slides.files import write_tiff

GRID = cbal.Grid(region_um=480)  # Few regions, so that the network has little to do.


@pytest.fixture
def weights(tmp_path, monkeypatch):
    content = save(weights_and_features()[0])
    (tmp_path / source.FILE).write_bytes(content)
    monkeypatch.setattr(source, "SHA256", hashlib.sha256(content).hexdigest())
    monkeypatch.setenv("CBAL_WEIGHTS", str(tmp_path))
    source.default_network.cache_clear()
    yield tmp_path / source.FILE
    source.default_network.cache_clear()


@pytest.fixture
def new(cohort, tmp_path, monkeypatch):
    monkeypatch.delenv("CBAL_FEATURES")
    with cbal.Project.create(tmp_path / "new.cbal", grid=GRID) as project:
        project.add_slides(sorted(cohort.parent.rglob("*.tif*"))[:3])
        yield project


@pytest.fixture
def requests(tmp_path, monkeypatch):
    """What a hub that refuses everything was asked."""
    asked = []

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            asked.append((self.path, self.headers["Authorization"]))
            self.send_error(403)

    with HTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        template = f"http://127.0.0.1:{server.server_port}/{{repo_id}}/{{revision}}/{{filename}}"
        monkeypatch.setattr("huggingface_hub.constants.HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setenv("HF_TOKEN", "private")
        monkeypatch.delenv("CBAL_WEIGHTS", raising=False)
        source.default_network.cache_clear()
        yield asked
        server.shutdown()


def label(project):
    for name in project.slides:
        cells = np.argwhere(np.isfinite(project.feature_map(name, project.feature_names[0])))
        for cell, kind in zip(cells.tolist(), project.classes, strict=False):
            project.annotate(cbal.Region(name, *cell), kind)


def test_the_network_agrees_with_one_in_numpy_whatever_the_batch():
    weights, expected = weights_and_features()
    network = HalfEfficientNet(weights)
    found = network(PIXELS)
    np.testing.assert_allclose(found, expected, atol=1e-4)
    assert found.tobytes() == np.vstack([network(image[None]) for image in PIXELS]).tobytes()


def test_texture_is_another_name_for_the_released_default():
    assert extractor_for("texture") is extractor_for("default")


def test_the_closer_look_fills_in_behind_the_first_and_survives_a_cancel(new, weights, monkeypatch):
    monkeypatch.setattr(progress, "SECONDS_BETWEEN_BATCHES", 0)

    def cancel_in_the_closer_look(done, total):
        if done / total > 0.1:
            raise Cancelled

    with pytest.raises(Cancelled):
        new.extract_features(progress=cancel_in_the_closer_look)
    assert (new.feature_set, new.extracted, new.closer_look_due) == ("quick", {*new.slides}, True)
    label(new)
    first = new.feature_map(name := next(iter(new.slides)), "eosin: mean")
    early = cbal.load_model(new.save_model(weights.parent / "early.cbalmodel"))
    early_scores = new.predict()
    new.close()

    with cbal.Project.open(new.path) as project:
        project.extract_features()
        assert (project.feature_set, len(project.feature_names)) == ("detailed", 734)
        assert (project.closer_look_due, project.feature_note) == (False, "")
        np.testing.assert_array_equal(project.feature_map(name, "eosin: mean"), first)
        assert project.extract_features().regions == 0
        late = cbal.load_model(project.save_model(weights.parent / "late.cbalmodel"))
        path = project.slides[name].path
        assert (
            len(early.predict(path))
            == len(late.predict(path))
            == (early_scores.slide == name).sum()
        )
        assert not early.predict(path).equals(late.predict(path))


def test_the_learners_slides_come_first(new, weights, monkeypatch):
    monkeypatch.setattr(progress, "SECONDS_BETWEEN_BATCHES", 0)
    held_out, *others = new.slides
    new.set_patients({name: name for name in new.slides})
    new.hold_out(patients=[held_out])
    new.extract_features(closer_look=False)
    seen = []
    new.events.features.connect(lambda: seen.append((new.feature_set, new.extracted)))
    new.extract_features(scheduler="synchronous")
    assert ("detailed", {*others}) in seen
    assert all(ready >= {*others} for _, ready in seen)
    assert new.extracted == {*new.slides}


def test_a_cluster_takes_the_closer_look_too(new, weights):
    distributed, name = pytest.importorskip("distributed"), next(iter(new.slides))
    where = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(n_workers=1, processes=False, **where) as cluster:
        new.extract_features(scheduler=cluster.scheduler_address)
    found = new.feature_map(name, new.feature_names[-1])
    cells = np.nonzero(np.isfinite(found))
    expected = extractor_for("detailed").describe(new.open_slide(name), GRID, *cells)
    np.testing.assert_array_equal(found[cells], expected[:, -1])


def test_offline_the_study_goes_on_and_the_project_records_it(new, requests, caplog):
    new.extract_features()
    assert requests == [(f"/{source.REPOSITORY}/{source.REVISION}/{source.FILE}", None)]
    assert [r.getMessage() for r in caplog.records if "napari_cbal" in r.name] == [new.feature_note]
    label(new)
    new.close()
    with cbal.Project.open(new.path) as project:
        assert "could not be downloaded" in project.feature_note
        project.extract_features()
        assert len(requests) == 1
        with pytest.raises(SettingsError, match="set CBAL_WEIGHTS"):
            project.extract_features("detailed")
        assert (project.feature_set, project.extracted) == ("quick", {*project.slides})


def test_other_weights_in_the_named_folder_are_refused(new, weights):
    weights.write_bytes(weights.read_bytes()[:-1])
    with pytest.raises(SettingsError, match="damaged, or holds another network"):
        new.extract_features("detailed")
    weights.unlink()
    with pytest.raises(SettingsError, match="cannot be read"):
        new.extract_features("detailed")


def test_another_scanners_colours_hardly_move_the_features(cohort, weights, tmp_path):
    slide = cbal.open_slide(next(cohort.parent.rglob("*.tif*")))
    pixels = np.asarray(slide.levels[0])
    cooler = (255 * (pixels / 255) ** 1.2 * (0.94, 1, 1)).round().astype(np.uint8)
    slides = slide, cbal.open_slide(write_tiff(tmp_path / "cooler.tif", cooler, slide.um_per_px))
    cells = np.indices(GRID.shape(slide.shape_px, slide.um_per_px)).reshape(2, -1)

    def drift(name):
        extractor = pickle.loads(pickle.dumps(extractor_for(name)))
        before, after = (extractor.describe(each, GRID, *cells) for each in slides)
        return np.median(abs(after - before).mean(0) / (before.std(0) + 1e-6))

    assert drift("detailed") < drift("texture") / 2
