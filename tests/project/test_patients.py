import shutil

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st

import napari_cbal as cbal
from napari_cbal.core.patients import patient_id, people_of
from napari_cbal.project.audit.leaks import unseen_slides


@pytest.fixture
def files(cohort):
    return sorted(cohort.parent.rglob("*.tif*"))


@pytest.fixture
def empty(tmp_path):
    with cbal.Project.create(tmp_path / "empty.cbal") as project:
        yield project


def held_out(project):
    return [entry.held_out for entry in project.slides.values()]


@pytest.mark.parametrize("second", ["P 01 ", "P\u00a001", "P  01\u200b", "\ufeffP 01"])
def test_invisible_differences_make_no_second_patient(empty, files, second):
    empty.add_slides(files[0], patient="P 01")
    empty.hold_out(patients="P 01")
    empty.add_slides(files[1], patient=second)
    assert held_out(empty) == [True, True]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("007", "7"),
        ("P-01", "p1"),
        ("P-01", "P\u201101"),
        ("P01", "\uff30\uff10\uff11"),
        ("P01", "P\u0661"),
        ("17", "17.0"),
        ("S12-345", "S12345"),
        ("S12-045", "S12/45"),
        ("Müller", "MULLER"),
    ],
)
def test_the_user_is_asked_about_ids_that_differ_in_spelling(empty, files, first, second):
    empty.add_slides(files[0], patient=first)
    empty.hold_out(patients=first)
    with pytest.raises(cbal.SimilarPatients) as asked:
        empty.add_slides(files[1], patient=second)
    assert asked.value.pairs == ((first, second),)
    [name] = empty.add_slides(files[1], patient=second, same_patients=True)
    assert (empty.slides[name].patient, held_out(empty)) == (first, [True, True])


def test_ids_that_were_said_to_differ_are_not_asked_about_again(empty, files):
    empty.add_slides(files[0], patient="1-11")
    empty.add_slides(files[1], patient="11-1", same_patients=False)
    empty.close()
    with cbal.Project.open(empty.path) as project:
        project.add_slides(files[2], patient="11-1")
        project.hold_out(patients="1-11")
        assert held_out(project) == [True, False, False]
        assert project.problems() == {}


@given(st.lists(st.integers(0, 2000), unique=True), st.sampled_from(["{}", "P{:04}", "H-{}.5"]))
def test_different_numbers_are_different_people(numbers, pattern):
    ids = [pattern.format(number) for number in numbers]
    assert people_of(ids) == ids


def test_being_held_out_outlasts_a_patients_slides(empty, files):
    [name] = empty.add_slides(files[0], patient="A")
    empty.hold_out(patients="A")
    empty.remove_slides(name)
    empty.close()
    with cbal.Project.open(empty.path) as project:
        project.add_slides(files[1], patient="A")
        assert held_out(project) == [True]
        project.remove_slides(project.slides)
        project.release("A")
        project.add_slides(files[1], patient="A")
        assert held_out(project) == [False]


def test_correcting_a_held_out_id_holds_out_all_of_the_patient(empty, files):
    [mistyped] = empty.add_slides(files[0], patient="Smyth")
    empty.add_slides(files[1], patient="Smith")
    empty.hold_out(patients="Smyth")
    empty.set_patients({mistyped: "Smith"})
    assert held_out(empty) == [True, True]


@pytest.mark.parametrize("rename_trained", [True, False])
def test_a_held_out_and_a_trained_id_can_be_joined(project, answer, rename_trained):
    kept = next(iter(project.slides.values()))
    project.hold_out(patients=kept.patient)
    trained = project.slides[answer(project.learner(), 1)[0].slide]
    change = {trained.name: kept.patient} if rename_trained else {kept.name: trained.patient}
    with pytest.warns(cbal.CbalWarning, match="no longer held out"):
        project.set_patients(change)
    assert not project.slides[kept.name].held_out
    assert not project.slides[trained.name].held_out


def test_a_pool_survives_other_pixel_sizes_and_grids(project, truth, answer):
    first, second, *_ = project.slides
    project.learner(pool=[region for region in truth if region.slide == first])
    project.set_pixel_size(second, project.slides[second].um_per_px * 1.01)
    project.set_grid(cbal.Grid(240, 8))
    project.close()
    with cbal.Project.open(project.path) as reopened:
        reopened.extract_features("default")
        learner = reopened.learner()
        assert {each.slide for each in [learner.next_region(), *learner.upcoming(30)]} == {first}


def picture(path, seed, um_per_px=None, **options):
    cells = np.random.default_rng(seed).random((100, 100)) < 0.3
    pixels = np.where(np.kron(cells, np.ones((6, 6)))[..., None], [110, 60, 150], [230, 160, 200])
    if um_per_px:
        options |= {"resolution": (1e4 / um_per_px,) * 2, "resolutionunit": "CENTIMETER"}
    path.parent.mkdir(exist_ok=True)
    tifffile.imwrite(path, pixels.astype("u1"), tile=(128, 128), metadata=None, **options)
    return path


