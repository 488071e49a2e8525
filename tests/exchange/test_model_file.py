import io
import json
import pickle
import zipfile
from contextlib import suppress
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.svm import SVC

import napari_cbal as cbal
from napari_cbal.exchange.models.model_file import ModelFile, model_from_bytes, model_to_bytes
from napari_cbal.exchange.models.saved_features import SavedFeatures
from napari_cbal.features.networks.pretrained import NetworkRecipe
from napari_cbal.features.sets.default import DEFAULT
from napari_cbal.features.sets.joined import joined
from napari_cbal.features.sets.paper import PAPER14
from napari_cbal.learning.models.committee import Committee
from napari_cbal.learning.models.estimator import EstimatorModel
from napari_cbal.learning.models.steered import fit_steered
from napari_cbal.learning.pool import Batch

KINDS = ["steered", "committee"]
CLASSES = ("cancer", "never seen", "bénin", "stroma")
FEATURES = SavedFeatures.of(DEFAULT, DEFAULT.columns[5:0:-1])
OWN = np.random.default_rng(0).normal(size=(600, 5)).astype(np.float32)
OWN[:, 4] = 1
BATCH = Batch(np.arange(600), OWN, OWN / 2)
LABELS = np.array([0, 2, 3])[np.digitize(OWN[:90, 0] + OWN[:90, 1], [-0.5, 0.5])]


def saved(model):
    return ModelFile(model, CLASSES, cbal.Grid(100, 2), FEATURES)


@cache
def fitted(kind):
    if kind == "steered":
        return saved(fit_steered(BATCH[:90], LABELS, BATCH, 4, seed=0))
    return saved(EstimatorModel(Committee(7, 0).fit(OWN[:90], LABELS), 4))


def edited(kind, member, change):
    """The file with one member changed, and checksums that agree."""
    packed = io.BytesIO()
    source = zipfile.ZipFile(io.BytesIO(model_to_bytes(fitted(kind))))
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in source.namelist():
            content = io.BytesIO(source.read(name))
            if name == f"{member}.json":
                content.write(json.dumps(json.loads(content.getvalue()) | change).encode())
                content.truncate()
            elif name == f"{member}.npy":
                array, content = np.load(content), io.BytesIO()
                np.save(content, change(array))
            archive.writestr(name, content.getvalue())
    return packed.getvalue()


@pytest.mark.parametrize("kind", KINDS)
def test_a_model_comes_back_with_identical_scores(kind):
    before = fitted(kind)
    after = model_from_bytes(model_to_bytes(before))
    np.testing.assert_array_equal(after.model.predict(BATCH), before.model.predict(BATCH))
    assert after.model.predict(BATCH[:0]).shape == (0, 4)
    assert (after.classes, after.grid, after.features) == (CLASSES, before.grid, FEATURES)
    assert after.features.extractor(after.grid) is DEFAULT
    assert model_to_bytes(after) == model_to_bytes(before)


@pytest.mark.parametrize(("stored", "detector"), [(2, 2), (None, 3), (3, 3)])
def test_a_model_keeps_its_tissue_detector(stored, detector):
    data = edited("steered", "model", {"mask_version": stored})
    assert model_from_bytes(data).mask_version == detector


def test_a_users_classifier_is_refused_by_name():
    with pytest.raises(cbal.CbalError, match="SVC cannot be stored"):
        model_to_bytes(saved(EstimatorModel(SVC().fit(OWN[:90], LABELS), 4)))


def test_a_newer_format_is_refused_by_name():
    with pytest.raises(cbal.CbalError, match=r"a\.model has model format 99.*Update"):
        model_from_bytes(edited("steered", "model", {"version": 99, "kind": "new"}), "a.model")


def test_changed_features_are_refused_by_name():
    with pytest.raises(cbal.CbalError, match="version 0 of the features 'default'"):
        FEATURES.model_copy(update={"version": 0}).extractor(cbal.Grid())
    with pytest.raises(cbal.CbalError, match="needs the feature 'gone'"):
        FEATURES.model_copy(update={"columns": ("gone",)}).extractor(cbal.Grid())


def test_a_joined_set_with_a_changed_part_is_refused():
    features = SavedFeatures.of(joined([replace(DEFAULT, version=0), PAPER14]))
    with pytest.raises(cbal.CbalError, match="learnt from"):
        features.extractor(cbal.Grid())


def test_the_path_of_a_network_is_neither_stored_nor_followed():
    recipe = NetworkRecipe(
        source="/home/ada/vit", revision=None, digest="0" * 16, width=3, side_px=32
    )
    extractor = joined([DEFAULT, recipe.extractor()])
    features = SavedFeatures.of(extractor)
    assert "/home/ada" not in features.model_dump_json()
    for each in (features, features.model_copy(update={"recipe": extractor.recipe})):
        with pytest.raises(cbal.CbalError, match="need the network folder vit"):
            each.extractor(cbal.Grid())


@pytest.mark.parametrize(
    ("kind", "member", "change"),
    [
        ("committee", "children", lambda a: np.where(a > 0, 0, a)),  # A circle.
        ("committee", "children", lambda a: np.where(a > 0, a + 1000, a)),
        ("committee", "feature", lambda a: a + 5),
        ("committee", "vote", lambda a: a - 1),
        ("committee", "roots", lambda a: a[:0]),
        ("steered", "weights", lambda a: a.T),
        ("steered", "weights", lambda a: a.astype(object)),  # Stored as a pickle.
        ("steered", "spread", np.zeros_like),
        ("steered", "bias", lambda a: a * np.nan),
        ("steered", "model", {"classes": ["a", "a", "b", "c"]}),
        ("steered", "model", {"grid": {"region_um": 120}}),
        ("steered", "model", {"format": "another"}),
    ],
)
def test_parts_that_do_not_fit_are_refused(kind, member, change):
    model_from_bytes(edited(kind, "nothing", None))
    with pytest.raises(cbal.CbalError, match="damaged"):
        model_from_bytes(edited(kind, member, change))


@pytest.mark.parametrize("data", [b"", pickle.dumps({"a": 1}), b"PK\5\6" + bytes(18)])
def test_foreign_files_are_refused(data):
    with pytest.raises(cbal.CbalError, match="not a napari-cbal model"):
        model_from_bytes(data)


def test_a_file_that_unpacks_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr("napari_cbal.exchange.limits.MAX_BYTES", 2**20)
    with pytest.raises(cbal.CbalError, match="over the limits"):
        model_from_bytes(edited("steered", "mean", lambda _: np.zeros(2**18)))


@pytest.mark.parametrize("kind", KINDS)
@given(st.lists(st.tuples(st.floats(0, 1, exclude_max=True), st.integers(0, 255)), min_size=1))
def test_damage_gives_an_error_or_the_same_scores(kind, damage):
    data = bytearray(model_to_bytes(fitted(kind)))
    for place, value in damage:
        data[int(place * len(data))] = value
    with suppress(cbal.CbalError):
        scores = model_from_bytes(bytes(data)).model.predict(BATCH)
        np.testing.assert_array_equal(scores, fitted(kind).model.predict(BATCH))
