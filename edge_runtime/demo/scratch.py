"""The demo's main job: good parts in, a small scratch found."""

import math
from collections.abc import Callable

import cv2
import numpy as np

from edge_runtime.api import Sensor
from edge_runtime.cameras.drawing import HEIGHT, WIDTH, draw
from edge_runtime.vision.pixels import Pixels

_TAUGHT = 50
_SHOWN = 20
_LENGTH = 36
_NEAR = 0.05 * WIDTH
_METAL = 110
"""The belt is darker than this."""


def scratched_washer(seed: int) -> tuple[Pixels, tuple[int, int]]:
    """A washer with a thin scratch somewhere on its face, and the scratch's middle."""
    pixels, random = draw("washer", seed), np.random.default_rng(seed)
    metal = (cv2.GaussianBlur(pixels[..., 2], (0, 0), 3) > _METAL).astype(np.uint8)
    y, x = random.choice(np.argwhere(cv2.distanceTransform(metal, cv2.DIST_L2, 3) > _LENGTH / 2))
    angle = random.uniform(0, math.pi)
    half = np.rint([math.cos(angle) * _LENGTH / 2, math.sin(angle) * _LENGTH / 2]).astype(int)
    for offset, grey, width in ((0, 70, 2), (2, 235, 1)):  # A groove, and its lit flank.
        ends = ((np.array([x, y]) + offset + side * half).tolist() for side in (-1, 1))
        cv2.line(pixels, next(ends), next(ends), (grey,) * 3, width, cv2.LINE_AA)
    return pixels, (int(x), int(y))


def show(sensor: Sensor, say: Callable[[str], None]) -> dict[str, float]:
    """Teaches the sensor's product good washers, and inspects others. Gives the figures."""
    say(f"\nTeach {_TAUGHT} good washers, and no bad part.")
    sensor.learn((draw("washer", seed) for seed in range(_TAUGHT)), "good", bgr=True)
    sensor.set_class("good", verdict="pass")
    unseen = range(_TAUGHT, _TAUGHT + _SHOWN)
    good = list(sensor.classify_all((draw("washer", seed) for seed in unseen), bgr=True))
    pictures, middles = zip(*map(scratched_washer, unseen), strict=True)
    bad = list(sensor.classify_all(pictures, bgr=True))
    passed = sum(one.verdict == "pass" for one in good)
    caught = [
        math.dist((one.spot[0] * WIDTH, one.spot[1] * HEIGHT), middle)
        for one, middle in zip(bad, middles, strict=True)
        if one.reason == "defect" and one.spot
    ]
    located = sum(miss <= _NEAR for miss in caught)
    say(f"  {passed} of {_SHOWN} other good washers pass.")
    say(
        f"  With a scratch of {_LENGTH} by 3 pixels, {len(caught)} of {_SHOWN} fail as a defect. "
        f"In {located}, the reported spot is within {_NEAR:.0f} pixels of it."
    )
    counts = {"good_passed": passed, "scratches_caught": len(caught), "scratches_located": located}
    return {name: count / _SHOWN for name, count in counts.items()}
