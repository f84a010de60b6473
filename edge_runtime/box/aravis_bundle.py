"""Copies this machine's Aravis for a box with no internet. It has no wheel."""

import platform
import re
import shutil
import subprocess
from pathlib import Path

import psutil

from edge_runtime.cameras.genicam import aravis
from edge_runtime.errors import UsageError

_ON_EVERY_BOX = re.compile(r"lib(c|m|z|dl|rt|resolv|pthread|gcc_s|stdc\+\+)\.so\..*")
"""Wheels rely on these too."""


def _needed_by(library: Path) -> list[Path]:
    listing = subprocess.check_output(["ldd", library], text=True)
    return [Path(path) for path in re.findall(r"=> (/\S+)", listing)]


def copy_aravis(into: Path, machine: str) -> None:
    """With the libraries that it needs, numbered in the order in which they can be loaded."""
    if machine != platform.machine():
        raise UsageError(f"--genicam copies this machine's Aravis; make the bundle on {machine}")
    aravis.library()
    mapped = (Path(one.path) for one in psutil.Process().memory_maps())
    own = next(path for path in mapped if aravis.LIBRARY in path.name)
    wanted = [path for path in (own, *_needed_by(own)) if not _ON_EVERY_BOX.fullmatch(path.name)]
    into.mkdir()
    # ldd lists indirect needs too, so a library's list is longer than each of its needs' lists.
    for number, path in enumerate(sorted(wanted, key=lambda path: len(_needed_by(path)))):
        shutil.copyfile(path, into / f"{number:02}-{path.name}")
