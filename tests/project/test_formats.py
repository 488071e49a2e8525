"""A project of each released format opens, whole. Never remake or edit those in tests/data."""

import shutil
from pathlib import Path

import numpy as np

import napari_cbal as cbal

DATA = Path(__file__).parents[1] / "data"


def test_format_1(tmp_path):
    folder = shutil.copytree(DATA / "project-format-1", tmp_path / "old")
    with cbal.Project.open(folder / "synthetic.cbal") as project:
        assert project.classes == ("cancer", "bénin")
        assert project.grid == cbal.Grid(region_um=80, um_per_px=4)
        assert [(e.patient, e.held_out) for e in project.slides.values()] == [
            ("007", False),
            ("008", True),
        ]
        assert project.problems() == {}
        learner = project.learner()
        assert learner.settings.strategy == cbal.Strategy("cbal", quota={"cancer": 2}, margin=0.3)
        assert (learner.settings.seed, learner.settings.budget) == (3, 50)

        log = project.label_log()
        assert log.groupby(["chosen_by", "action"]).size().to_dict() == {
            ("audit", "label"): 5,
            ("cbal", "label"): 6,
            ("cbal", "skip"): 1,
            ("user", "exclude"): 1,
            ("user", "label"): 2,
        }
        np.testing.assert_array_equal(project.label_map("a")[0, :3], [1, 2, -1])
        assert project.redo() == [cbal.Region("a", 0, 3)]

        project.extract_features()
        assert project.audit().answered == 5
        assert project.audit().next_region() == cbal.Region("b", 7, 5)
        assert learner.next_region().slide == "a"
        assert len(project.predict()) == len(project.regions())
