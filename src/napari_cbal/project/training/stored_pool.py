"""The loop's pool, served from the feature cache in bounded memory."""

import threading
from collections.abc import Iterator, Mapping

import numpy as np

from napari_cbal.core.arrays import Floats, Ints
from napari_cbal.core.region_ids import NO_REGIONS, cell_of, locate, on_slide, slide_of
from napari_cbal.learning.pool import Batch, Slides
from napari_cbal.project.features.listing import in_pieces
from napari_cbal.project.slide_data.slide_features import SlideFeatures
from napari_cbal.runtime import pause
from napari_cbal.store.cache import block_of

MAX_CANDIDATES = 50_000  # At 4%, 2,000 regions of the rare class.
MAX_VALUES = 16_000_000  # With many features, memory allows fewer.
MAX_REMEMBERED = 30_000


class StoredPool:
    """The tissue of some slides, or only the regions in `only`, less the `excluded` ones."""

    def __init__(
        self, slides: Mapping[int, SlideFeatures], only: Ints | None, excluded: Ints, seed: int
    ) -> None:
        self._slides, self._only, self._excluded, self._seed = slides, only, excluded, seed
        width = next(iter(slides.values())).width if slides else 0
        self._nothing = Batch(NO_REGIONS, *np.empty((2, 0, width), np.float32))
        self._sample = self._nothing
        self._described: dict[int, Batch] = {}
        self._draw: int | None = None
        self._is_whole = False
        self._lock, self._sampling = threading.Lock(), threading.Lock()

    @property
    def slides(self) -> list[int]:
        return sorted(self._slides)

    def candidates(self, draw: int, avoid: Ints = NO_REGIONS, slides: Slides = None) -> Batch:
        with self._sampling:
            if (len(avoid) or slides is not None) and not self._is_whole:
                return self._sample_of(draw, avoid, slides)[0]
            if draw != self._draw and not self._is_whole:
                self._sample, self._is_whole = self._sample_of(draw, avoid, None)
                self._draw = draw
            return self._sample

    def whole_slide(self, slide: int, avoid: Ints) -> Iterator[Batch]:
        if self._is_whole:
            yield self._sample[on_slide(self._sample.ids, slide)].without(avoid)
            return
        features, tissue = self._slides[slide], self._tissue(slide)
        if len(ids := self._askable(slide, tissue, avoid)):
            yield from in_pieces(features, ids, tissue)

    def describe(self, ids: Ints) -> Batch:
        slides = sorted(self._slides.keys() & set(np.unique(slide_of(ids)).tolist()))
        with self._lock:
            parts = [self._describe_on(slide, ids[on_slide(ids, slide)]) for slide in slides]
            # The next fit wants the same regions and one more, so they are remembered.
            if sum(map(len, self._described.values())) > MAX_REMEMBERED:
                self._described = dict(zip(slides, parts, strict=True))
        return Batch.join([self._nothing, *parts])

    def shares(self, ids: Ints) -> Floats:
        slides = np.unique(slide_of(ids)).tolist()
        parts = [self._slides[slide].tissue.shares(ids[on_slide(ids, slide)]) for slide in slides]
        return np.concatenate([np.empty(0), *parts])

    def _describe_on(self, slide: int, ids: Ints) -> Batch:
        known = self._described.get(slide, self._nothing)
        new = ids[~locate(ids, known.ids)[1]]
        if len(new):
            parts = [known, (self._sample if self._is_whole else self._nothing).select(new)]
            if len(new := new[~locate(new, parts[1].ids)[1]]):
                parts.append(self._slides[slide].describe(new, self._tissue(slide)))
            known = self._described[slide] = Batch.join(parts)
        return known if np.array_equal(known.ids, ids) else known.select(ids)

    def _tissue(self, slide: int) -> Ints:
        return self._slides[slide].tissue.regions(self._excluded)

    def _askable(self, slide: int, tissue: Ints, avoid: Ints) -> Ints:
        if self._only is not None:
            listed = self._only[on_slide(self._only, slide)]
            tissue = listed[~locate(listed, self._excluded)[1]]
        return tissue[~locate(tissue, avoid)[1]]

    def _sample_of(self, draw: int, avoid: Ints, slides: Slides) -> tuple[Batch, bool]:
        """Blocks from each slide in turn until there are enough, and whether that took all."""
        random = np.random.default_rng([self._seed, draw])
        tissue: dict[int, Ints] = {}
        turns = [
            (slide, self._blocks(slide, avoid, tissue, random))
            for slide in random.permutation(self.slides).tolist()
            if slides is None or slide in slides
        ]
        chosen: dict[int, list[Ints]] = {}
        room = min(MAX_CANDIDATES, MAX_VALUES // max(self._nothing.own.shape[1], 1))
        for slide, blocks in turns:  # A slide that has more goes to the back of this list.
            if room > 0 and (block := next(blocks, None)) is not None:
                chosen.setdefault(slide, []).append(block)
                room -= len(block)
                turns.append((slide, blocks))

        is_whole = room > 0
        batches = [self._nothing]
        for slide, picked in sorted(chosen.items()):
            pause.wait_out()
            ids, neighbours = np.sort(np.concatenate(picked)), tissue[slide]
            if not is_whole:  # Nine times the reading would only refine the blocks' rims.
                inside = np.isin(block_of(*cell_of(neighbours)), block_of(*cell_of(ids)))
                neighbours = neighbours[inside]
            batches.append(self._slides[slide].describe(ids, neighbours))
        return Batch.join(batches), is_whole

    def _blocks(
        self, slide: int, avoid: Ints, tissue: dict[int, Ints], random: np.random.Generator
    ) -> Iterator[Ints]:
        pause.wait_out()
        tissue[slide] = self._tissue(slide)
        ids = self._askable(slide, tissue[slide], avoid)
        blocks = block_of(*cell_of(ids))
        for block in random.permutation(np.unique(blocks)):
            yield ids[blocks == block]
