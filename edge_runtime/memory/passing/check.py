"""Decides whether an image passes, and gives the values that say why."""

from collections.abc import Collection, Mapping, Sequence
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from edge_runtime.memory.classifier import Classes, Classifier, Learner
from edge_runtime.memory.detail import Detail, decoded
from edge_runtime.memory.features import SAME_BLANK
from edge_runtime.memory.limits import tolerance_at
from edge_runtime.memory.passing.lighting import Fault
from edge_runtime.memory.passing.passing_class import DefectCheck, PassingClass, Standing
from edge_runtime.memory.passing.taught_defects import directions_of, likeness
from edge_runtime.memory.passing.vetoes import Others, Vetoes
from edge_runtime.memory.per_class import PerClass
from edge_runtime.memory.records import Add
from edge_runtime.memory.summary import Summaries, Summary
from edge_runtime.memory.vectors import Floats

Objection = Fault | Literal["blank", "too_few", "defect", "unfamiliar", "ambiguous"]

_USUAL_STRICTNESS = 50
_LIGHT_POWER = 1 / 8
"""Past its limit, light counts for less than a defect: the part itself may well be good."""
_TAUGHT = 0.7
"""A taught picture deviates no more than this, whichever of its patches were kept. It then passes
at any strictness."""


def deviation_scale(strictness: float) -> float:
    """What strictness multiplies every deviation by. It has no other say in a pass."""
    return float(tolerance_at(strictness) ** -0.5)


class Checked(NamedTuple):
    label: str
    """The nearest passing class."""
    objection: Objection | None
    """None for a pass."""
    deviation: float
    """1 is the limit."""
    is_like: bool
    """As a whole, the image is the class's kind of part, though perhaps a flawed one."""
    spot: tuple[float, float] | None = None
    """The worst patch, as fractions of the region."""
    heat: Floats | None = None
    """The deviation of each patch, in rows and columns that cover the region."""
    is_plainer: bool = True
    """Of a defect: the image shows less than the class's examples do, as a covered lens would."""


class _Gate(NamedTuple):
    """A passing class, with all that the other classes have against it."""

    own: PassingClass
    summary: Summary
    vetoes: Vetoes | None
    thresholds: Floats
    directions: list[Floats]


class PassCheck:
    """Immutable, and safe to call from any thread."""

    def __init__(
        self,
        gates: Mapping[str, _Gate],
        chooser: Classifier | None,
        others: Others | None,
        summaries: Summaries,
        strictness: float,
    ) -> None:
        self._gates, self._chooser, self._others = gates, chooser, others
        self._features = summaries.features
        self._tolerance = 1 / deviation_scale(strictness)
        self.standings: dict[str, Standing] = {k: gate.own.standing for k, gate in gates.items()}
        self.checks_defects = any(one.checks_defects for one in self.standings.values())

    def check(self, embedding: bytes, blank: bool, detail: bytes | None) -> Checked:
        """With no detail, only the whole region is tested."""
        label, is_clear = next(iter(self._gates)), True
        if self._chooser:
            answer = self._chooser.answer(embedding, blank)
            label, is_clear = answer.nearest or label, answer.label is not None
        gate = self._gates[label]
        checked = self._measure(label, gate, embedding, detail)
        is_taught = embedding in gate.own.embeddings
        if is_taught:
            checked = _within(checked, _TAUGHT / self._tolerance)
        if blank and not self._is_taught_blank(gate, embedding):
            if checked.objection == "defect" and not checked.is_plainer:  # A mark on a plain part.
                return checked._replace(is_like=True)
            return checked._replace(objection="blank")
        if not gate.own.standing.can_pass:
            return checked._replace(objection="too_few")
        if not checked.objection and (not is_clear or self._is_vetoed(gate, embedding, is_taught)):
            return checked._replace(objection="ambiguous")
        return checked

    def _measure(self, label: str, gate: _Gate, embedding: bytes, content: bytes | None) -> Checked:
        check = gate.own.defects
        if check is None or content is None:
            whole = float(gate.own.whole.deviations([embedding])[0]) / self._tolerance
            return Checked(label, None if whole <= 1 else "unfamiliar", whole, whole <= 1)
        detail = decoded(content)
        if detail is None or detail.layout != check.layout:
            return self._measure(label, gate, embedding, None)._replace(objection="unfamiliar")
        whole = check.whole(embedding, detail)
        is_like, whole = whole <= check.same_kind, whole / self._tolerance
        light, fault = check.lighting.deviation(detail)
        light /= self._tolerance
        light = min(light, light**_LIGHT_POWER)
        patches, heat = self._patches(check, gate.directions, detail)
        deviation = max(whole, light, patches)
        objection: Objection | None
        if deviation <= 1:
            objection = None
        elif light > 1:
            objection = fault
        elif check.lighting.is_blurred(detail):
            objection = "blurred"
        else:
            objection = "defect" if patches > 1 else "unfamiliar"
        is_plainer = objection != "defect" or check.lighting.is_plainer(detail)
        return Checked(label, objection, deviation, is_like, _spot(heat), heat, is_plainer)

    def _patches(
        self, check: DefectCheck, directions: Sequence[Floats], detail: Detail
    ) -> tuple[float, Floats | None]:
        """The patches' deviation and, where they are a grid, the heat map."""
        worst, grids = 0.0, []
        for one, taught, scale in zip(
            check.measure(detail), directions, detail.scales, strict=True
        ):
            like = likeness(one, taught)
            worst = max(worst, one.deviation, float(like.max()))
            one.distances[one.worst] = np.maximum(one.distances[one.worst], like)
            if scale.columns:
                grids.append(one.distances.reshape(-1, scale.columns) / self._tolerance)
        return worst / self._tolerance, _overlaid(grids) if grids else None

    def _is_vetoed(self, gate: _Gate, embedding: bytes, is_taught: bool) -> bool:
        if not (gate.vetoes and self._others):
            return False
        thresholds = np.full_like(gate.thresholds, np.inf) if is_taught else gate.thresholds
        return gate.vetoes.objects(embedding, self._others, thresholds)

    def _is_taught_blank(self, gate: _Gate, embedding: bytes) -> bool:
        row = self._features.of([embedding])[0]
        return gate.summary.sketched.nearest(row, self._features) <= SAME_BLANK


