import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from napari_cbal.cli.main import main


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def test_cost_without_a_project():
    given = ["cost", "--quota", "cancer=5,benign=5", "--rates", "cancer=0.04"]
    assert json.loads(run(*given, "--json").stdout)["per_round"]["at_most"] == 227
    assert "at most 227" in run(*given).stdout
    bought = json.loads(run(*given, "--budget", 227, "--json").stdout)["buys"]
    assert bought[2] == {"rare_share": 0.5, "regions_kept": 10, "n_cancer": 5, "n_benign": 5}


def test_cost_of_a_project_that_is_open_elsewhere(project, answer):
    learner = project.learner()
    answer(learner, 20)
    printed = json.loads(run("cost", project.path, "--rounds", 5, "--json").stdout)
    assert printed["total"]["value"] == learner.forecast(5).total.value
    assert "n_cancer" in run("cost", project.path, "--budget", 100).stdout


@pytest.mark.parametrize(
    "arguments",
    [
        [],
        ["--rates", "0.04"],
        ["--rates", "a=4"],
        ["--rates", "a=0"],
        ["--rates", "a=.1", "--rounds", 0],
        ["--rates", "a=.1", "--seconds", "nan", "--json"],
    ],
)
def test_a_mistake_is_one_line(arguments):
    result = run("cost", *arguments)
    assert result.exit_code != 0
    assert len(result.stderr.strip().splitlines()) == 1


def test_simulate(project, truth, tmp_path):
    for name in project.classes:
        project.annotate([region for region in truth if truth[region] == name], name)
    project.close()
    settings = ["--trials", 1, "--rounds", 2, "--strategies", "steered,cbal", "--quota", "cancer=2"]
    printed = json.loads(
        run(
            "simulate", project.path, *settings, "--axis", "kept", "--out", tmp_path, "--json"
        ).stdout
    )
    assert [(row["method"], row["kept"]) for row in printed["results"]] == [
        ("steered", 10),
        ("cbal", 10),
    ]
    assert all(Path(name).is_file() for name in printed["files"])
