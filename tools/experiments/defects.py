"""Prints the defect figures of docs/accuracy.md, and fails if one misses its requirement.

    python -m tools.experiments.defects DATA [SECTION...] [--model NAME]

DATA holds `defects/NAME` with `train/good`, `test/good`, `test/DEFECT`, `spare/DEFECT` and perhaps
`masks/DEFECT`. The section `classes` also reads `casting`, `tile`, `steel` and `photos`.
"""

import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

from collections import defaultdict
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from unittest.mock import patch

import click
import cv2
import numpy as np

from edge_runtime.inspection.results import Reason
from edge_runtime.memory.passing import limit, passing_class, patch_bank
from edge_runtime.settings.model import ModelSettings
from edge_runtime.station.evaluation.scores import auroc, escapes_at
from edge_runtime.vision.spec import specs
from tools.experiments.accuracy import line
from tools.experiments.figures import Figure
from tools.experiments.passing import Bench, changed, passed

_NEAR_MASK = 0.05
_DRAWS = 5
_NOISE = 3
_REQUIRED = {
    "AUROC": (92.5, None),
    "escapes at 5% false rejects": (None, 25),
    "bad passed": (None, 25),
    "good rejected": (None, 10),
    "spare taught: bad passed": (None, 20),
    "10 examples: bad passed": (None, 35),
    "15% more light: good rejected": (None, 15),
    "15% less light: good rejected": (None, 15),
    "spot on the defect": (75, None),
}
_ALTERNATIVES = [
    (patch_bank, {"_SPREADS": 1.6}),
    (patch_bank, {"_SPREADS": 2.4}),
    (passing_class, {"_WHOLE_MARGIN": 1.0}),
    (passing_class, {"_COARSER_MARGIN": 1.0}),
    (limit, {"_WIDEST": 0.3}),
    (limit, {"_USUAL_EXAMPLES": 40}),
    (patch_bank, {"_WORST": 1}),
    (patch_bank, {"_WORST": 8}),
    (patch_bank, {"_NEIGHBOURS": 12}),
    (patch_bank, {"_RIDGE": 0.5}),
    (patch_bank, {"_RIDGE": 4.0}),
]


def images(folder):
    return sorted(path for path in folder.rglob("*") if path.is_file())


def sets(data):
    """Each set's folder, and its good and bad test images."""
    for folder in sorted(path for path in (data / "defects").iterdir() if path.is_dir()):
        good = images(folder / "test" / "good")
        yield folder, good, [path for path in images(folder / "test") if path not in good]


def quality(inspector, good, bad):
    good, bad = inspector.decide(good), inspector.decide(bad)
    low, high = ([one.deviation for one in found] for found in (good, bad))
    return {
        "AUROC": 100 * auroc(low, high),
        "escapes at 5% false rejects": 100 * escapes_at(0.05, low, high),
        "bad passed": passed(bad),
        "good rejected": 100 - passed(good),
    }


def is_on_mask(spot, mask):
    rows, columns = np.nonzero(mask)
    apart = np.hypot(columns - spot[0] * mask.shape[1], rows - spot[1] * len(mask))
    return apart.min(initial=np.inf) <= _NEAR_MASK * mask.shape[1]


def spots(folder, paths, inspections):
    masks = [folder / "masks" / path.parent.name / f"{path.stem}.png" for path in paths]
    return [
        is_on_mask(one.spot, cv2.imread(str(mask), cv2.IMREAD_GRAYSCALE))
        for mask, one in zip(masks, inspections, strict=True)
        if one.reason == Reason.DEFECT and mask.exists()
    ]


def noisy(image, rng):
    return np.rint(image + rng.normal(0, _NOISE, image.shape)).clip(0, 255).astype(np.uint8)


def of_set(bench, folder, good_paths, bad_paths):
    taught, spare = (bench.examples(images(folder / part)) for part in ("train", "spare"))
    good, bad = bench.observed(good_paths), bench.observed(bad_paths)
    inspector, rng = bench.inspector({"good": taught}), np.random.default_rng(0)
    found = quality(inspector, good, bad)
    others = {
        "spare taught": [bench.inspector({"good": taught, "bad": spare})],
        "10 examples": [
            bench.inspector({"good": [taught[i] for i in rng.permutation(len(taught))[:10]]})
            for _ in range(_DRAWS)
        ],
        "defects off": [bench.inspector({"good": taught}, defects=False)],
    }
    for name, inspectors in others.items():
        runs = [quality(one, good, bad) for one in inspectors]
        found |= {f"{name}: {key}": np.mean([run[key] for run in runs]) for key in runs[0]}
    changes = {
        "15% more light": partial(cv2.convertScaleAbs, alpha=1.15),
        "15% less light": partial(cv2.convertScaleAbs, alpha=0.85),
        f"noise of {_NOISE} levels": partial(noisy, rng=rng),
    }
    for name, change in changes.items():
        inspections = inspector.decide(bench.observed(changed(good_paths, change)))
        found[f"{name}: good rejected"] = 100 - passed(inspections)
    if hits := spots(folder, bad_paths, inspector.decide(bad)):
        found["spot on the defect"] = 100 * np.mean(hits)
    return found


