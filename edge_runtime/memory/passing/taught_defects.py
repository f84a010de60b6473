"""Defects that were taught with no mask, as bad parts.

A bad part's defect is taken to be in its worst patches. What the bank leaves unexplained of such a
patch is a direction, and a new patch that goes further that way than good parts do is a like
defect, even where it is within the limit.
"""

from collections.abc import Sequence

import numpy as np

from edge_runtime.memory.blob import content_of
from edge_runtime.memory.detail import Scale, decoded
from edge_runtime.memory.passing.passing_class import DefectCheck
from edge_runtime.memory.passing.patch_bank import Measured, PatchBank
from edge_runtime.memory.records import Add
from edge_runtime.memory.vectors import Floats, squares, unit

_PATCHES = 3
_NEARLY_WORST, _VISIBLE = 0.75, 0.95
"""A patch is taken for the defect only if it is nearly the picture's worst at any scale, and
reaches this share of the limit. Below that lie the worst patches of good parts."""
_EARLY, _PLAIN = 0.6, 1.3
"""A patch that a record only just kept may be one that all good parts have, and that none of their
records kept. So past this share of the kept patches, it must be plainly beyond the limit."""
_MARGIN = 1.5
"""Times the furthest that any good example goes in a defect's direction."""
_SHARE = 0.5
"""A like defect goes at least this share of the way that the taught one does,"""
_LEAST, _MOST = 0.35, 0.6
"""kept between these shares of the bank's limit."""


def directions_of(adds: Sequence[Add], check: DefectCheck) -> list[Floats]:
    """For each scale, rows whose product with a residual is over 1 for a defect like these."""
    found: list[list[Floats]] = [
        [bank.good_residuals[:0].astype(np.float32)] for bank in check.banks
    ]
    for add in adds:
        detail = decoded(content_of(add.detail))
        if not detail or detail.layout != check.layout:
            continue
        if check.whole(add.embedding, detail) < check.same_kind:
            measured = check.measure(detail)
            worst = max(float(one.distances.max()) for one in measured)
            least = max(_NEARLY_WORST * worst, _VISIBLE)
            for rows, one, scale in zip(found, measured, detail.scales, strict=True):
                rows.append(_defect_in(one, scale, least))
    return [_scaled(np.vstack(rows), bank) for rows, bank in zip(found, check.banks, strict=True)]


def _defect_in(one: Measured, scale: Scale, least: float) -> Floats:
    """The residuals of the patches that are taken for the defect."""
    distances = one.distances[one.worst]
    is_late = (one.worst > _EARLY * len(scale.patches)) & (not scale.columns)
    candidates = np.flatnonzero(distances > np.where(is_late, max(least, _PLAIN), least))
    return one.residuals[candidates[np.argsort(-distances[candidates], kind="stable")[:_PATCHES]]]


def _scaled(residuals: Floats, bank: PatchBank) -> Floats:
    if not len(residuals):
        return residuals
    directions, lengths = unit(residuals), np.sqrt(squares(residuals))
    good = (directions @ bank.good_residuals.astype(np.float32).T).max(axis=1)
    limits = np.maximum(_MARGIN * good, (_SHARE * lengths).clip(_LEAST, _MOST))
    # A patch that good parts have too is no defect.
    rows: Floats = (directions / limits[:, None])[lengths > limits]
    return rows


def likeness(one: Measured, directions: Floats) -> Floats:
    """For each of `one.worst`: over 1 where it is like a taught defect."""
    products: Floats = np.vecdot(one.residuals[:, None], directions).max(axis=1, initial=0)
    return products
