import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.ensemble import AdaBoostClassifier
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.utils.estimator_checks import parametrize_with_checks

import napari_cbal as cbal
from napari_cbal.evaluation.experiments.operating_point import (
    accuracy_at,
    operating_point,
    ranking_quality,
)


@parametrize_with_checks([cbal.ProbabilisticBoostingTree(), cbal.Committee(5)])
def test_scikit_learn_contract(estimator, check):
    check(estimator)


def test_the_tree_learns_what_one_boosted_node_cannot():
    points = np.random.default_rng(0).uniform(-1, 1, (1600, 2))
    labels = (points[:, 0] > 0.3) ^ (points[:, 1] > 0.3)

    def accuracy(depth):
        tree = cbal.ProbabilisticBoostingTree(max_depth=depth, random_state=0)
        return tree.fit(points[:600], labels[:600]).score(points[600:], labels[600:])

    assert accuracy(1) < 0.91 < 0.96 < accuracy(4)


def test_one_node_ranks_like_adaboost():
    points, labels = make_classification(900, 8, flip_y=0.1, random_state=0)
    ours, theirs = (
        model.fit(points[:400], labels[:400]).predict_proba(points[400:])[:, 1]
        for model in (cbal.ProbabilisticBoostingTree(max_depth=1), AdaBoostClassifier())
    )
    assert roc_auc_score(labels[400:], ours) > roc_auc_score(labels[400:], theirs) - 0.03


def test_the_tree_divides_many_classes():
    random = np.random.default_rng(0)
    labels = random.integers(8, size=800)
    points = 3 * random.normal(size=(8, 10))[labels] + random.normal(size=(800, 10))
    tree = cbal.ProbabilisticBoostingTree(random_state=0).fit(points[:400], labels[:400])
    assert tree.score(points[400:], labels[400:]) > 0.9


def test_rows_that_cannot_be_told_apart_get_the_class_shares():
    tree = cbal.ProbabilisticBoostingTree().fit(np.ones((4, 2)), [0, 1, 1, 1])
    assert tree.predict_proba([[5, 0]]).tolist() == [[0.25, 0.75]]


def test_ranking_quality_matches_scikit_learn():
    random = np.random.default_rng(0)
    is_rare = random.random(500) < 0.3
    scores = (is_rare + random.normal(size=500)).round(1)
    weights = np.where(is_rare, 0.04 / is_rare.sum(), 0.96 / (~is_rare).sum())
    assert ranking_quality(is_rare, scores, 0.04) == pytest.approx(
        {
            "auc": roc_auc_score(is_rare, scores),
            "ap": average_precision_score(is_rare, scores, sample_weight=weights),
        }
    )


def test_the_operating_point_does_not_favour_the_common_class():
    scores = np.array([0.3, 0.2, 0.4, 0.35, 0.32, *np.linspace(0, 0.1, 27)])
    is_rare = np.arange(32) < 2
    assert operating_point(is_rare, scores) == 0.2
    assert accuracy_at(0.2, is_rare, scores, 0.5) == pytest.approx(
        {"sensitivity": 1, "specificity": 0.9, "accuracy": 0.95}
    )


def test_the_tree_does_not_take_outliers_for_a_rare_class_that_lies_amid_the_rest():
    def drawn(random, common, rare, spread):
        points = np.vstack(
            [random.normal(0, spread, (common, 8)), random.normal(0, 0.6, (rare, 8))]
        )
        return points, np.arange(common + rare) >= common

    aucs = []
    for seed in range(8):
        random = np.random.default_rng(seed)
        tree = cbal.ProbabilisticBoostingTree(random_state=0).fit(*drawn(random, 76, 8, 1))
        points, is_rare = drawn(random, 300, 100, 3)
        aucs.append(roc_auc_score(is_rare, tree.predict_proba(points)[:, 1]))
    assert np.mean(aucs) > 0.7


def test_the_tree_ranks_a_class_that_is_too_rare_ever_to_be_called():
    random = np.random.default_rng(0)
    is_rare = random.random(6000) < 0.04
    points = (random.random((6000, 3)) < np.where(is_rare, 0.7, 0.4)[:, None]).astype(float)
    tree = cbal.ProbabilisticBoostingTree(random_state=0).fit(points[:3000], is_rare[:3000])
    assert not tree.predict(points).any()
    ours, best = tree.predict_proba(points[3000:])[:, 1], points[3000:].sum(axis=1)
    assert roc_auc_score(is_rare[3000:], ours) > roc_auc_score(is_rare[3000:], best) - 0.03