def _within(checked: Checked, most: float) -> Checked:
    scale = most / max(checked.deviation, most)
    heat = None if checked.heat is None else checked.heat * scale
    return checked._replace(objection=None, deviation=checked.deviation * scale, heat=heat)


def _overlaid(grids: Sequence[Floats]) -> Floats:
    """The largest of each scale, on the finest grid."""
    heat = grids[0]
    for grid in grids[1:]:
        rows, columns = (np.arange(n) * m // n for n, m in zip(heat.shape, grid.shape, strict=True))
        heat = np.maximum(heat, grid[np.ix_(rows, columns)])
    return heat


def _spot(heat: Floats | None) -> tuple[float, float] | None:
    if heat is None:
        return None
    rows, columns = np.nonzero(heat == heat.max())
    return float(columns.mean() + 0.5) / heat.shape[1], float(rows.mean() + 0.5) / len(heat)


def _directions_of(own: PassingClass, adds: Sequence[Add]) -> list[Floats]:
    return directions_of(adds, own.defects) if own.defects else []


class _Against:
    """One passing class. What another class has against it is kept until either changes."""

    def __init__(self, adds: Sequence[Add], summaries: Summaries, defects: bool) -> None:
        self._own = PassingClass(adds, summaries.features, defects)
        self._features = summaries.features
        self._vetoes: Vetoes | None = None
        self._directions = PerClass(partial(_directions_of, self._own))

    def gate(self, summary: Summary, classes: Classes, others: Others | None) -> _Gate:
        """`classes` and `others` are those that do not pass."""
        by_class = [_directions_of(self._own, []), *self._directions.of(classes)]
        directions = [np.vstack(rows) for rows in zip(*by_class, strict=True)]
        if others is None or not self._own.standing.can_pass:
            return _Gate(self._own, summary, None, np.empty(0), directions)
        vetoes = self._vetoes = self._vetoes or Vetoes(summary, self._features)
        thresholds = np.concatenate([*map(vetoes.thresholds, others.centres, others.counts)])
        return _Gate(self._own, summary, vetoes, thresholds, directions)


class PassLearner:
    """Serves one place, from one thread at a time. What `fit` returns depends on its arguments."""

    def __init__(self, summaries: Summaries, chooser: Learner, defects: bool) -> None:
        """`chooser` tells several passing classes apart, and is shown no others."""
        self._summaries, self._chooser = summaries, chooser
        self._passing = PerClass(lambda adds: _Against(adds, summaries, defects))

    def fit(
        self, classes: Classes, passing: Collection[str], strictness: float
    ) -> PassCheck | None:
        """None where no taught class passes."""
        own = {label: adds for label, adds in sorted(classes.items()) if label in passing}
        rest = {label: adds for label, adds in sorted(classes.items()) if label not in passing}
        against = self._passing.of(own)
        if not own:
            return None
        summaries = dict(zip(sorted(classes), self._summaries.of(classes), strict=True))
        others = Others([summaries[label] for label in rest]) if rest else None
        gates = {
            label: one.gate(summaries[label], rest, others)
            for label, one in zip(own, against, strict=True)
        }
        chooser = self._chooser.fit(own, _USUAL_STRICTNESS) if len(own) > 1 else None
        return PassCheck(gates, chooser, others, self._summaries, strictness)
