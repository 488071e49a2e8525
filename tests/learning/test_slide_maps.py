"""The maps on synthetic slides, whose features are a noisy view of the truth."""

import numpy as np
import pytest
from scipy.cluster.hierarchy import fclusterdata
from scipy.ndimage import gaussian_filter
from scipy.special import ndtr

from napari_cbal.core.history import EXCLUDED, SKIPPED, History, Source, new_marks
from napari_cbal.core.region_ids import cell_of, pack, slide_of
from napari_cbal.core.strategy import LoopSettings
from napari_cbal.learning.loop import Loop
from napari_cbal.learning.maps.inference import WRONG_LABELS, propagate
from napari_cbal.learning.models.embedding import embedded
from napari_cbal.learning.neighbours import with_surroundings
from napari_cbal.learning.pool import ArrayPool

SHAPE = 6, 24, 24
IDS = pack(*np.indices(SHAPE).reshape(3, -1))


def patches(width, seed=0, classes=2):
    """Classes in smooth patches. The first covers a fifth."""
    field = gaussian_filter(np.random.default_rng(seed).normal(size=SHAPE), (0, width, width))
    return np.digitize(field, np.quantile(field, np.linspace(0.2, 1, classes)[:-1])).ravel()


class Study:
    def __init__(self, truth, clarity=0.5, region_um=120, odd=None):
        random, n_classes = np.random.default_rng(0), truth.max() + 1
        own = random.normal(size=(len(IDS), 8)) + clarity * np.eye(8)[truth]
        own += gaussian_filter(random.normal(size=(*SHAPE, 8)), (0, 2, 2, 0)).reshape(-1, 8) * 3
        own = (own if odd is None else odd(own)).astype(np.float32)
        self.truth, self.batch = truth, with_surroundings(IDS, own, IDS, own)
        settings, classes = LoopSettings(), tuple("abcd"[:n_classes])
        self.loop = Loop(ArrayPool(self.batch), settings, classes, region_um=region_um)
        self.history = History()

    def mark(self, regions, labels, source=Source.USER):
        marks = new_marks(regions, labels, source)
        marks["step"] = len(self.history.step_ends)
        self.history = self.history.plus(marks)
        return self

    def ask(self, count, said=None):
        asked = []
        for _ in range(count):
            [region] = self.loop.queries(self.loop.plan(self.history), self.history)
            asked.append(place := np.searchsorted(IDS, region))
            self.mark(region, (self.truth if said is None else said)[place], Source.QUERY)
        return asked

    def sample(self, count):
        for place in np.random.default_rng(1).choice(len(IDS), count, replace=False):
            self.mark(IDS[place], self.truth[place], Source.QUERY)
        return self

    def maps(self):
        return self.loop.mapper.maps(self.history, self.loop.fit(self.history))

    def scores(self):
        return self.maps().predict(self.batch)

    def errors(self):
        """Of the maps, and of the classifier alone."""
        free, scorers = self.history.is_free(IDS), (self.maps(), self.loop.fit(self.history))
        return [sum((s.predict(self.batch).argmax(axis=1) != self.truth) & free) for s in scorers]


def test_the_posterior_agrees_with_importance_sampling():
    random = np.random.default_rng(0)
    places, signs = np.array([0, 0.5, 1, 2, 3, 1.5]), np.array([1.0, 1, 1, -1, -1])
    covariance, prior = 6 * np.exp(-abs(places[:, None] - places)), np.linspace(1, -0.5, 6)
    draws = random.multivariate_normal(prior, covariance, 400_000)
    weights = (WRONG_LABELS + (1 - 2 * WRONG_LABELS) * ndtr(draws[:, :5] * signs)).prod(axis=1)
    mean = np.average(draws[:, 5], weights=weights)
    variance = np.average((draws[:, 5] - mean) ** 2, weights=weights)
    links, known = covariance[5, :5], covariance[:5, :5].astype(np.float32)
    pull, precision, evidence = propagate(known, prior[:5], signs, 4)
    assert prior[5] + links @ pull == pytest.approx(mean, abs=0.05)
    assert 6 - links @ precision @ links == pytest.approx(variance, rel=0.05)
    assert evidence == pytest.approx(np.log(weights.mean()), abs=0.1)


@pytest.mark.parametrize(("classes", "wrong"), [(2, 0), (2, 0.05), (3, 0)])
def test_maps_make_far_fewer_errors_than_the_classifier(classes, wrong):
    study = Study(patches(4, classes=classes))
    is_wrong = np.random.default_rng(2).random(len(IDS)) < wrong
    study.ask(120, np.where(is_wrong, 1 - study.truth, study.truth))
    of_maps, of_classifier = study.errors()
    assert of_maps < 0.6 * of_classifier
    np.testing.assert_allclose(study.scores().sum(axis=1), 1, atol=1e-5)