def test_a_typed_pixel_size_only_fills_gaps_unless_it_names_the_slide(empty, tmp_path):
    picture(tmp_path / "scans" / "stated.tif", 0, 2)
    picture(tmp_path / "scans" / "unstated.tif", 1)
    empty.add_slides(tmp_path / "scans", um_per_px=0.5)
    empty.add_slides(picture(tmp_path / "named.tif", 2, 2), um_per_px=3)
    sizes = {name: entry.um_per_px for name, entry in empty.slides.items()}
    assert sizes == {"stated": 2, "unstated": 0.5, "named": 3}


def test_a_cohort_table_in_a_folder_gives_the_patients(empty, tmp_path):
    for seed, name in enumerate("ab"):
        picture(tmp_path / "scans" / f"{name}.tif", seed, 2)
    (tmp_path / "scans" / "cohort.csv").write_text("path,patient\na.tif,Ann\n")
    (tmp_path / "scans" / "c.isyntax").write_bytes(b"<DataObject")
    with pytest.warns(cbal.CbalWarning, match="c.isyntax"):
        empty.add_slides(tmp_path / "scans")
    assert {name: entry.patient for name, entry in empty.slides.items()} == {"a": "Ann", "b": None}


def test_one_scan_saved_another_way_is_refused(empty, tmp_path):
    empty.add_slides([picture(tmp_path / "a.tif", 0, 2), picture(tmp_path / "b.tif", 1, 2)])
    with pytest.raises(cbal.CbalError, match="same image as slide 'a'"):
        empty.add_slides(picture(tmp_path / "c.tiff", 0, 2, compression="jpeg"))


def test_the_real_scan_is_known_as_dicom(empty, real_data):
    folder = real_data / "slide-formats"
    with pytest.raises(cbal.CbalError, match="same image"):
        empty.add_slides([folder / "CMU-1-Small-Region.svs", folder / "CMU-1-Small-Region-dicom"])


def test_each_scene_is_a_slide_and_is_found_again(empty, tmp_path):
    (tmp_path / "scans").mkdir()
    with tifffile.TiffWriter(tmp_path / "scans" / "two.ome.tif", ome=True) as file:
        for seed, side in enumerate((300, 240)):
            pixels = tifffile.imread(picture(tmp_path / "part.tif", seed))[:side, :side]
            size = {"PhysicalSizeX": 4, "PhysicalSizeY": 4}
            file.write(pixels, photometric="rgb", metadata={"Name": f"s{seed}", **size})
    assert empty.add_slides(tmp_path / "scans") == ["two-s0", "two-s1"]
    assert len(empty.relink(shutil.move(tmp_path / "scans", tmp_path / "moved"))) == 2
    empty.extract_features("default")
    assert empty.regions().groupby("slide").size().tolist() == [100, 64]


def test_a_table_whose_spellings_were_joined_can_be_added_again(empty, files, tmp_path):
    (tmp_path / "cohort.csv").write_text(f"path,patient\n{files[0]},007\n{files[1]},7\n")
    empty.add_slides(tmp_path / "cohort.csv", same_patients=True)
    assert empty.add_slides(tmp_path / "cohort.csv") == []
    with pytest.raises(cbal.CbalError, match="has been added with patient '007'"):
        empty.add_slides(files[1], patient="8")


def test_a_third_spelling_does_not_join_two_people(empty, files):
    empty.add_slides(files[0], patient="1-11")
    empty.add_slides(files[1], patient="11-1", same_patients=False)
    with pytest.raises(cbal.CbalError, match="'111' could be either"):
        empty.add_slides(files[2], patient="111", same_patients=True)
    assert [entry.patient for entry in empty.slides.values()] == ["1-11", "11-1"]


@pytest.mark.parametrize("tissue_px", [512, 60], ids=["section", "biopsy"])
def test_a_copy_is_found_among_many_slides_of_one_size(empty, tmp_path, tissue_px):
    def scan(name, seed, **options):
        pixels = np.full((512, 512, 3), 244, "u1")
        tissue = tifffile.imread(picture(tmp_path / "part.tif", seed))[:tissue_px, :tissue_px]
        pixels[:tissue_px, :tissue_px] = tissue
        tifffile.imwrite(tmp_path / name, pixels, tile=(128, 128), **options)
        return tmp_path / name

    empty.add_slides([scan(f"s{seed}.tif", seed) for seed in range(30)], um_per_px=2)
    with pytest.raises(cbal.CbalError, match="same image as slide 's28'"):
        empty.add_slides(scan("copy.tif", 28, compression="jpeg"), um_per_px=2)


