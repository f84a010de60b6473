"""The defect check against PatchCore: from a frame to a verdict, and from 50 images to a line.

With --sets, it instead prints the peer's accuracy on each set in that folder, to show that the
script is a faithful one.
"""

import json
import os
import subprocess
import tempfile
from collections import defaultdict
from contextlib import ExitStack
from functools import partial
from operator import methodcaller
from pathlib import Path

import click
import cv2
import huggingface_hub
import numpy as np

from edge_runtime.api import Sensor
from edge_runtime.settings.model import ModelSettings
from edge_runtime.settings.schema import Settings
from edge_runtime.station.evaluation.scores import auroc, escapes_at
from tools.benchmarks.common import median, milliseconds, show
from tools.benchmarks.jpeg import QUALITY, SIZES, drawn
from tools.benchmarks.peers import environments

WEIGHTS = "timm/wide_resnet50_2.tv_in1k", "model.safetensors"
REVISION = "343c5fa59ca8a131e0cdf42144a641b36a0387c2"
RUNTIMES = ("onnxruntime", "openvino")
TAUGHT, SHOWN = 50, 3


class PatchCore:
    def __init__(self, stack, runtime, threads):
        weights = huggingface_hub.hf_hub_download(*WEIGHTS, revision=REVISION)
        script = environments.HERE / "patchcore.py"
        self._process = stack.enter_context(
            subprocess.Popen(
                [environments.python_of("a"), script, weights, runtime, str(threads)],
                stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True,
                env=environments.QUIET | {"OPENBLAS_NUM_THREADS": str(threads)},
            )
        )  # fmt: skip
        self._process.stdout.readline()  # Its start must not take the core from a contender.

    def _ask(self, **request):
        print(json.dumps(request), file=self._process.stdin, flush=True)
        return json.loads(self._process.stdout.readline())

    def teach(self, folder):
        return self._ask(teach=str(folder))

    def times(self, folder, raw):
        return [taken for taken, _ in self._ask(inspect=str(folder), raw=raw)]

    def scores(self, folder):
        return [score for _, score in self._ask(inspect=str(folder), raw=False)]


class Ours:
    def __init__(self, stack, model, threads):
        self._stack = stack
        self._model = ModelSettings(name=model, accelerator="cpu", threads=threads)
        self.passed = []

    def teach(self, folder):
        """On a new box each time."""
        data = Path(self._stack.enter_context(tempfile.TemporaryDirectory()))
        settings = Settings(data=data, model=self._model)
        self._sensor = self._stack.enter_context(Sensor(config=settings))
        # Loads the networks, as the peer has.
        self._sensor.sampler.observe(drawn("gear", 0, SIZES["VGA"]), self._sensor.recipe())

        def until_it_inspects():
            self._sensor.learn(folder, "good")
            self._sensor.set_class("good", verdict="pass")
            self._sensor.classify(next(folder.iterdir()))

        return milliseconds(until_it_inspects)[0]

    def times(self, folder, raw):
        images = [cv2.imread(str(p)) if raw else p.read_bytes() for p in sorted(folder.iterdir())]
        self.passed.append(self._sensor.classify(images[-1], bgr=True).verdict == "pass")
        classify = partial(self._sensor.classify, bgr=True)
        return [milliseconds(partial(classify, image))[0] for image in images]


def washers(folder, seeds, size):
    folder.mkdir()
    for seed in seeds:
        cv2.imwrite(str(folder / f"{seed}.jpg"), drawn("washer", seed, size), QUALITY)
    return folder


def in_turns(contenders, rounds, timed):
    taken = defaultdict(list)
    for _ in range(rounds):
        for name, contender in contenders.items():
            taken[name] += timed(contender)
    return {name: median(ms) for name, ms in taken.items()}


def speed(stack, models, threads, rounds):
    scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    contenders = {name: Ours(stack, name, threads) for name in models}
    contenders |= {name: PatchCore(stack, name, threads) for name in RUNTIMES}
    train = washers(scratch / "train", range(TAUGHT), SIZES["VGA"])
    times = {f"Teach {TAUGHT}": in_turns(contenders, rounds, lambda one: [one.teach(train)])}
    for title, size in SIZES.items():
        folder = washers(scratch / title, range(100, 100 + SHOWN), size)
        for kind in ("raw", "JPEG"):
            timed = methodcaller("times", folder, kind == "raw")
            times[f"{title}, {kind}"] = in_turns(contenders, rounds, timed)
    show(
        f"Milliseconds on {threads} threads, and the faster PatchCore's time over ours",
        ("", *contenders, *(f"x {name}" for name in models)),
        (
            (job, *ms.values(), *(min(ms[peer] for peer in RUNTIMES) / ms[name] for name in models))
            for job, ms in times.items()
        ),
    )
    for name in models:
        print(
            f"{name} passed {np.mean(contenders[name].passed):.0%} of the frames it was timed on."
        )


def accuracy(stack, sets, threads):
    peer, figures = PatchCore(stack, "openvino", threads), {}
    for folder in sorted(sets.iterdir()):
        peer.teach(folder / "train" / "good")
        scores = {kind.name: peer.scores(kind) for kind in (folder / "test").iterdir()}
        good, bad = scores.pop("good"), [score for own in scores.values() for score in own]
        figures[folder.name] = 100 * auroc(good, bad), 100 * escapes_at(0.05, good, bad)
    figures["mean"] = tuple(np.mean(list(figures.values()), axis=0).tolist())
    head = ("Set", "AUROC", "Escapes at 5% false rejects")
    show("PatchCore", head, ((name, *pair) for name, pair in figures.items()))


@click.command(help=__doc__)
@click.option("--model", "models", multiple=True, default=("default", "precise"), show_default=True)
@click.option("--threads", default=1, show_default=True)
@click.option("--rounds", default=5, show_default=True)
@click.option("--sets", type=Path, help="A folder of sets, each with train/good and test/CLASS.")
def main(models, threads, rounds, sets):
    # `learn` would otherwise use every core, whatever `threads` says.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:threads])
    with ExitStack() as stack:
        if sets:
            accuracy(stack, sets, threads)
        else:
            speed(stack, models, threads, rounds)


if __name__ == "__main__":
    main()
