import shutil

import dask
import numpy as np
import pytest
import tifffile
from PIL import Image
from qtpy.QtCore import QPoint, Qt
from qtpy.QtWidgets import QComboBox, QFileDialog, QLineEdit, QMessageBox

import napari_cbal as cbal
from napari_cbal.gui.tabs.project.classes import ClassesPage
from napari_cbal.gui.widgets.tables import ResultTable, SlideTable
from napari_cbal.project.features import areas
from tests.project.test_cores import PATIENTS, array, cores_file  # noqa: F401
from tests.project.test_embeddings import write_all

SLIDE, PATIENT, PIXEL, HELD_OUT, STATE = range(5)


def cell(table, row, column, role=Qt.ItemDataRole.DisplayRole):
    return table.rows.index(row, column).data(role)


def edit(window, table, row, column, words):
    window.click_cell(table, row, column)
    window.press("F2")
    window.type_into(table.findChild(QLineEdit), words)
    window.press("Return")


def test_the_worklist_shows_areas_and_sorts_by_them(window, trained):
    window.open_tab("Outline")
    table, worklist = window.find(SlideTable), trained.worklist()
    assert table.rows.names == list(worklist.slide)
    table.sortByColumn(2, Qt.SortOrder.DescendingOrder)
    window.settle()
    most = worklist.sort_values("mm2_cancer").iloc[-1]
    expected = [most.slide, most.status, f"{most.mm2_cancer:.2f}", f"{most.doubt_mm2:.2f}"]
    assert [cell(table, 0, column) for column in range(4)] == expected
    assert not cell(table, 0, SLIDE, Qt.ItemDataRole.DecorationRole).isNull()
    window.click_cell(table, 1, SLIDE)
    assert window.viewer.layers[0].name == cell(table, 1, SLIDE)

    window.open_tab("Project")
    window.push("Settings")
    window.push("Keep only the best")
    window.push("Select")
    assert 0 < len(trained.features_used) < len(trained.feature_names)
    assert f"uses {len(trained.features_used)} of" in window.words()
    window.field("Feature set", QComboBox).setCurrentText("nonsense")
    window.push("Use this set")
    assert "nonsense" in window.widget.activity.message.text()


def test_patients_pixel_sizes_and_classes_can_be_edited(window, project):
    window.open_tab("Project")
    table = window.find(SlideTable)
    name = cell(table, 0, SLIDE)
    edit(window, table, 0, PATIENT, "Ms W")
    edit(window, table, 1, PATIENT, "ms-w")
    box = window.find(QMessageBox)
    assert "ms-w" in box.text()
    assert project.slides[cell(table, 1, SLIDE)].patient != "Ms W"
    next(each for each in box.buttons() if each.text() == "One patient").click()
    window.activate()
    window.settle()
    assert project.slides[cell(table, 1, SLIDE)].patient == "Ms W"
    tick = table.visualRect(table.rows.index(0, HELD_OUT))
    window.click(table.viewport(), QPoint(tick.left() + 10, tick.center().y()))
    assert (project.slides[name].patient, project.slides[name].held_out) == ("Ms W", True)
    edit(window, table, 0, PIXEL, "big")
    assert "'big' is no pixel size" in window.words()
    edit(window, table, 0, PIXEL, "1.25")
    assert "is no pixel size" not in window.words(), "an error goes when its cause is mended"
    assert window.viewer.layers[name].scale[0] == 1.25
    assert window.viewer.layers["labels"].data.shape == project.label_map(name).shape
    assert "Next: extract features" in window.words()

    window.open_tab("Project", "Settings")
    panel = window.widget.findChild(ClassesPage)
    for old, new in [("benign", "stroma"), ("", "fat")]:
        boxes = [box for box in panel.findChildren(QLineEdit) if box.isVisible()]
        window.type_into(next(box for box in boxes if box.text() == old), new)
        window.press("Return")
    window.open_tab("Teach", "Questions")
    window.press("3")  # This one goes from the chosen slide to the question.
    window.press("3")
    assert project.label_counts() == {"cancer": 0, "stroma": 0, "fat": 1}


@pytest.fixture
def moved(cohort, tmp_path):
    """A project whose two slides have gone to the folder `elsewhere`."""
    (here := tmp_path / "here").mkdir()
    for path in sorted((cohort.parent / "slides").iterdir())[:2]:
        shutil.copy(path, here)
    with cbal.Project.create(tmp_path / "moved.cbal") as project:
        project.add_slides(here)
        project.extract_features()
        here.rename(tmp_path / "elsewhere")
        yield project


def test_slides_from_a_folder_are_held_out_once_they_have_patients(window, moved):
    cbal.show(moved, window.viewer)
    window.open_tab("Project", "Settings")
    window.push("Hold out")
    assert "Double-click each empty Patient cell" in window.words()
    moved.set_patients({"synthetic-01": "Ms W"})
    window.push("Each slide is another patient")
    window.push("Hold out")
    assert [entry.patient for entry in moved.slides.values()] == ["Ms W", "synthetic-02"]
    assert sum(entry.held_out for entry in moved.slides.values()) == 1


def test_moved_slides_show_on_their_rows_and_can_be_found(window, moved, tmp_path, monkeypatch):
    cbal.show(moved, window.viewer)
    window.press("1")
    assert moved.label_log().empty
    window.open_tab("Project")
    table = window.find(SlideTable)
    assert "missing" in cell(table, 1, STATE, Qt.ItemDataRole.ToolTipRole)
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(tmp_path / "elsewhere"))
    window.push("Find moved slides")
    assert cell(table, 1, STATE) == "ready"
    window.open_tab("Teach", "Questions")
    window.press("1")
    assert len(moved.label_log()) == 1


