"""From judged images to the figures of an evaluation. No I/O."""

import math
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean, quantiles
from typing import NamedTuple, Self

from msgspec import Struct

from edge_runtime.inspection.results import Verdict
from edge_runtime.memory.records import fold

_ALPHA = 0.05


class Trial(Struct, frozen=True):
    """One image, and what the line would say of it."""

    image: str
    """Its path, or the id of the example that was held out."""
    truth: str
    label: str | None
    nearest: str | None
    score: float
    verdict: str
    good: bool
    """It is of a class that is taught and set to pass."""
    deviation: float | None
    reason: str | None
    places: list[str] = []
    """Those that did not pass."""


class TaughtClass(NamedTuple):
    examples: int
    verdict: str


class PlaceScore(Struct, frozen=True):
    name: str
    good_rejected: int
    bad_stopped: int


class Rate(Struct, frozen=True):
    count: int
    of: int
    share: float | None
    at_most: float | None
    """The true share is below this with 95% confidence, if the images are independent."""

    @classmethod
    def counted(cls, events: Iterable[bool]) -> Self:
        seen = list(events)
        count, of = sum(seen), len(seen)
        return cls(count, of, count / of, upper_bound(count, of)) if of else cls(0, 0, None, None)


class ClassScore(Struct, frozen=True):
    label: str
    verdict: str
    """What the recipe gives this class; "unknown" where it is not taught."""
    examples: int
    images: int
    recall: float | None
    """The share that got its label. None for a class that is not taught, or has no images."""
    unknown: int
    passed: int


class MixUp(Struct, frozen=True):
    truth: str
    label: str
    count: int


class Scores(Struct, frozen=True):
    strictness: float
    images: int
    bad_passed: Rate
    """A bad part is one of any class that is not both taught and set to pass."""
    good_rejected: Rate
    accuracy: float | None
    """Of the images of taught classes, the share that got their label. Unknown counts as wrong."""
    balanced_accuracy: float | None
    """The mean of the classes' recalls."""
    nearest_accuracy: float | None
    """Balanced, by the nearest class, as though nothing were ever unknown."""
    unknown: Rate
    """Of the images of taught classes."""
    untaught_accepted: Rate
    """Of the images of other classes, those that got a label."""


def upper_bound(count: int, of: int) -> float:
    """Clopper and Pearson's exact one-sided bound, by bisection."""
    low, high = count / of, 1.0
    ways = [
        math.lgamma(of + 1) - math.lgamma(k + 1) - math.lgamma(of - k + 1) for k in range(count + 1)
    ]
    while high - low > 1e-6:
        share = (low + high) / 2
        yes, no = math.log(share), math.log1p(-share)
        chance = sum(math.exp(way + k * yes + (of - k) * no) for k, way in enumerate(ways))
        low, high = (share, high) if chance > _ALPHA else (low, share)
    return high


def _by_truth(trials: Iterable[Trial]) -> dict[str, list[Trial]]:
    grouped = defaultdict(list)
    for trial in trials:
        grouped[trial.truth].append(trial)
    return grouped


def _mean(values: Iterable[float]) -> float | None:
    return fmean(seen) if (seen := list(values)) else None


def balanced_accuracy(pairs: Iterable[tuple[str, str | None]]) -> float | None:
    """Of (true label, given label): the mean of the classes' recalls. Unknown counts as wrong."""
    hits = defaultdict(list)
    for truth, said in pairs:
        hits[fold(truth)].append(said is not None and fold(said) == fold(truth))
    return _mean(map(fmean, hits.values()))


def auroc(good: Sequence[float], bad: Sequence[float]) -> float:
    """The chance that a bad part's deviation is above a good one's. A tie counts as half."""
    ordered = sorted(good)
    below = (bisect_left(ordered, one) + bisect_right(ordered, one) for one in bad)
    return sum(below) / (2 * len(good) * len(bad))


def escapes_at(false_rejects: float, good: Sequence[float], bad: Sequence[float]) -> float:
    """The share of bad parts within the limit that rejects that share of good ones. The limit is
    interpolated between good parts, so it needs two or more."""
    limit = quantiles(good, n=1000, method="inclusive")[round(999 - 1000 * false_rejects)]
    return fmean(one <= limit for one in bad)


class Scorer:
    """Trials must spell their labels as `taught` does."""

    def __init__(self, taught: Mapping[str, TaughtClass]) -> None:
        self._taught = taught

    def scores(self, trials: Sequence[Trial], strictness: float) -> Scores:
        taught = [trial for trial in trials if trial.truth in self._taught]
        return Scores(
            strictness,
            len(trials),
            Rate.counted(t.verdict == "pass" for t in trials if not t.good),
            Rate.counted(t.verdict != "pass" for t in trials if t.good),
            _mean(t.label == t.truth for t in taught),
            balanced_accuracy((t.truth, t.label) for t in taught),
            balanced_accuracy((t.truth, t.nearest) for t in taught),
            Rate.counted(t.label is None for t in taught),
            Rate.counted(t.label is not None for t in trials if t.truth not in self._taught),
        )

    def classes(self, trials: Sequence[Trial]) -> list[ClassScore]:
        grouped = _by_truth(trials)
        rows = []
        for label in sorted(self._taught.keys() | grouped.keys(), key=fold):
            own = grouped.get(label, [])
            examples, verdict = self._taught.get(label, (0, Verdict.UNKNOWN.word))
            rows.append(
                ClassScore(
                    label,
                    verdict,
                    examples,
                    len(own),
                    _mean(trial.label == label for trial in own) if examples else None,
                    sum(trial.label is None for trial in own),
                    sum(trial.verdict == "pass" for trial in own),
                )
            )
        return rows

    def errors(self, trials: Sequence[Trial]) -> list[Trial]:
        """Bad parts that pass come first, then wrong labels, then taught classes that get none."""
        wrong = [t for t in trials if t.label != (t.truth if t.truth in self._taught else None)]
        return sorted(
            wrong,
            key=lambda t: (t.verdict != "pass" or t.good, t.label is None, -t.score),
        )


def place_scores(names: Iterable[str], trials: Sequence[Trial]) -> list[PlaceScore]:
    stops = Counter((name, trial.good) for trial in trials for name in trial.places)
    return [PlaceScore(name, stops[name, True], stops[name, False]) for name in names]


def deviation_auroc(trials: Sequence[Trial]) -> float | None:
    """None unless both good and bad parts have a deviation."""
    good, bad = (
        [t.deviation for t in trials if t.good is kind and t.deviation is not None]
        for kind in (True, False)
    )
    return auroc(good, bad) if good and bad else None


def mix_ups(trials: Iterable[Trial]) -> list[MixUp]:
    """The commonest first."""
    pairs = Counter((t.truth, t.label) for t in trials if t.label and t.label != t.truth)
    return [MixUp(truth, label, count) for (truth, label), count in pairs.most_common()]
