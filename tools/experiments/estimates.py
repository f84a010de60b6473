"""How far to trust `evaluate` with no folder: its estimate, and the mislabels that it flags.

    python -m tools.experiments.estimates FOLDER...

Each FOLDER holds `train` and `test`, each with class folders.
"""

from pathlib import Path

import click
import numpy as np

from edge_runtime.cli.common import table
from edge_runtime.memory.insight import examine
from edge_runtime.settings.model import ModelSettings
from edge_runtime.station.evaluation.scores import balanced_accuracy
from tools.experiments.images import DEFAULT, Extractor, answers, as_classes, by_label, drawn
from tools.experiments.shots import burst_shot

BURSTS, SHOTS, DRAWS, MOST_BURST_CLASSES = 10, 5, 5, 10
PLANTED_SHARE = 0.05


def insight(extractor, pairs):
    return examine(as_classes(pairs), DEFAULT, extractor.space, DEFAULT.strictness)


def estimated(extractor, pairs):
    recalls = [one.recall for one in insight(extractor, pairs).classes]
    return np.mean([recall for recall in recalls if recall is not None])


def measured(extractor, pairs, test):
    return balanced_accuracy((t, a.label) for t, a in answers(extractor.fit(pairs), test))


def at_random(extractor, pairs, rng):
    """Plain five-fold cross-validation, which knows nothing of bursts."""
    folds = list(zip(pairs, rng.permutation(len(pairs)) % 5, strict=True))
    parts = ([[p for p, f in folds if (f == k) == held] for held in (0, 1)] for k in range(5))
    return np.mean([measured(extractor, taught, held) for taught, held in parts])


def compared(extractor, pairs, test, rng):
    folded = at_random(extractor, pairs, rng)
    return folded, estimated(extractor, pairs), measured(extractor, pairs, test)


def mislabelled(extractor, pairs, rng):
    """How many labels are made wrong, how many of those are flagged, and how many others."""
    labels, pairs = list(by_label(pairs)), list(pairs)
    planted = set()
    for index in rng.permutation(len(pairs))[: round(PLANTED_SHARE * len(pairs))]:
        label, sample = pairs[index]
        pairs[index] = str(rng.choice([other for other in labels if other != label])), sample
        planted.add(sample.source.hex())
    flagged = {suspect.id for suspect in insight(extractor, pairs).mislabels}
    return len(planted), len(flagged & planted), len(flagged - planted)


@click.command(help=__doc__)
@click.argument("folders", nargs=-1, required=True, type=Path)
def main(folders):
    extractor = Extractor(ModelSettings(accelerator="cpu"))
    estimates, mislabels = [], []
    for folder in folders:
        rng = np.random.default_rng(0)
        train, test = (extractor.folder(folder / part) for part in ("train", "test"))
        lessons = {"all": [train]}
        if len(by_label(train)) <= MOST_BURST_CLASSES:
            shots = extractor.shots(folder / "train", burst_shot, SHOTS)
            lessons["bursts"] = [
                [
                    (label, shot)
                    for label, s in drawn(train, BURSTS, rng)
                    for shot in shots[s.source]
                ]
                for _ in range(DRAWS)
            ]
        for name, draws in lessons.items():
            shares = np.mean([compared(extractor, pairs, test, rng) for pairs in draws], axis=0)
            estimates.append((folder.name, name, *(f"{100 * share:.1f}" for share in shares)))
        mislabels.append((folder.name, len(train), *mislabelled(extractor, train, rng)))
    print(table(("Set", "Taught", "Random folds", "Estimate", "On test"), estimates), end="\n\n")
    print(
        table(("Set", "Examples", "Made wrong", "Of those, flagged", "Others flagged"), mislabels)
    )


if __name__ == "__main__":
    main()
