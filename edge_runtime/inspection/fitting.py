"""Makes an inspector from a snapshot. This is the one place where classifiers are fitted."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from edge_runtime.inspection.inspector import Inspector, PlaceInspector
from edge_runtime.inspection.recipe import MOST_DETAILED_CLASSES, ActivePlace
from edge_runtime.inspection.setup import strictness_of
from edge_runtime.inspection.snapshot import Snapshot
from edge_runtime.memory.classifier import Classes, Classifier
from edge_runtime.memory.records import Scope, fold
from edge_runtime.settings.learner import LearnerSettings

if TYPE_CHECKING:
    from edge_runtime.memory.passing.check import PassCheck, PassLearner

_Key = tuple[Scope, LearnerSettings]
Map = Callable[[Callable[[_Key], list[PlaceInspector]], list[_Key]], Iterable[list[PlaceInspector]]]
_Passing = tuple[frozenset[str], bool]
"""The folded labels that pass, and whether defects are checked."""
_EASE_A_DOUBLING = 8
"""Any one place rejects the part, so false rejects add up over the places. Each doubling of their
number takes this off every place's strictness, which about halves its false rejects."""


class _Learners:
    """For one scope's examples, which like places share. It keeps what the last fit used."""

    def __init__(self, snapshot: Snapshot) -> None:
        from edge_runtime.memory.learners import make_learner
        from edge_runtime.memory.summary import Summaries

        self._settings, self._space = snapshot.learner, snapshot.space
        self._summaries = Summaries(self._space)
        self._naming = make_learner(self._settings, self._space, self._summaries)
        self._passing: dict[_Passing, PassLearner] = {}
        self._classes: Classes = {}
        self._classifiers: dict[float, Classifier] = {}
        self._checks: dict[tuple[_Passing, float], PassCheck | None] = {}

    def fit(self, places: list[ActivePlace], classes: Classes, ease: float) -> list[PlaceInspector]:
        """`ease` is taken off the strictness that a pass needs."""
        if classes != self._classes:
            self._classes, self._classifiers, self._checks = classes, {}, {}
        keys = [
            ((frozenset(one.ruled("pass")), bool(one.defects)), strictness_of(one, self._settings))
            for one in places
        ]
        self._passing = {
            passing: self._passing.get(passing) or self._pass_learner(defects=passing[1])
            for passing in {passing for passing, _ in keys}
        }
        self._classifiers = {
            strictness: self._classifiers.get(strictness) or self._naming.fit(classes, strictness)
            for strictness in {strictness for _, strictness in keys}
        }
        eased = [(passing, strictness - ease) for passing, strictness in keys]
        self._checks = {key: self._checks.get(key) or self._check(*key) for key in set(eased)}
        return [
            PlaceInspector(place, self._classifiers[strictness], self._checks[key])
            for place, (_, strictness), key in zip(places, keys, eased, strict=True)
        ]

    def _pass_learner(self, defects: bool) -> "PassLearner":
        from edge_runtime.memory.learners import make_learner
        from edge_runtime.memory.passing.check import PassLearner

        return PassLearner(self._summaries, make_learner(self._settings, self._space), defects)

    def _check(self, passing: _Passing, strictness: float) -> "PassCheck | None":
        labels = {label for label in self._classes if fold(label) in passing[0]}
        return self._passing[passing].fit(self._classes, labels, strictness)


class Fitter:
    """For one recipe, and one thread at a time. It does again only the work that a change needs,
    but what it returns depends on the snapshot alone."""

    def __init__(self) -> None:
        self._learners: dict[_Key, _Learners] = {}

    def fit(self, snapshot: Snapshot, each: Map = map) -> Inspector:
        """Places that share no examples are fitted by `each`, which may do so side by side."""
        recipe, space = snapshot.recipe, snapshot.space.name
        if snapshot.fault:
            return Inspector(recipe, space, (), snapshot.fault, snapshot.checksum, snapshot.commit)
        alike = defaultdict(list)
        for place in recipe.all_places:
            alike[recipe.scope(place, space), snapshot.learner].append(place)
        self._learners = {key: self._learners.get(key) or _Learners(snapshot) for key in alike}
        ease = _EASE_A_DOUBLING * math.log2(len(recipe.all_places))

        def fit(key: _Key) -> list[PlaceInspector]:
            return self._learners[key].fit(alike[key], snapshot.classes[alike[key][0].name], ease)

        fitted = {one.place.name: one for places in each(fit, list(alike)) for one in places}
        return Inspector(
            recipe,
            space,
            tuple(fitted[place.name] for place in recipe.all_places),
            checksum=snapshot.checksum,
            commit=snapshot.commit,
            detailed=any(
                place.ruled("pass") or len(snapshot.classes[place.name]) <= MOST_DETAILED_CLASSES
                for place in recipe.all_places
            ),
        )
