import shutil

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import napari_cbal as cbal
from napari_cbal.learning.policies.band import in_band
from napari_cbal.project.training import stored_pool, trainer

STRATEGIES = ["steered", "cbal", "ubal", "cbrl", "ubrl"]


def listed(table):
    return [cbal.Region(*cell) for cell in table[["slide", "row", "col"]].itertuples(index=False)]


def seed_labels(project, truth, count=2):
    for name in project.classes:
        project.annotate([r for r in listed(project.regions()) if truth[r] == name][:count], name)


def test_from_no_labels_to_a_map_of_unseen_patients(project, truth, answer):
    held_out = project.hold_out(fraction=0.34)
    asked = answer(project.learner(), 50)
    assert not {project.slides[region.slide].patient for region in asked} & set(held_out)

    scores, regions = project.predict(), project.regions()
    assert listed(scores) == listed(regions)
    np.testing.assert_allclose(scores.p_cancer + scores.p_benign, 1, atol=1e-5)
    unseen = scores[regions.held_out]
    assert roc_auc_score([truth[r] == "cancer" for r in listed(unseen)], unseen.p_cancer) > 0.9


@pytest.mark.parametrize(
    ("cancer", "benign", "low", "high"), [(1, 1, 0.38, 0.6), (1, 4, 0.12, 0.3)]
)
def test_steering_meets_the_ratio(project, truth, answer, cancer, benign, low, high):
    seed_labels(project, truth)
    asked = answer(project.learner(cbal.Strategy(quota={"cancer": cancer, "benign": benign})), 60)
    assert low < np.mean([truth[region] == "cancer" for region in asked]) < high


@pytest.mark.parametrize("name", STRATEGIES)
def test_reopening_resumes_the_same_run(project, answer, truth, name, tmp_path):
    seed_labels(project, truth)
    project.learner(cbal.Strategy(name), seed=5)
    twin = shutil.copytree(project.path, tmp_path / "twin.cbal")
    whole = answer(project.learner(), 12)
    pieces = []
    for count in (5, 1, 6):
        with cbal.Project.open(twin) as reopened:
            pieces += answer(reopened.learner(), count)
    assert pieces == whole


@pytest.mark.parametrize("name", STRATEGIES)
def test_a_pool_that_lacks_a_class_is_asked_once_and_ends(project, truth, answer, name):
    pool = [region for region in listed(project.regions()) if truth[region] == "benign"][::200]
    learner = project.learner(cbal.Strategy(name), pool=pool)
    assert sorted(answer(learner, 100)) == pool
    assert learner.status().finished
    with pytest.raises(cbal.CbalError, match="two classes"):
        project.predict()


def test_cbal_asks_in_the_band_and_balances_what_it_keeps(project, truth, answer):
    seed_labels(project, truth)
    strategy = cbal.Strategy("cbal", quota={"cancer": 2, "benign": 1})
    pool = [
        r for i, r in enumerate(listed(project.regions())) if truth[r] == "cancer" or i % 8 == 0
    ]
    learner = project.learner(strategy, rounds=3, pool=pool)
    while (region := learner.next_region()) is not None:
        scores = project.score_map(region.slide, learner.model)[region.row, region.col]
        assert in_band(scores, 0.25) != ("widened" in learner.status().note)
        learner.annotate(region, truth[region])
    log = project.label_log().query("chosen_by == 'cbal'")
    assert (
        log[log.kept].groupby("round").label.apply(sorted).tolist()
        == [["benign", "cancer", "cancer"]] * 3
    )
    assert not log.kept.all()
    assert project.regions().label.notna().sum() == len(log) + 4


def test_an_empty_band_is_widened_and_says_so(project, truth):
    seed_labels(project, truth)
    learner = project.learner(cbal.Strategy("cbal", margin=0))  # 25 votes never tie.
    assert learner.next_region() is not None
    assert "widened" in learner.status().note


def test_the_budget_counts_every_answer(project, answer):
    learner = project.learner(cbal.Strategy("cbrl"), budget=7)
    assert len(answer(learner, 100)) == 7
    assert "budget" in learner.status().note
    assert len(answer(project.learner(budget=9), 100)) == 2


def test_skip_and_undo(project):
    learner = project.learner()
    first = learner.next_region()
    assert learner.next_region() == first
    learner.skip(first)
    second = learner.next_region()
    learner.annotate(second, "cancer")
    assert learner.next_region() not in (first, second)

    assert learner.undo() == second == learner.next_region()
    assert learner.undo() == first == learner.next_region()
    assert learner.undo() is None
    assert project.label_counts() == {"cancer": 0, "benign": 0}


