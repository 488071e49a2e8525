"""Connecting the loop to a project, so that it never sees a held-out patient."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from napari_cbal.core.arrays import Ints
from napari_cbal.core.errors import NotReadyError, ProjectError
from napari_cbal.core.history import EXCLUDED, History, SlideMarks
from napari_cbal.core.region_ids import NO_REGIONS, locate, pack, slide_of
from napari_cbal.learning.loop import Loop, Plan
from napari_cbal.learning.maps.avoiding import MAX_STROKE
from napari_cbal.learning.maps.maps import Maps, PlainMaps, SlideScorer
from napari_cbal.learning.models.blend import Blend
from napari_cbal.learning.models.model import Model
from napari_cbal.learning.neighbours import REACH
from napari_cbal.learning.pool import Pool
from napari_cbal.project.labels.labelling import note_trained_on
from napari_cbal.project.state import ProjectState
from napari_cbal.project.training.familiarity import UnlikeSlides
from napari_cbal.project.training.stored_pool import StoredPool
from napari_cbal.project.workspace import Workspace
from napari_cbal.store.audit_table import slides_past_audit

SMALL_POOL_CELLS = 100_000  # Of the slides' grids, glass included.


@dataclass(frozen=True, eq=False)
class Setup:
    """The loop and its history at one moment."""

    state: ProjectState
    loop: Loop
    history: History
    slides: frozenset[int]
    """Those that the loop may use."""
    held_out_pool: StoredPool
    """For the maps of held-out slides. The loop never gets it."""

    @property
    def only(self) -> Ints | None:
        return self.state.pool

    @cached_property
    def asks_on(self) -> frozenset[int]:
        """Its slides, less those that are signed off or that the user has not chosen."""
        chosen, entries = self.state.settings.slides, self.state.slides
        slides = self.slides - self.state.signed_off.keys()
        if chosen is None:
            return frozenset(slides)
        return frozenset(slides & {entries[name].id for name in chosen if name in entries})

    @property
    def limited_to(self) -> frozenset[int] | None:
        """`asks_on`, as the loop takes it."""
        return None if self.asks_on == self.slides else self.asks_on

    def pool_with(self, slide: int) -> Pool:
        return self.loop.pool if slide in self.slides else self.held_out_pool

    def queries(self, plan: Plan, count: int) -> Ints:
        return self.loop.queries(plan, self.history, count, self.asks_on)

    def can_use_plan_of(self, earlier: "Setup") -> bool:
        """Whether an earlier plan's model still fits the features, and its queries the pool."""
        then, now = earlier.state, self.state
        fields = "grid", "columns", "pool", "start"
        return (
            earlier.slides <= self.slides
            and then.revision(*fields) == now.revision(*fields)
            and (then.extractor, len(then.classes)) == (now.extractor, len(now.classes))
            and (
                then.slides is now.slides
                or _files(then, earlier.slides) == _files(now, earlier.slides)
            )
        )


