"""One passing class's own tests. They are a function of its examples and nothing else."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edge_runtime.memory.blob import content_of
from edge_runtime.memory.detail import Detail, decoded
from edge_runtime.memory.features import Features
from edge_runtime.memory.passing.lighting import Lighting
from edge_runtime.memory.passing.patch_bank import Measured, PatchBank
from edge_runtime.memory.passing.whole_region import WholeRegion
from edge_runtime.memory.records import Add
from edge_runtime.memory.vectors import embeddings_of

FEWEST = 5
"""A class of fewer examples does not pass."""
ENOUGH = 50
"""With this many, more examples move the limits little."""
_BANKED = 100
_HARDEST = 60
"""Of the examples with detail beyond `_BANKED`, those that the others explain worst."""

# How many standard deviations each limit lies above the median.
_WHOLE_ALONE = 2.1
_WHOLE = 4.0

# Each test adds false rejects. The finest patches find most defects, so the others get more room.
_COARSER_MARGIN = 1.08
_WHOLE_MARGIN = 1.3


class Standing(NamedTuple):
    """What a passing class has to go by."""

    examples: int
    detailed: int
    """The examples that have detail."""
    checks_defects: bool
    odd: tuple[bytes, ...]
    """The ids of examples that are far from all the others. They do not move the limits."""
    is_outdated: bool
    """It was taught for the defect check, but too little of its detail can still be used."""

    @property
    def can_pass(self) -> bool:
        return self.examples >= FEWEST and not self.is_outdated

    @property
    def wanted(self) -> int:
        """How many more examples would help."""
        return max(ENOUGH - (self.detailed if self.checks_defects else self.examples), 0)


class DefectCheck:
    """The tests that need detail. Its whole-region test reads the evenly lit picture."""

    def __init__(self, examples: Sequence[tuple[Add, Detail]], features: Features) -> None:
        self.layout = examples[0][1].layout
        self.lighting = Lighting([detail for _, detail in examples])
        self._fit(examples[:_BANKED], features)
        if further := examples[_BANKED:]:
            worst = [self._deviation(add.embedding, detail) for add, detail in further]
            hardest = np.argsort(worst, kind="stable")[::-1][:_HARDEST]
            self._fit([*examples[:_BANKED], *(further[index] for index in hardest)], features)

    def _fit(self, examples: Sequence[tuple[Add, Detail]], features: Features) -> None:
        embeddings = [detail.embedding or add.embedding for add, detail in examples]
        self._whole = WholeRegion(embeddings, features, _WHOLE, _WHOLE_MARGIN)
        self.same_kind = self._whole.same_kind
        by_scale = zip(*(detail.scales for _, detail in examples), strict=True)
        self.banks = [
            PatchBank(scales, self._whole.burst_of, _COARSER_MARGIN if number else 1)
            for number, scales in enumerate(by_scale)
        ]
        odd = {*self._whole.odd, *(index for bank in self.banks for index in bank.odd)}
        self.odd = tuple(examples[index][0].id for index in sorted(odd))

    def whole(self, embedding: bytes, detail: Detail) -> float:
        return float(self._whole.deviations([detail.embedding or embedding])[0])

    def measure(self, detail: Detail) -> list[Measured]:
        pairs = zip(self.banks, detail.scales, strict=True)
        return [bank.measure(scale) for bank, scale in pairs]

    def _deviation(self, embedding: bytes, detail: Detail) -> float:
        return max(self.whole(embedding, detail), *(one.deviation for one in self.measure(detail)))


class PassingClass:
    def __init__(self, adds: Sequence[Add], features: Features, defects: bool) -> None:
        embeddings = embeddings_of(adds)
        self.embeddings = frozenset(embeddings)
        self.whole = WholeRegion(embeddings, features, _WHOLE_ALONE)
        """Decides alone where there is no defect check."""
        detailed = _detailed(adds, features)
        # A few corrections must not become all that a large class is known by.
        needed = max(FEWEST, min(len(adds) / 2, ENOUGH)) if defects else np.inf
        self.defects = DefectCheck(detailed, features) if len(detailed) >= needed else None
        is_outdated = len(detailed) < needed <= sum(add.detail is not None for add in adds)
        odd = self.defects.odd if self.defects else tuple(adds[i].id for i in self.whole.odd)
        self.standing = Standing(
            len(adds), len(detailed), self.defects is not None, odd, is_outdated
        )


def _detailed(adds: Sequence[Add], features: Features) -> list[tuple[Add, Detail]]:
    """Those of the most common layout."""
    found = [
        (add, detail)
        for add in adds
        if (detail := decoded(content_of(add.detail))) and detail.layout[0] in (0, features.size)
    ]
    usual = Counter(detail.layout for _, detail in found).most_common(1)
    return [(add, detail) for add, detail in found if detail.layout == usual[0][0]]
