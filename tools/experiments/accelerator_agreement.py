"""Teaches on the CPU, and compares the answers of the CPU and of an accelerator on that memory.

FOLDER holds `train` and `test`, each with class folders. A class named `good` is set to pass, so
that the defect check runs too. The box's own memory is not touched.
"""

import logging
import tempfile
import threading
from functools import partial
from pathlib import Path

import click
from msgspec.structs import replace

from edge_runtime.api import Sensor
from edge_runtime.cli.common import table
from edge_runtime.image_paths import find_images
from edge_runtime.settings.loading import load_settings
from edge_runtime.settings.schema import Settings
from edge_runtime.vision.spec import specs
from tools.benchmarks.common import median, milliseconds

LEAST_AGREEMENT = 0.99


def warmed_up(box, image):
    """The median time for `image`, once the patch networks have moved to where they will run."""
    box.classify(image)
    for thread in threading.enumerate():
        if thread.name == "offloading":
            thread.join()
    return median(milliseconds(partial(box.classify, image), 9))


@click.command(help=__doc__)
@click.argument("folder", type=Path)
@click.option("--config", type=Path, help="Settings whose [model] and [learner] to use.")
@click.option("--accelerator", help="[default: as set]")
@click.option("--model", type=click.Choice(specs()), help="[default: as set]")
def main(folder, config, accelerator, model):
    logging.basicConfig(format="%(message)s")
    logging.getLogger("edge_runtime.vision.offloading").setLevel(logging.INFO)
    given, answers, rows = load_settings(config), {}, []
    with tempfile.TemporaryDirectory() as data:
        for name in ("cpu", accelerator or given.model.accelerator):
            chosen = replace(given.model.choosing(model), accelerator=name)
            settings = Settings(data=Path(data), model=chosen, learner=given.learner)
            with Sensor(config=settings) as box:
                embedder = box.sampler.embedder(box.recipe())
                if (runs_on := embedder.accelerator) in answers:
                    raise click.UsageError(f"that is the CPU too, as {embedder.reason}")
                if not answers and "good" in box.learn(folder / "train").classes:
                    box.set_class("good", verdict="pass")
                taken = warmed_up(box, next(find_images(folder / "test")).read_bytes())
                found = answers[runs_on] = list(box.classify_all(folder / "test"))
            right = sum(one.nearest == Path(one.image).parent.name for one in found)
            passed = sum(one.verdict == "pass" for one in found)
            rows.append((runs_on, len(found), right, passed, f"{taken:.1f}"))
    print(table(("Runs on", "Images", "Nearest is right", "Passed", "ms an image"), rows))
    pairs = list(zip(*answers.values(), strict=True))
    same = sum((a.label, a.nearest) == (b.label, b.nearest) for a, b in pairs)
    scores = max(abs(a.score - b.score) for a, b in pairs)
    deviations = max(abs(a.deviation / b.deviation - 1) if b.deviation else 0 for a, b in pairs)
    print(
        f"{same} of {len(pairs)} answers are the same. Scores differ by up to {scores:.3f}, and "
        f"deviations by up to {deviations:.1%}."
    )
    if same < LEAST_AGREEMENT * len(pairs):
        raise click.ClickException(f"that is under {LEAST_AGREEMENT:.0%}")


if __name__ == "__main__":
    main()
