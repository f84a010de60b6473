"""The model, the accelerator and the camera."""

import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from edge_runtime.box.checks.diagnosis import Box, Diagnosis
from edge_runtime.box.checks.machine import file_system
from edge_runtime.cameras.camera import CONNECTING
from edge_runtime.cameras.genicam import discovery
from edge_runtime.cameras.sources import NoCamera, open_camera, public_source
from edge_runtime.vision.cpu import CpuEmbedder
from edge_runtime.vision.embedder import open_named
from edge_runtime.vision.images import prepare
from edge_runtime.vision.model import obtain
from edge_runtime.web.exposure import ADVICE, exposure_of

_CONNECT_S = 20
_PREVIEW_SIZE = 224
_SHARES = ("nfs", "nfs4", "cifs", "smb3", "fuse.sshfs")


def model(box: Box) -> Iterator[Diagnosis]:
    settings = box.settings
    named = [one["name"] for one in box.status.get("models", ()) if one["recipes"]]
    for name in dict.fromkeys(name or settings.model.name for name in named or [None]):
        found = obtain(settings.model.choosing(name), settings.data)
        CpuEmbedder(found, 1).close()
        yield Diagnosis("ok", f"{found.space.name} runs, from {found.path}")


def accelerator(box: Box) -> Iterator[Diagnosis]:
    settings = box.settings
    if box.running:
        yield Diagnosis("ok", f"{box.status['accelerator']}: {box.status['accelerator_reason']}")
        return
    with closing(open_named(settings.model, None, settings.data)) as embedder:
        yield Diagnosis("ok", f"{embedder.accelerator}: {embedder.reason}")


def camera(box: Box) -> Iterator[Diagnosis]:
    settings = box.settings.camera
    name = public_source(settings)
    kind, target = settings.split_source()
    if kind == "folder" and file_system(Path(target)) in _SHARES:
        advice = "have the camera upload to this box"
        yield Diagnosis("fail", f"{target} is a network share, where no file is noticed; {advice}")
    if box.running and box.status["camera"]["source"] != name:
        yield Diagnosis("warn", f"the daemon still uses its old source; restart it to use {name}")
    elif not name:
        yield Diagnosis("warn", NoCamera.fault)
    elif box.running:
        fault = box.status["camera"]["fault"]
        yield Diagnosis("fail", fault) if fault else Diagnosis("ok", f"{name} is ready")
    else:
        yield from _try_camera(box, name)


def cameras(box: Box) -> Iterator[Diagnosis]:
    found = discovery.listed()
    for one in found:
        text = f"genicam:{one.serial} is {one.vendor} {one.model}, {one.protocol}, at {one.address}"
        problem = discovery.subnet_problem(one.address)
        yield Diagnosis("warn", f"{text}, but {problem}") if problem else Diagnosis("ok", text)
    if not found:
        advice = (
            "check its cable and power, that it shares a subnet with this box, and the firewall"
        )
        yield Diagnosis("warn", f"no GenICam camera answers; {advice}")


def _try_camera(box: Box, name: str) -> Iterator[Diagnosis]:
    settings = box.settings.camera
    with closing(open_camera(settings)) as opened:
        deadline = time.monotonic() + _CONNECT_S
        while (opened.fault or "").endswith(CONNECTING) and time.monotonic() < deadline:
            time.sleep(0.05)
        if fault := opened.fault:
            yield Diagnosis("fail", fault)
            return
        if settings.split_source()[0] == "folder":
            yield Diagnosis("ok", f"{name} can be watched")
            return
        if settings.trigger == "hardware":
            yield Diagnosis(
                "ok", f"{name} gave whole frames, and waits for {settings.trigger_line}"
            )
            if not settings.missed_counter:
                yield Diagnosis("warn", "set missed_counter, or ignored pulses go unnoticed")
            return
        asked = time.monotonic()
        frame = opened.grab(asked, asked + settings.deadline_ms / 1000)
        waited = 1000 * (time.monotonic() - asked)
    picture = prepare(frame.image, _PREVIEW_SIZE, None)
    yield Diagnosis(
        "ok", f"{name} gave {picture.width} x {picture.height} pixels in {waited:.0f} ms"
    )
    if exposure := exposure_of(picture):
        yield Diagnosis("warn", ADVICE[exposure])
