"""The experiments of Doyle 2011, with the project's labels answering."""

from typing import get_args

from napari_cbal.core.experiment import Evaluator, Method
from napari_cbal.core.experiment import ExperimentSettings as Schema
from napari_cbal.core.progress import Progress
from napari_cbal.gui.widgets.fields import (
    Checklist,
    Form,
    SettingsForm,
    choice_setting,
    optional_setting,
    quota_fields,
)
from napari_cbal.gui.widgets.page import Page, TabContext
from napari_cbal.gui.widgets.parts import button, folded, note, text
from napari_cbal.gui.widgets.result_window import Result, ResultWindow, drawn

_EXPERIMENTS = {
    "strategies": "Compare the methods",
    "ratios": "Class ratios from 20 to 80%",
    "cost": "Predicted against observed cost",
}
_EXPERT = ("margin", "committee_size", "reuse_surplus", "first_labels", "split", "test_fraction")
_PLOTS = {
    "by_annotations": "By annotations asked",
    "by_kept": "By regions kept",
    "costs": "Cost of each round",
    "scene": "A test slide",
}


class ExperimentsPage(Page):
    lane = "experiment"

    def __init__(self, context: TabContext) -> None:
        super().__init__(context, *context.session.cohort_events)
        self._usual = SettingsForm(
            Schema,
            choice_setting(Schema, "experiment", _EXPERIMENTS),
            "trials",
            optional_setting(Schema, "rounds", "automatic"),
            optional_setting(Schema, "budget", "none"),
            optional_setting(Schema, "prevalence", "as labelled", share=True),
        )
        evaluator = choice_setting(
            Schema, "evaluator", {each: each for each in get_args(Evaluator)}
        )
        self._expert = SettingsForm(Schema, *_EXPERT, evaluator, "delta", "seed")
        self._methods = Checklist(
            Schema.model_fields["strategies"].description or "", get_args(Method)
        )
        self._quota = Form()
        quota = text("Regions of each class in a round (all 0 for the paper's):"), self._quota
        methods = text("Only these methods:"), self._methods
        self.lay_out(
            text("Replay the labelling many times, as in the paper, with your labels answering."),
            self._usual,
            folded("Expert settings", self._expert, *quota, *methods),
            note("The patients that it uses can no longer be held out."),
            button("Run the experiment", self._start),
        )
        self.session.events.labels.connect(self.update_page)

    def obstacle(self) -> str:
        if obstacle := super().obstacle():
            return obstacle
        project = self.session.project
        if project.extracted and sum(map(bool, project.label_counts().values())) > 1:
            return ""
        return (
            "An experiment needs many labels, best those of whole slides. Extract features, then "
            "import outlines under Project, or label regions."
        )

    def refresh(self) -> None:
        if (classes := self.session.project.classes) != tuple(self._quota.values()):
            self._quota.set_fields(*quota_fields(classes, [0] * len(classes)))

    def _start(self) -> None:
        project = self.session.project
        settings = self._usual.changes() | self._expert.changes()
        settings["strategies"] = self._methods.ticked or None
        if any((quota := self._quota.values()).values()):
            settings["quota"] = quota

        def work(progress: Progress) -> Result:
            found = project.simulate(progress=progress, **settings)
            pictures = {_PLOTS[name]: drawn(figure) for name, figure in found.figures().items()}
            title = f"Experiment on {found.settings.experiment}"
            return Result(title, found._repr_html_(), pictures, write=found.write)

        self.run("Simulating", work, lambda result: ResultWindow(self, self.session.jobs, result))
