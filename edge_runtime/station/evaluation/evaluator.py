"""Measures a recipe on a folder of class folders, or estimates it from the memory alone.

The work is done in the caller's process, even when a daemon has the station.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import structs

from edge_runtime.errors import EdgeRuntimeError, UsageError
from edge_runtime.inspection.fitting import Fitter
from edge_runtime.inspection.samples import Observation
from edge_runtime.inspection.setup import strictness_of
from edge_runtime.inspection.snapshot import Snapshot
from edge_runtime.memory.insight import Examination, Insight
from edge_runtime.memory.records import Region, fold
from edge_runtime.station.evaluation.scores import (
    ClassScore,
    MixUp,
    PlaceScore,
    Scorer,
    Scores,
    Trial,
    deviation_auroc,
    mix_ups,
    place_scores,
)
from edge_runtime.station.evaluation.trade_off import Point, curve
from edge_runtime.station.evaluation.trials import (
    at_strictness,
    held_out_trials,
    part_trial,
    taught_classes,
    taught_places,
)
from edge_runtime.station.teaching import bulk
from edge_runtime.station.teaching.bulk import Failure, Item
from edge_runtime.text import some

if TYPE_CHECKING:
    from edge_runtime.station.teaching.sampler import Sampler

_SWEEP = (0.0, 25.0, 50.0, 75.0, 100.0)


class Evaluation(Scores, frozen=True, kw_only=True):
    product: str
    recipe: int
    region: Region | None
    method: str
    checksum: int
    folder: str | None
    """None for a cross-validated estimate."""
    warnings: list[str]
    """Why the figures may mislead."""
    classes: list[ClassScore]
    confusions: list[MixUp]
    errors: list[Trial]
    """The worst first."""
    auroc: float | None
    """Of `deviation`: 1 where some limit separates all good parts from all bad ones."""
    places: list[PlaceScore]
    sweep: list[Scores]
    curve: list[Point]
    insight: Insight | None
    """Only of an estimate."""
    failures: list[Failure]
    trials: list[Trial]


class Evaluator:
    """With `sweep`, other strictnesses are tried as well."""

    def __init__(self, snapshot: Snapshot, sweep: bool) -> None:
        if snapshot.fault:
            raise EdgeRuntimeError(
                f"the line would give every part `error`. {snapshot.fault.meaning}"
            )
        self._snapshot, self._taught = snapshot, taught_classes(snapshot)
        if not self._taught:
            raise EdgeRuntimeError(f"nothing is taught for product {snapshot.recipe.product!r}")
        self._strictness = strictness_of(snapshot.recipe, snapshot.learner)
        self._levels = sorted({self._strictness, *(_SWEEP if sweep else ())})

    def estimate(self) -> Evaluation:
        """With several places, each trial is one place's example and not a whole part."""
        snapshot, insight = self._snapshot, Insight([], [], [])
        trials: dict[float, list[Trial]] = {level: [] for level in self._levels}
        for place in taught_places(snapshot.recipe):
            if classes := snapshot.classes[place.name]:
                examination = Examination(classes, snapshot.learner, snapshot.space)
                strictness = strictness_of(place, snapshot.learner)
                found = examination.insight(examination.held_out(strictness), strictness)
                insight.classes.extend(found.classes)
                insight.mislabels.extend(found.mislabels)
                insight.confusions.extend(found.confusions)
                by_level = held_out_trials(snapshot, place, examination.folds(), self._levels)
                for level, own in by_level.items():
                    trials[level] += own
        warnings = []
        if untried := [one.label for one in insight.classes if one.recall is None]:
            warnings.append(
                f"These classes show one part only, so they could not be tried: {some(untried)}."
            )
        if repeated := [one.label for one in insight.classes if 2 * one.distinct <= one.count]:
            warnings.append(f"Near-identical shots count as one image in {some(repeated)}.")
        return self._evaluation(trials, warnings, insight=insight)

    def measure(
        self,
        folder: Path,
        sampler: Callable[[], "Sampler"],
        on_image: Callable[[Failure | None], None],
        as_is: bool,
    ) -> Evaluation:
        failures: list[Failure] = []
        items = bulk.class_folders(folder, "evaluate", as_is)
        fitter = Fitter()
        snapshot, recipe = self._snapshot, self._snapshot.recipe
        inspectors = {level: fitter.fit(at_strictness(snapshot, level)) for level in self._levels}
        by_class = (adds for classes in snapshot.classes.values() for adds in classes.values())
        taught = {add.source for adds in by_class for add in adds}
        spellings = {fold(label): label for label in self._taught}
        trials: dict[float, list[Trial]] = {level: [] for level in self._levels}
        known = 0
        for item, observation in self._observed(items, sampler()):
            if isinstance(observation, Failure):
                failures.append(observation)
                on_image(observation)
                continue
            truth = spellings.setdefault(fold(item.label), item.label)
            known += any(sample.source in taught for sample in observation.samples)
            good = truth in self._taught and self._taught[truth].verdict == "pass"
            for level, inspector in inspectors.items():
                [said] = inspector.decide([observation])
                trials[level].append(part_trial(item.name, truth, good, recipe, said))
            on_image(None)
        tried = {trial.truth for trial in trials[self._strictness]}
        if not tried:
            raise EdgeRuntimeError(f"there are no readable images in the class folders of {folder}")
        warnings = []
        if known:
            warnings.append(
                f"{known} of these images are taught, which flatters every figure. "
                "Evaluate on images of other parts."
            )
        if untaught := sorted(tried - self._taught.keys()):
            warnings.append(f"Not taught, so the right answer is unknown: {some(untaught)}.")
        if not recipe.places and (absent := sorted(self._taught.keys() - tried)):
            warnings.append(f"Taught, but not in the folder: {some(absent)}.")
        return self._evaluation(trials, warnings, folder=str(folder), failures=failures)

    def _observed(
        self, items: Iterator[Item], sampler: "Sampler"
    ) -> Iterator[tuple[Item, Observation | Failure]]:
        tagged = ((item, item.image) for item in items)
        for item, outcome in sampler.observe_all(tagged, self._snapshot.recipe):
            try:
                item = item._replace(label=bulk.label_of(item))
            except UsageError as error:
                yield item, Failure(item.name, str(error))
                continue
            if isinstance(outcome, Observation):
                yield item, outcome
            else:
                yield item, Failure(item.name, str(outcome))

    def _evaluation(
        self,
        by_level: Mapping[float, list[Trial]],
        warnings: list[str],
        *,
        folder: str | None = None,
        insight: Insight | None = None,
        failures: Sequence[Failure] = (),
    ) -> Evaluation:
        snapshot, recipe = self._snapshot, self._snapshot.recipe
        scorer = Scorer(self._taught)
        sweep = {level: scorer.scores(trials, level) for level, trials in by_level.items()}
        scores, trials = sweep[self._strictness], by_level[self._strictness]
        classes = scorer.classes(trials)
        if not any(one.verdict == "pass" for one in classes):
            warnings.append(
                "No taught class is set to pass, so no part passes. "
                "Set one with `edge-runtime class NAME --verdict pass`."
            )
        elif not scores.bad_passed.of:
            warnings.append("No bad part was tried, so nothing shows that one would be stopped.")
        if snapshot.pinned:
            warnings.append("This is the pinned checkpoint. Later teaching is not in it.")
        return Evaluation(
            **structs.asdict(scores),
            product=recipe.product,
            recipe=recipe.number,
            region=recipe.region,
            method=snapshot.learner.method,
            checksum=snapshot.checksum,
            folder=folder,
            warnings=warnings,
            classes=classes,
            confusions=mix_ups(trials),
            errors=scorer.errors(trials),
            auroc=deviation_auroc(trials),
            places=place_scores((one.name for one in recipe.places), trials) if folder else [],
            curve=curve(by_level) if len(sweep) > 1 else [],
            sweep=list(sweep.values()) if len(sweep) > 1 else [],
            insight=insight,
            failures=list(failures),
            trials=trials,
        )