@pytest.mark.filterwarnings("ignore:.*is in the cohort table but not in")
@pytest.mark.parametrize(
    ("name", "table", "patient", "um_per_px"),
    [
        ("cohort.csv", "slide,patient\na,Ann\nb,Ann\nunscanned,Bob\n", "Ann", 2),
        ("cases.csv", "slide,patient\na,Ann\nb,Ann\nunscanned,Bob\n", "Ann", 2),
        ("cases.csv", "path,patient\na.tif,Ann\nb.tif,Ann\nb.tif,Ann\n", "Ann", 2),
        ("sizes.csv", "path,mpp\na.tif,3\nb.tif,3\n", None, 3),
    ],
)
def test_an_untidy_table_in_a_folder_still_counts(empty, tmp_path, name, table, patient, um_per_px):
    for seed, slide in enumerate("ab"):
        picture(tmp_path / "scans" / f"{slide}.tif", seed, 2)
    (tmp_path / "scans" / name).write_text(table)
    empty.add_slides(tmp_path / "scans")
    assert [(e.patient, e.um_per_px) for e in empty.slides.values()] == [(patient, um_per_px)] * 2


def test_two_tables_in_a_folder_may_add_to_each_other_but_not_disagree(empty, tmp_path):
    scans = picture(tmp_path / "scans" / "a.tif", 0, 2).parent
    (scans / "cohort.csv").write_text("path,patient\na.tif,Ann\n")
    (scans / "sizes.csv").write_text("path,patient,mpp\na.tif,Bob,3\n")
    with pytest.raises(cbal.CbalError, match="disagree"):
        empty.add_slides(scans)
    (scans / "sizes.csv").write_text("path,mpp\na.tif,3\n")
    empty.add_slides(scans)
    assert (empty.slides["a"].patient, empty.slides["a"].um_per_px) == ("Ann", 3)


def test_copies_with_other_metadata_are_added_as_one_patients(empty, tmp_path):
    for name in "abc":
        picture(tmp_path / "scans" / f"{name}.tif", 0, 2, description=f"Scan {name}")
    picture(tmp_path / "scans" / "d.tif", 1, 2)
    with pytest.warns(cbal.CbalWarning, match="'b' is a copy of 'a'. 1 more"):
        empty.add_slides(tmp_path / "scans")
    empty.set_patients({name: name.upper() for name in "abcd"})
    empty.remove_slides("a")
    empty.hold_out(patients=["C", "D"])
    with cbal.Project.open(empty.path, read_only=True) as project:
        assert project.problems() == {"c": "It is a copy of slide 'b'. Remove one of the two."}
        assert [entry.name for entry in unseen_slides(project._workspace.state)] == ["d"]


@pytest.mark.parametrize("marker", ["#REF!", "#DIV/0!", "[Not Evaluated]", "'--", "Unknown"])
def test_a_marker_of_a_missing_value_is_nobodys_id(marker):
    assert patient_id(marker) is None


@pytest.fixture
def copies(empty, tmp_path):
    """Six copies of one scan under six ids. All are fully labelled, and P0 and P1 are held out."""
    scan = picture(tmp_path / "scan.tif", 0, 2).read_bytes()
    (tmp_path / "scans").mkdir()
    for number in range(6):
        (tmp_path / "scans" / f"{number}.tif").write_bytes(scan + bytes(number))
    with pytest.warns(cbal.CbalWarning, match="4 more slides are copies"):
        empty.add_slides(tmp_path / "scans")
    empty.set_patients({name: f"P{name}" for name in empty.slides})
    empty.hold_out(patients=["P0", "P1"])
    empty.extract_features()
    table = empty.regions()[["slide", "row", "col"]]
    table.assign(label=np.where(table.row < 3, *empty.classes)).to_csv(tmp_path / "labels.csv")
    empty.import_annotations(tmp_path / "labels.csv")
    return empty


def test_held_out_copies_of_a_training_slide_give_no_error_on_new_patients(copies):
    found = copies.estimate()
    assert [measure.value for measure in found.measures.values()] == [None] * 7
    assert "also on the training side, through a copy" in found.auc.reason
    assert "held-out patients" not in found.sections[0].about
    with pytest.raises(cbal.CbalError, match="at least two patients"):
        copies.simulate(trials=1)


def test_an_audit_of_copies_measures_the_maps_but_no_new_patients(copies):
    with pytest.warns(cbal.CbalWarning, match="samples all slides"):
        audit = copies.audit(size=40)
    while region := audit.next_region():
        audit.annotate(region, copies.classes[region.row >= 3])
    found = copies.estimate()
    assert found.auc.value is None
    assert "copies of one scan" in found.auc.reason
    assert found.maps.prevalence.value == pytest.approx(0.3, abs=0.1)
