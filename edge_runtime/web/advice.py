"""What to do about each class of a recipe, over all of its places."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from edge_runtime.inspection.fitting import Fitter
from edge_runtime.inspection.results import ErrorCode
from edge_runtime.inspection.setup import strictness_of
from edge_runtime.inspection.snapshot import Snapshot
from edge_runtime.memory.insight import ClassInsight, Confusion, examine
from edge_runtime.station.status import PassingStatus
from edge_runtime.station.teaching.passing_status import passing_classes
from edge_runtime.text import counted

_CONFUSIONS_NAMED = 3


class ClassAdvice(Struct, frozen=True):
    """Of a class in several places, the counts are sums, and the rest is of its worst place."""

    label: str
    count: int
    distinct: int
    recall: float | None
    enough: bool
    advice: str
    too_few: bool
    """It is set to pass, but cannot yet."""
    odd: int
    confused_with: list[dict[str, object]]


class Advice(NamedTuple):
    classes: list[ClassAdvice]
    suspects: dict[str, str | None]
    """By an example's id, its likely class, or None where it is merely odd."""


class _InPlace(NamedTuple):
    place: str
    insight: ClassInsight
    passing: PassingStatus | None
    """None for a class that does not pass."""
    confusions: list[Confusion]

    @property
    def too_few(self) -> bool:
        return self.passing is not None and not self.passing.can_pass

    @property
    def odd(self) -> int:
        return len(self.passing.odd) if self.passing else 0

    @property
    def lacks(self) -> list[str]:
        """The last advice on odd examples lists their ids, which the page shows as pictures."""
        return self.passing.advice[: -1 if self.odd else None] if self.passing else []

    @property
    def enough(self) -> bool:
        return self.insight.enough and not self.lacks

    @property
    def severity(self) -> tuple[bool, ...]:
        return self.too_few, bool(self.confusions), bool(self.odd), not self.enough

    def sentences(self) -> Iterator[str]:
        if self.lacks:
            yield self.lacks[0]
        elif self.insight.advice:
            yield f"At {self.place}: {self.insight.advice}" if self.place else self.insight.advice
        if self.odd:
            yield f"See Suspects in Memory for {counted(self.odd, 'odd example')}."


def advice_on(snapshot: Snapshot) -> Advice:
    learner, by_label = snapshot.learner, defaultdict(list)
    inspector = Fitter().fit(replace(snapshot, fault=ErrorCode.NONE))
    passing = {(one.place, one.label): one for one in passing_classes(inspector)}
    suspects: dict[str, str | None] = {}
    for place in (one for one in snapshot.recipe.all_places if not one.like):
        classes = snapshot.classes[place.name]
        insight = examine(classes, learner, snapshot.space, strictness_of(place, learner))
        for one in insight.classes:
            confusions = [pair for pair in insight.confusions if pair.label == one.label]
            status = passing.get((place.name, one.label))
            by_label[one.label].append(_InPlace(place.name, one, status, confusions))
        suspects |= {one.id: one.likely for one in insight.mislabels}
    suspects |= {odd: suspects.get(odd) for one in passing.values() for odd in one.odd}
    return Advice(list(map(_over_places, by_label.values())), suspects)


def _over_places(places: list[_InPlace]) -> ClassAdvice:
    worst = max(places, key=lambda one: one.severity)
    return ClassAdvice(
        label=worst.insight.label,
        count=sum(one.insight.count for one in places),
        distinct=sum(one.insight.distinct for one in places),
        recall=worst.insight.recall,
        enough=all(one.enough for one in places),
        advice=" ".join(worst.sentences()),
        too_few=worst.too_few,
        odd=sum(one.odd for one in places),
        confused_with=[
            {"label": pair.other, "share": pair.share}
            for pair in worst.confusions[:_CONFUSIONS_NAMED]
        ],
    )