def test_the_reach_is_learned_in_micrometres():
    def learned(width, region_um):
        return Study(patches(width), 0, region_um).sample(500).maps().shared.reach.length_um

    assert learned(5, 120) > 1.7 * learned(1.5, 120)
    assert 2 < learned(3, 400) / learned(3, 100) < 6


def test_where_neighbours_are_unrelated_the_maps_do_no_harm():
    of_maps, of_classifier = Study(patches(0), clarity=2).sample(200).errors()
    assert of_maps < 1.05 * of_classifier


def test_a_label_corrects_its_surroundings_most():
    study = Study(patches(4)).sample(60)
    before = study.scores()[:, 0]
    place = np.argmin(abs(before - 0.2) + ~study.history.is_free(IDS))
    change = study.mark(IDS[place], 0).scores()[:, 0] - before
    distance = np.hypot(*(axis - axis[place] for axis in cell_of(IDS)))
    is_here = slide_of(IDS) == slide_of(IDS[place])
    assert change[is_here & (distance < 2)].mean() > 0.2
    assert abs(change[is_here & (distance > 12)]).mean() < 0.08
    assert abs(change[~is_here]).mean() < 0.02


def test_a_lasso_neither_floods_its_slide_nor_moves_the_others():
    study = Study(patches(4), clarity=1).sample(60)
    before = study.scores()[:, 0] > 0.5
    is_here = slide_of(IDS) == np.bincount(slide_of(IDS), study.truth == 0).argmax()
    after = study.mark(IDS[is_here & (study.truth == 0)], 0).scores()[:, 0] > 0.5
    assert (after != before)[~is_here].mean() < 0.02
    assert after[is_here & (study.truth == 1)].mean() < 0.2


def test_a_focus_of_one_region_is_found_and_kept():
    truth = patches(4)
    truth[slide_of(IDS) >= 4] = 1
    truth[focus := np.searchsorted(IDS, pack(5, 12, 12))] = 0
    study = Study(truth, clarity=7)
    assert focus in study.ask(60)
    is_called = study.scores()[:, 0] > 0.5
    assert is_called[focus]
    assert is_called[slide_of(IDS) >= 4].sum() <= 3


@pytest.mark.parametrize("response", [SKIPPED, EXCLUDED])
def test_refused_ink_is_neither_asked_about_nor_called(response):
    truth = patches(4)
    is_ink = (truth == 1) & (np.random.default_rng(3).random(len(IDS)) < 0.02)
    colour = np.array([12, -12, 12, 12, -12, 12, 12, -12])  # More like the rare class than it is.
    study = Study(truth, clarity=2, odd=lambda own: own + is_ink[:, None] * colour)
    assert 1 <= is_ink[study.ask(80, np.where(is_ink, response, truth))].sum() <= 3
    assert study.scores()[is_ink, 0].max() < 0.1


def test_skipping_ordinary_tissue_changes_no_score():
    study = Study(patches(4), clarity=2).sample(39)
    before = study.scores()
    study.mark(IDS[np.argmin(abs(before[:, 0] - 0.6) + ~study.history.is_free(IDS))], SKIPPED)
    np.testing.assert_allclose(study.scores(), before, atol=1e-5)


def test_a_classifier_that_fits_its_labels_by_heart_does_not_hide_the_doubt():
    def with_noise(own):
        return np.hstack(
            [np.eye(2)[truth] + 0.6 * np.random.default_rng(2).normal(size=(len(own), 2)), noise]
        )

    truth = np.random.default_rng(3).permutation(patches(2))
    noise = np.random.default_rng(4).normal(size=(len(IDS), 300))
    study = Study(truth, odd=with_noise).sample(150)
    scores = study.scores()
    calls = scores.argmax(axis=1)
    free = study.history.is_free(IDS)
    doubt = study.maps().chance_wrong(scores, calls)[free].sum()
    assert doubt > 0.7 * (calls != truth)[free].sum()


def test_a_page_of_questions_is_not_filled_with_one_look():
    def with_twins(own):
        return own[np.arange(len(own)) % 41] + 0.001 * own

    study = Study(patches(2), odd=with_twins).mark(IDS[:6], [0, 1] * 3)
    page = study.loop.queries(study.loop.plan(study.history), study.history, 20)
    points = embedded(study.batch)[1][np.searchsorted(IDS, page)]
    assert len(np.unique(fclusterdata(points, 0.3, "distance"))) >= 5