class Trainer:
    """Builds the loop from the project's current state, and remembers its last fit."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self.unlike = UnlikeSlides()
        self._setup: Setup | None = None
        self._pools: dict[bool, tuple[object, StoredPool]] = {}
        self._fitted: tuple[Setup, Model | None] | None = None
        self._mapped: tuple[Model, History, StoredPool, SlideScorer] | None = None

    def setup(self) -> Setup:
        """Quick: no features are read until the loop asks for them."""
        with self._workspace.locked() as state:
            if self._setup is None or self._setup.state is not state:
                self._setup = self._build(state)
            return self._setup

    def plan(self, setup: Setup) -> Plan:
        self.begin_training(setup)
        return setup.loop.plan(setup.history, setup.limited_to)

    def begin_training(self, setup: Setup) -> None:
        """Call this before anything learns from the labels: it bars their patients from audit."""
        _require_features(setup)
        space = self._workspace
        slides = [id_ for id_, marks in setup.history.slides.items() if len(marks.labelled)]
        if space.database.is_writer:
            note_trained_on(space, slides)
        elif not space.opened_read_only:
            with suppress(ProjectError):  # In a folder that cannot be written, nothing is held out.
                note_trained_on(space, slides)

    def model(self) -> Model:
        """The classifier: the current strategy's model of every answer so far."""
        return self._model(self.setup())

    def maps(self) -> SlideScorer:
        """What scores the project's own slides. It is the same object while nothing changes."""
        setup, last = self.setup(), self._mapped
        # Until its audit is over, a held-out slide's scores are there to test the classifier.
        hidden = setup.state.held_out
        if hidden:
            with self._workspace.locked():
                hidden -= slides_past_audit(self._workspace.database)
        model, own_labels = self._model(setup), setup.state.history.for_learning(frozenset(hidden))
        if not last or last[0] is not model or last[1:3] != (own_labels, setup.held_out_pool):
            adapts = setup.loop.policy.adapts_maps
            maps = self.adapted_maps(setup, own_labels) if adapts else PlainMaps(model)
            last = self._mapped = model, own_labels, setup.held_out_pool, maps
        return last[3]

    def adapted_maps(self, setup: Setup, own_labels: History) -> Maps:
        """The maps as the default learner would make them, under any strategy."""
        model = self._model(setup)
        return setup.loop.mapper.maps(setup.history, model, own_labels, setup.pool_with)

    def _model(self, setup: Setup) -> Model:
        fitted = self._fitted
        if not fitted or fitted[0].loop is not setup.loop or fitted[0].history is not setup.history:
            self.begin_training(setup)
            fitted = self._fitted = setup, setup.loop.fit(setup.history)
        if fitted[1] is None:
            raise NotReadyError(
                "There is no model yet. Label regions of at least two classes, on slides that "
                "have features and are not held out."
            )
        return fitted[1]

    def model_without(self, slides: frozenset[int]) -> Model | None:
        """The classifier as it would be had these slides never been added, for an audit's folds."""
        setup = self.setup()
        self.begin_training(setup)
        state, history = setup.state, setup.history
        history = history.where(~np.isin(slide_of(history.log["region"]), [*slides]))
        others = setup.slides - slides
        pool = _pool_of(state, others, _left_out(state, others, history))
        return replace(setup.loop, pool=pool).fit(history)

    def _build(self, state: ProjectState) -> Setup:
        """Keeps the pools and the loop where they are as before, and so their caches too."""
        extracted = frozenset(state.slides[name].id for name in state.extracted)
        slides = extracted - state.held_out
        loop = Loop(
            self._pool(state, slides, held_out=False),
            state.settings.model_copy(update={"slides": None}),
            state.classes,
            state.classifier,
            state.grid.region_um,
            () if state.columns else state.extractor.column_sets,
            self._start(state),
        )
        if self._setup and self._setup.loop == loop:
            loop = self._setup.loop
        held_out_pool = self._pool(state, extracted - slides, held_out=True)
        return Setup(state, loop, state.training_history, slides, held_out_pool)

    def _start(self, state: ProjectState) -> Blend | None:
        """The same object while it holds, so that the loop and its caches stay."""
        if (start := state.usable_start) is None:
            return None
        last, positions = self._setup and self._setup.loop.start, np.array(start.origin.positions)
        if last and last.earlier is start.saved.model and last.n_classes == len(state.classes):
            return last
        return Blend(start.saved.model, positions, len(state.classes))

    def _pool(self, state: ProjectState, slides: frozenset[int], held_out: bool) -> StoredPool:
        left_out = _left_out(state, slides, state.history.for_learning())
        described_by = state.revision("grid", "extractor", "columns", "pool")
        key = _files(state, slides), described_by, state.settings.seed, left_out.tobytes()
        if held_out not in self._pools or self._pools[held_out][0] != key:
            self._pools[held_out] = key, _pool_of(state, slides, left_out)
        return self._pools[held_out][1]


def _pool_of(state: ProjectState, slides: frozenset[int], left_out: Ints) -> StoredPool:
    features = {id_: state.features(state.slides_by_id[id_]) for id_ in slides}
    return StoredPool(features, state.pool, left_out, state.settings.seed)


def _left_out(state: ProjectState, slides: frozenset[int], history: History) -> Ints:
    """The excluded regions that the pool does without. Any change to them makes a new pool.

    That takes seconds for a large one, so a stray "not tissue" stays in it, as a skip does. It is
    marked, and so is never asked about.
    """
    marks = [each for id_, each in history.slides.items() if id_ in slides and len(each.excluded)]
    if not marks:
        return NO_REGIONS
    cells = sum(math.prod(state.grid_shape(state.slides_by_id[id_])) for id_ in slides)
    if cells <= SMALL_POOL_CELLS:
        return np.concatenate([each.excluded for each in marks])
    return np.concatenate([each.derived(_without_strays) for each in marks])


def _without_strays(marks: SlideMarks) -> Ints:
    """The regions that were excluded in strokes, or that a labelled one has as a neighbour."""
    steps = marks.standing["step"][marks.standing["label"] == EXCLUDED]
    _, step_of, sizes = np.unique(steps, return_inverse=True, return_counts=True)
    is_left_out = sizes[step_of] > MAX_STROKE
    around = pack(0, *np.mgrid[-REACH : REACH + 1, -REACH : REACH + 1].reshape(2, -1, 1))
    near = locate(marks.excluded[~is_left_out] + around, marks.labelled["region"])[1]
    is_left_out[~is_left_out] = near.any(axis=0)
    return marks.excluded.compress(is_left_out)


def _files(state: ProjectState, slides: frozenset[int]) -> set[tuple[object, ...]]:
    entries = (state.slides_by_id[id_] for id_ in slides)
    return {
        (
            entry.id,
            entry.path,
            entry.fingerprint,
            entry.um_per_px,
            entry.pixel_revision,
            entry.outline,
            entry.mask_version,
            entry.tissue_edits,
        )
        for entry in entries
    }


def _require_features(setup: Setup) -> None:
    if setup.slides:
        return
    if not setup.state.slides:
        raise NotReadyError("The project has no slides yet. Add some first.")
    if len(setup.state.held_out) == len(setup.state.slides):
        raise NotReadyError("Every patient is held out. Release some, or add slides.")
    raise NotReadyError("No slide has features yet. Extract features first.")
