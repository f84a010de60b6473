"""Which examples keep their detail, which is twenty times the size of their embedding."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from edge_runtime.inspection.inspector import Inspector
from edge_runtime.inspection.recipe import MOST_DETAILED_CLASSES, Choice, Recipe
from edge_runtime.inspection.results import Verdict
from edge_runtime.inspection.samples import Sample
from edge_runtime.memory.record_set import ClassKey, RecordSet
from edge_runtime.memory.records import Add, fold, scope_of

MOST_DETAILED = 100
"""A class's further examples keep their detail only if they correct the box."""
MOST_CORRECTIONS = 50
"""A job with more images of a full class is not looked through for corrections."""
_NEAR_LIMIT = 0.15
"""A part this near the limit is a correction too: its next shot may fall on the other side."""


class DetailRoom(Struct, frozen=True):
    """What a job needs to know, so as not to compute detail that will not be kept."""

    detailed: dict[str, int]
    """By folded label, of every class: its examples with detail, in the place that has fewest."""
    passing: frozenset[str]
    sources: frozenset[bytes]
    """Of the examples with detail."""

    def has_room(self, label: str, number: int, job: Mapping[str, int]) -> bool:
        """For a class's image of this `number`, from 1, in a job of so many images a class."""
        if label not in self.passing and len(self.detailed.keys() | job) > MOST_DETAILED_CLASSES:
            return False
        if self.detailed.get(label, 0) < MOST_DETAILED:
            return number <= MOST_DETAILED
        return job[label] <= MOST_CORRECTIONS


def room_in(memory: RecordSet, recipe: Recipe, space: str) -> DetailRoom:
    counts, sources = dict[str, int](), set[bytes]()
    for place in recipe.all_places:
        for label, adds in memory.classes(recipe.scope(place, space), {place.view}).items():
            own = [add.source for add in adds if add.has_detail]
            sources.update(own)
            if place.defects:
                counts[fold(label)] = min(len(own), counts.get(fold(label), len(own)))
    return DetailRoom(counts, _passing([recipe]), frozenset(sources))


def _passing(recipes: Collection[Recipe]) -> frozenset[str]:
    places = (place for recipe in recipes for place in recipe.all_places)
    return frozenset(label for place in places for label in place.ruled("pass"))


def as_stored(
    examples: Sequence[tuple[str, Sample]],
    product: str,
    batch: str,
    memory: RecordSet,
    recipes: Collection[Recipe],
) -> tuple[list[tuple[str, Sample]], set[int]]:
    """The examples without the detail that there is no room for, but for those whose indices
    follow: they may be corrections."""
    passing = _passing(recipes)
    keys = [(scope_of(product, one.place, one.space), fold(label)) for label, one in examples]
    taught: dict[ClassKey, Sequence[Add]] = {
        (scope, fold(label)): adds
        for scope, view in {
            (key[0], one.view) for key, (_, one) in zip(keys, examples, strict=True)
        }
        for label, adds in memory.classes(scope, {view}).items()
    }
    classes = Counter(scope for scope, _ in taught.keys() | keys)
    detailed = {key: [add for add in taught.get(key, ()) if add.has_detail] for key in set(keys)}
    sources = {key: {add.source for add in adds} for key, adds in detailed.items()}
    earlier = {key: sum(add.batch != batch for add in adds) for key, adds in detailed.items()}
    kept, doubtful = [], set()
    for index, (key, (label, sample)) in enumerate(zip(keys, examples, strict=True)):
        is_wanted = key[1] in passing or classes[key[0]] <= MOST_DETAILED_CLASSES
        if sample.detail and is_wanted and len(sources[key] - {sample.source}) < MOST_DETAILED:
            sources[key].add(sample.source)
        elif sample.detail and is_wanted and earlier[key] >= MOST_CORRECTIONS:
            doubtful.add(index)
        else:
            sample = replace(sample, detail=None)
        kept.append((label, sample))
    return kept, doubtful


def as_kept(
    label: str,
    sample: Sample,
    has_room: bool,
    recipes: Collection[Recipe],
    inspector: Callable[[Choice], Inspector],
) -> Sample:
    """A correction keeps its detail even in a full class. A missed defect is faint, so its patches
    would be among those dropped: they are found by the check that missed it."""
    passing = _passing(recipes)
    if sample.detail is None or (has_room and (not passing or fold(label) in passing)):
        return sample.thinned()
    for recipe in recipes:
        for one in inspector(recipe.choice).places:
            place = one.place
            if one.checks_defects and (place.taught_as, place.view) == (sample.place, sample.view):
                [outcome] = one.decide([sample])
                passes, deviation = outcome.verdict is Verdict.PASS, outcome.deviation or 0
                should_pass = place.rule(label).verdict == "pass"
                if passes != should_pass or (not has_room and abs(deviation - 1) < _NEAR_LIMIT):
                    return sample.thinned(outcome.heat)
    return sample.thinned() if has_room else replace(sample, detail=None)