def table(bench, data):
    """Taught train/good, with no region. The mean over the sets, and each set."""
    by_set = {folder.name: of_set(bench, folder, *paths) for folder, *paths in sets(data)}
    click.echo(f"  {' '.join(by_set)}")
    for name in dict.fromkeys(name for found in by_set.values() for name in found):
        values = [found.get(name, np.nan) for found in by_set.values()]
        each = " ".join(f"{value:.0f}".replace("nan", "-") for value in values)
        yield Figure(f"{name} ({each})", np.nanmean(values), *_REQUIRED.get(name, ()))


def left_out(bench, data):
    """Each set under the constants that do best on the others: fewest bad passed, plus twice the
    good rejected."""
    runs = defaultdict(list)
    for folder, *paths in sets(data):
        taught, tried = bench.examples(images(folder / "train")), [*map(bench.observed, paths)]
        for number, (module, values) in enumerate([(None, {}), *_ALTERNATIVES]):
            with patch.multiple(module, **values) if module else nullcontext():
                runs[number].append(quality(bench.inspector({"good": taught}), *tried))
    costs = np.array(
        [[r["bad passed"] + 2 * r["good rejected"] for r in own] for own in runs.values()]
    )
    best = (costs.sum(axis=1, keepdims=True) - costs).argmin(axis=0)
    click.echo(f"  chosen: {[_ALTERNATIVES[n - 1][1] if n else 'as built' for n in best]}")
    chosen = [runs[number][index] for index, number in enumerate(best)]
    for name in chosen[0]:
        yield Figure(name, np.mean([run[name] for run in chosen]), *_REQUIRED[name])


def classes(bench, data):
    """Parts that pass, as classes that do not pass are added."""
    photos, steel = images(data / "photos"), images(data / "steel" / "train")[::30]
    for name, label in (("casting", "ok_front"), ("tile", "Free")):
        folders = {folder.name: images(folder) for folder in (data / name / "train").iterdir()}
        own = {key: bench.examples(paths) for key, paths in sorted(folders.items())}
        taught = {"good": own.pop(label)}
        paths = images(data / name / "test")
        good = bench.observed(path for path in paths if path.parent.name == label)
        bad = bench.observed(path for path in paths if path.parent.name != label)
        foreign = bench.observed(photos)
        added = {
            "nothing else": {},
            "20 steel images": {"steel": bench.examples(steel)},
            "one bad part": {"bad": next(iter(own.values()))[:1]},
            "all classes": own,
        }
        for defects in (True, False):
            title, most = f"{name}, defects {'on' if defects else 'off'}", None
            for other, more in added.items():
                inspector = bench.inspector(taught | more, defects)
                least = 92 if (name, defects, more) == ("casting", False, {}) else None
                yield Figure(f"{title}, {other}: good", passed(inspector.decide(good)), least)
                escaped = passed(inspector.decide(bad))
                yield Figure(f"{title}, {other}: bad", escaped, most=most)
                most = most if more else escaped
            few = bench.inspector({"good": taught["good"][:5]}, defects)
            yield Figure(f"{title}, 5 good examples: good", passed(few.decide(good)))
            yield Figure(f"{title}, 5 good examples: bad", passed(few.decide(bad)))
            yield Figure(f"{title}, 5 good examples: photos", passed(few.decide(foreign)), most=0)


SECTIONS = {section.__name__: section for section in (table, classes, left_out)}


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("sections", nargs=-1, type=click.Choice(list(SECTIONS)))
@click.option("--model", type=click.Choice(specs()), default="default")
def main(data, sections, model):
    bench, missed = Bench(ModelSettings(name=model)), 0
    for name in sections or SECTIONS:
        click.echo(f"{name}: {' '.join(SECTIONS[name].__doc__.split())}")
        for figure in SECTIONS[name](bench, data):
            click.echo(line(figure))
            missed += not figure.is_met
    if missed:
        raise click.ClickException(f"{missed} requirements missed")


if __name__ == "__main__":
    main()
