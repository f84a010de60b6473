"""Which records a class can do without.

A class keeps some images of each cluster, then those that together best stand for all, then its
corrections: the images that would be misjudged if only the others were kept. The choice is the
same under either method, so that switching afterwards loses nothing.
"""

from collections.abc import Sequence

import numpy as np

from edge_runtime.memory.classifier import Classes
from edge_runtime.memory.clusters import clusters_of
from edge_runtime.memory.discriminant import Discriminant, LinearRule
from edge_runtime.memory.features import Features
from edge_runtime.memory.generic import generic_of
from edge_runtime.memory.records import Add
from edge_runtime.memory.space import Space
from edge_runtime.memory.summary import Summaries
from edge_runtime.memory.vectors import TINY, distances, embeddings_of
from edge_runtime.settings.learner import LearnerSettings

_CANDIDATES = 512
_FOR_CORRECTIONS = 0.25
_FROM_EACH_CLUSTER = 2
_WIDTH = 0.5
"""Of the mean distance in a class: within this, one image can stand for another."""


def redundant(classes: Classes, keep: int, settings: LearnerSettings, space: Space) -> list[Add]:
    """The adds to revoke so that no class has more than `keep`."""
    large = {label: adds for label, adds in classes.items() if len(adds) > keep}
    if not large:
        return []
    features = Features(space, generic_of(space))
    # Examples with detail stay before all others, or the defect check could be lost.
    spare = list[Add]()
    for label, adds in large.items():
        if len(detailed := [add for add in adds if add.has_detail]) >= keep:
            spare += [add for add in adds if not add.has_detail]
            large[label] = detailed
    typical = keep - int(keep * _FOR_CORRECTIONS)
    indices = {label: _herd(adds, [], typical, features) for label, adds in large.items()}
    cores = {label: [adds[i] for i in sorted(indices[label])] for label, adds in large.items()}
    model = Discriminant(Summaries(space)).model({**classes, **cores}, settings.strictness)
    for owner, label in enumerate(sorted(classes)):
        if label in large:
            adds = large[label]
            first = [index for index, add in enumerate(adds) if add.has_detail]
            first = first if len(first) < keep else []
            wanted = first + indices[label] + _misjudged(adds, owner, model)
            chosen = list(dict.fromkeys(wanted))[:keep]
            kept = set(_herd(adds, chosen, keep, features))
            spare += [add for index, add in enumerate(adds) if index not in kept]
    return spare


def _misjudged(adds: Sequence[Add], owner: int, model: LinearRule) -> list[int]:
    """Latest first, since a correction follows the teaching that it corrects."""
    indices: list[int] = np.flatnonzero(model.difficulty(owner, embeddings_of(adds)) > 1).tolist()
    return sorted(indices, key=lambda index: adds[index].order, reverse=True)


def _herd(adds: Sequence[Add], chosen: list[int], count: int, features: Features) -> list[int]:
    """Extends `chosen`, each time by an image from where the choice is thinnest for the class."""
    pool = list(dict.fromkeys([*chosen, *range(min(len(adds), max(_CANDIDATES, count)))]))
    embeddings = [adds[index].embedding for index in pool]
    rows = features.of(embeddings)
    table = distances(rows, rows)
    likeness = np.exp(-table / (_WIDTH * table.mean() + TINY))
    wanted = likeness.mean(axis=1)
    picks = list(range(len(chosen)))
    if not chosen:
        rarer = clusters_of(embeddings, rows)[1:]
        members = [member for cluster in rarer for member in cluster.members[:_FROM_EACH_CLUSTER]]
        picks = list(dict.fromkeys(map(embeddings.index, members)))[: count // 2]
    covered = likeness[picks].sum(axis=0)
    while len(picks) < count:
        gain = wanted - covered / (len(picks) + 1)
        gain[picks] = -np.inf
        picks.append(int(gain.argmax()))
        covered += likeness[picks[-1]]
    return [pool[pick] for pick in picks]
