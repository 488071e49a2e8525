"""Lists of regions for a second look, which are answered with the same keys as questions."""

from collections.abc import Callable

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QListWidget

from napari_cbal.core.class_colours import class_colour
from napari_cbal.core.errors import NotReadyError
from napari_cbal.gui.model.answering import Answering
from napari_cbal.gui.model.review_lists import (
    Item,
    ReviewList,
    doubted_labels,
    hot_spots,
    items_of,
    lookalikes,
    mistakes,
)
from napari_cbal.gui.viewer import colours
from napari_cbal.gui.widgets.answer_panel import AnswerPanel
from napari_cbal.gui.widgets.fields import Choice, Form
from napari_cbal.gui.widgets.page import Page, TabContext
from napari_cbal.gui.widgets.parts import COMPACT_LIST, swatch, text, without_keys
from napari_cbal.project.project import Project

_WITHHELD = "This slide's scores are hidden until you have seen the audit's results."


class ReviewPage(Page):
    lane = "review"

    def __init__(self, context: TabContext) -> None:
        session = context.session
        self._answering = Answering(session, context.canvas)
        super().__init__(
            context, session.events.classes, session.audit.changed, self._answering.changed
        )
        self._listed: ReviewList | None = None
        self._kind = Choice(
            "List",
            "What to look at again.",
            [
                ("choose…", self.forget),
                ("My labels, the most doubted first", self._list_labels),
                ("Regions that I was unsure of", self._list_unsure),
                ("Hot spots on the chosen slide", self._list_hot_spots),
                ("Mistakes that the audit found", self.list_mistakes),
                ("More like the outlined region", self._list_alike),
            ],
        )
        self._class = Choice("Class", "Whose labels, or whose hot spots, to list.")
        for field in (self._kind, self._class):
            without_keys(field.native)
            field.on_choice(self._list_chosen)
        self._about = text()
        self.items = without_keys(QListWidget(minimumHeight=90, styleSheet=COMPACT_LIST))
        self.items.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.items.setUniformItemSizes(True)
        self.items.clicked.connect(lambda index: self._jump(index.row()))
        self.answers = AnswerPanel(context, self._answering)
        parts = Form(self._kind, self._class), self._about, self.items, self.answers
        self.lay_out(*parts, growing=self.items)
        self.answers.parent().layout().setStretchFactor(self.answers, 1)
        session.events.labels.connect(self._name_labels)
        session.events.classes.connect(self._name_labels)
        self.forget()

    def set_in_front(self, is_in_front: bool) -> None:
        session = self.session
        if is_in_front and session.shown and not session.chosen:
            session.chosen = session.shown.entry.name
        self.answers.set_in_front(is_in_front)
        self._name_labels()

    def refresh(self) -> None:
        classes = self.session.project.classes
        self._class.offer([("any", None), *((name, name) for name in classes)])
        if self._listed and all(map(self._may_list, {i.region.slide for i in self._listed.items})):
            self.items.setCurrentRow(self._listed.position)
        elif self._listed:
            self.forget()

    def forget(self) -> None:
        self._kind.value = None
        self._show("", None)

    def list_mistakes(self) -> None:
        audit = self.session.audit.latest
        if audit is None or self.session.audit.is_sealed:
            raise NotReadyError("Finish an audit and look at its results first.")
        self._kind.value = self.list_mistakes
        about = "Each row starts with your own answer. Skip goes on to the next."
        self._start(about, lambda _: mistakes(audit.mistakes()))

    def _may_list(self, slide: str) -> bool:
        return slide in self.session.project.slides and not self.session.withholds_scores(slide)

    def _name_labels(self) -> None:
        if self._listed is None or not self._answering.active:
            return
        project, items = self.session.project, self._listed.items
        slides = {item.region.slide for item in items} & project.slides.keys()
        maps = {name: project.label_map(name) for name in slides}
        # By a label map's values, of which -1 is the last.
        names = ["no label", *project.classes, "not tissue"]
        shades = ["transparent", *map(class_colour, range(len(project.classes))), colours.EXCLUDED]
        for index, (region, remark) in enumerate(items):
            label = maps[region.slide][region[1:]] if region.slide in maps else 0
            place = f"{region.slide} ({region.row}, {region.col})"
            words = f"{names[label]}: " + "; ".join(filter(None, (remark, place)))
            if (shown := self.items.item(index)).text() != words:
                shown.setText(words)
                shown.setIcon(swatch(shades[label]))

    def _list_chosen(self) -> None:
        with self.session.jobs.reporting():
            self._kind.value()

    def _list_labels(self) -> None:
        label = self._class.value
        self._start(
            "A class key confirms or changes each label.",
            lambda project: doubted_labels(project, label),
        )

    def _list_unsure(self) -> None:
        self._start("A class key settles each.", lambda project: items_of(project.unsure()))

    def _list_hot_spots(self) -> None:
        if (slide := self.session.chosen) is None:
            raise NotReadyError("Choose a slide first, on the page Slides.")
        if self.session.withholds_scores(slide):
            self._show(_WITHHELD, None)
        else:
            label = self._class.value or self.session.project.classes[0]
            about = f"Unlabelled spots of {slide} that score highest for {label}."
            self._start(about, lambda project: hot_spots(project, slide, label))

    def _list_alike(self) -> None:
        example = self.session.shown.region if self.session.shown else None
        if example is None:
            raise NotReadyError("Click a region on the slide first, to serve as the example.")
        about = f"Like {example.slide} ({example.row}, {example.col})."
        self._start(about, lambda project: lookalikes(project, example))

    def _start(self, about: str, find: Callable[[Project], list[Item]]) -> None:
        project = self.session.project
        self.run(
            "Making the list",
            lambda _: ReviewList(project, find(project)),
            lambda listed: self._show(about if listed.items else "There are none.", listed),
        )

    def _show(self, about: str, listed: ReviewList | None) -> None:
        self._about.setText(about)
        self._about.setVisible(bool(about))
        self._listed = listed
        self.items.clear()
        self.items.addItems([""] * len(listed.items if listed else ()))
        self.answers.when_done = (
            "That was the last." if listed else "Choose a list, or click a region."
        )
        # Without a list, a region can still be picked and labelled.
        empty = ReviewList(self.session.project, []) if self.session.is_open else None
        self._answering.set_asker(listed or empty)
        self._name_labels()
        if listed and self._answering.active:
            self.answers.show_first()

    def _jump(self, position: int) -> None:
        if self._listed:
            self._listed.jump(position)
            self._answering.set_asker(self._listed)
            self.answers.show_first()