def test_each_row_shows_how_far_its_slide_is(window, cohort, tmp_path, monkeypatch):
    monkeypatch.setattr(areas, "AREA_PX", 1)
    with cbal.Project.create(tmp_path / "new.cbal", grid=cbal.Grid(region_um=60)) as project:
        project.add_slides(cohort)
        cbal.show(project, window.viewer)
        table, seen = window.find(SlideTable), []
        with dask.config.set(num_workers=1):
            project.extract_features(progress=lambda *_: seen.append(cell(table, 0, STATE)))
    first, *shares, last = dict.fromkeys(seen)
    assert (first, last) == ("new", "ready")
    assert len(shares) > 1
    assert shares == [f"{done / (len(shares) + 1):.0%}" for done in range(1, len(shares) + 1)]


def test_artefacts_show_in_a_layer_and_can_be_put_back(window, cohort, tmp_path):
    slide = cbal.open_slide(min((cohort.parent / "slides").iterdir()))
    pixels = np.array(slide.levels[0])
    middle, width = len(pixels) // 2, round(300 / slide.um_per_px)
    pixels[middle : middle + width] = pixels[middle : middle + width] * (0.1, 0.55, 0.3)
    tifffile.imwrite(tmp_path / "inked.tif", pixels, tile=(256, 256))
    with cbal.Project.create(tmp_path / "inked.cbal") as project:
        project.add_slides(tmp_path / "inked.tif", um_per_px=slide.um_per_px)
        project.extract_features()
        cbal.show(project, window.viewer)
        window.open_tab("Project", "Tissue and artefacts")
        layer, table = window.viewer.layers["artefacts"], window.find(ResultTable)
        assert np.array_equal(layer.data == 1, project.artefact_map("inked") > 0)
        assert float(table.item(0, 2).text()) == round(project.quality().ink_mm2[0], 2) > 0
        window.click_cell(table, 0, 0)
        window.push("Put back")
        assert not (layer.data == 1).any()
        assert float(table.item(0, 2).text()) == 0


def test_a_scan_that_is_left_out_of_a_folder_is_named(window, tools, cohort, tmp_path):
    (folder := tmp_path / "scans").mkdir()
    shutil.copy(min((cohort.parent / "slides").iterdir()), folder)
    (folder / "other.kfb").write_bytes(bytes(1000))
    with cbal.Project.create(tmp_path / "new.cbal") as project:
        cbal.show(project, window.viewer)
        with pytest.warns(UserWarning, match="other.kfb"):
            tools.push("Add folder", folder)
        assert len(project.slides) == 1
    assert "other.kfb" in tools.failure


def test_a_study_starts_from_a_model_and_takes_in_a_colleagues_copy(
    window, tools, project, new_project, answer, tmp_path
):
    other = new_project()
    answer(other.learner(), 20)
    model = other.save_model(tmp_path / "earlier.cbalmodel")
    other.close()
    window.open_tab("Project", "Settings")
    tools.push("From a model", model)
    assert np.isfinite(window.viewer.layers["confidence: cancer"].data).any()
    window.open_tab("Audit", "Second reader")
    tools.push("Merge a colleague", other.path)
    assert sum(project.label_counts().values()) == 20


def test_a_mask_of_ones_own_replaces_the_tissue_until_it_is_reset(window, tools, project, tmp_path):
    name = next(iter(project.slides))
    found = project.tissue_map(name)
    mask = np.zeros_like(found)
    mask[2:6, 3:8] = True
    Image.fromarray(mask).save(tmp_path / "mask.png")
    window.open_tab("Project", "Tissue and artefacts")
    table = window.find(ResultTable)
    window.click_cell(table, 0, 0)
    tools.push("Own mask", tmp_path / "mask.png")
    assert np.array_equal(project.tissue_map(name), mask)
    assert float(table.item(0, 1).text()) == round(20 * 0.12**2, 2)
    window.push("Reset")
    assert np.array_equal(project.tissue_map(name), found)


def test_a_microarray_is_split_into_its_cores(window, tools, array, cores_file):  # noqa: F811
    cbal.show(array, window.viewer)
    window.click_cell(table := window.find(SlideTable), 0, SLIDE)
    window.open_tab("Project", "Tissue and artefacts")
    tools.push("Cores", cores_file())
    rows = {cell(table, row, SLIDE): cell(table, row, PATIENT) for row in range(4)}
    assert rows == {f"tma-{core}": patient for core, patient in PATIENTS.items()}
    assert window.viewer.layers[0].name in rows


def test_imported_vectors_lead_to_questions(window, tools, cohort, tmp_path):
    with cbal.Project.create(tmp_path / "vectors.cbal") as project:
        project.add_slides(min((cohort.parent / "slides").iterdir()))
        folder = write_all(tmp_path / "h5", project, stated=False, step_um=180)
        cbal.show(project, window.viewer)
        window.open_tab("Project", "Settings")
        window.type_into(window.field("Patch size (µm)", QLineEdit), "120")
        tools.push("Import vectors", folder)
        assert "5 of 5 features" in window.words()
        window.open_tab("Teach")
        window.press("2")
        assert project.label_counts()["benign"] == 1