def test_without_waiting_it_uses_the_last_model(project, truth):
    learner = project.learner()
    assert learner.next_region(wait=False) is None
    seed_labels(project, truth)
    learner.annotate(learner.next_region(), "benign")
    model = learner.model
    assert learner.next_region(wait=False) is not None
    assert learner.stale
    assert learner.model is model


def test_an_old_plan_never_asks_about_a_patient_held_out_since(project):
    learner = project.learner()
    slide = learner.next_region().slide
    project.hold_out(patients=[project.slides[slide].patient])
    assert learner.next_region(wait=False) is None
    assert learner.next_region().slide != slide


def test_held_out_labels_do_not_change_the_model(project, truth):
    last = list(project.slides.values())[-1]
    project.hold_out(patients=[last.patient])
    seed_labels(project, truth)
    before = project.predict()
    project.annotate(listed(project.regions([last.name]))[:40], "cancer")
    assert project.predict().drop(columns="call").equals(before.drop(columns="call"))


def test_excluded_regions_are_not_listed_asked_or_neighbours(project, truth, answer):
    seed_labels(project, truth)
    last = list(project.slides)[-1]
    model, regions = (
        project.learner().refit() or project.learner().model,
        listed(project.regions(last)),
    )
    before = project.score_map(last, model)
    project.exclude(regions[1::2])
    assert listed(project.regions(last)) == regions[::2]
    assert np.nanmax(abs(project.score_map(last, model) - before)) > 0
    assert sorted(answer(project.learner(pool=regions[:6]), 100)) == regions[:6:2]


def test_a_stray_exclusion_keeps_a_large_pool_unless_a_label_is_near(
    project, truth, answer, monkeypatch
):
    monkeypatch.setattr(trainer, "SMALL_POOL_CELLS", 0)
    last = list(project.slides)[-1]
    answer(project.learner(slides=list(project.slides)[:-1]), 12)
    regions, pool = listed(project.regions(last)), project._trainer.setup().loop.pool
    learner = project.learner(slides=[last])

    def queue(of):
        return of._trainer.plan(of._trainer.setup()).queue.tolist()

    stray, before = learner.next_region(), queue(project)
    project.exclude(stray)
    assert project._trainer.setup().loop.pool is pool
    assert stray not in [learner.next_region(), *learner.upcoming(len(regions))]
    with cbal.Project.open(project.path, read_only=True) as again:
        assert queue(again) == queue(project) != before
    project.undo()
    assert queue(project) == before

    project.redo()
    beside = next(r for r in regions if abs(r.row - stray.row) + abs(r.col - stray.col) == 1)
    project.annotate(beside, truth[beside])
    setup = project._trainer.setup()
    examples = setup.loop.pool.describe(setup.history.labelled["region"])
    monkeypatch.undo()
    with cbal.Project.open(project.path, read_only=True) as again:
        exact = again._trainer.setup().loop.pool.describe(examples.ids)
    np.testing.assert_array_equal(examples.around, exact.around)


def test_a_pool_larger_than_memory_is_sampled_until_it_is_spent(project, answer, monkeypatch):
    monkeypatch.setattr(stored_pool, "MAX_CANDIDATES", 5)
    pool = listed(project.regions())[::90]
    assert sorted(answer(project.learner(pool=pool), 100)) == pool


def test_the_quota_must_name_classes(project):
    with pytest.raises(cbal.CbalError, match="'tumour', which is not a class"):
        project.learner(cbal.Strategy(quota={"tumour": 1}))
    assert project.learner().settings.strategy == cbal.Strategy()


def test_a_run_that_refines_maps_resumes_and_ends(project, answer, tmp_path):
    pool = listed(project.regions())[::70]
    project.learner(pool=pool)
    twin = shutil.copytree(project.path, tmp_path / "twin.cbal")
    whole, pieces = answer(project.learner(), 100), []
    for count in (13, 4, 100):
        with cbal.Project.open(twin) as reopened:
            pieces += answer(reopened.learner(), count)
    assert pieces == whole
    assert sorted(whole) == pool


def test_a_new_choice_is_prepared_before_it_takes_effect(project, answer):
    learner, seen = project.learner(), []
    answer(learner, 20)
    pending, old = learner.next_region(wait=False), learner.upcoming(5)
    learner.refit(lambda region: seen.append((region, learner.upcoming(5))))
    assert learner.current == pending
    assert learner.upcoming(5) != old
    assert seen == [(learner.upcoming(1)[0], old)]
