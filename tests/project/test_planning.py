import pytest

import napari_cbal as cbal


def test_forecast_previews_without_storing_or_fitting(project, answer):
    learner = project.learner(cbal.Strategy("cbal"))
    answer(learner, 60)
    before, model = learner.forecast(rounds=3), learner.model
    larger = learner.forecast(rounds=3, strategy=cbal.Strategy("cbal", quota={"cancer": 4}))
    assert larger.total.value > 2 * before.total.value
    assert learner.forecast(rounds=3) == before
    assert learner.settings.strategy.quota is None
    assert learner.model is model
    assert before.pace_is_assumed
    assert "assumed" in repr(before)


def test_forecast_counts_only_what_can_be_asked(project, answer, truth):
    project.hold_out(fraction=0.3)
    open_slides = {name for name, entry in project.slides.items() if not entry.held_out}
    learner = project.learner()
    answer(learner, 5)
    regions = project.regions(open_slides)
    assert learner.forecast(rounds=5000).total.value == regions.label.isna().sum()


@pytest.mark.parametrize(
    "wrong",
    [
        {"rounds": 0},
        {"certainty": 1},
        {"strategy": "cbal"},
        {"strategy": cbal.Strategy(quota={"x": 1})},
    ],
)
def test_impossible_forecasts(project, wrong):
    with pytest.raises(cbal.CbalError):
        project.learner().forecast(**wrong)


def test_an_empty_project_can_be_planned(tmp_path):
    with cbal.Project.create(tmp_path / "new.cbal") as project:
        learner = project.learner()
        assert learner.forecast().total.value >= 80
        assert learner.costs().empty
        assert not learner.advice().stop


@pytest.mark.parametrize("name", ["cbal", "ubrl"])
def test_costs_add_up_to_the_answers(project, answer, name):
    learner = project.learner(cbal.Strategy(name), rounds=4)
    asked = answer(learner, 1000)
    costs = learner.costs()
    assert costs["round"].tolist() == [1, 2, 3, 4]
    assert costs.actual.sum() == len(asked)


def test_advice_follows_undo_and_survives_reopening(project, answer, truth):
    learner = project.learner()
    last = answer(learner, 40)[-1]
    learner.advice()
    learner.undo()
    assert learner.advice().answers[-1] < 40
    learner.annotate(last, "benign" if truth[last] == "cancer" else "cancer")
    advice = learner.advice()
    assert advice.answers[-1] == 40
    project.close()
    with cbal.Project.open(project.path) as reopened:
        assert reopened.learner().advice() == advice
