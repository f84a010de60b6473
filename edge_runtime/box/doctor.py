"""Runs every check, whatever the others find."""

import os
import pwd
from collections.abc import Callable, Iterator
from pathlib import Path

from edge_runtime.box import instances
from edge_runtime.box.checks import inspection, machine, network
from edge_runtime.box.checks.diagnosis import Box, Diagnosis
from edge_runtime.box.service import in_a_release
from edge_runtime.errors import EdgeRuntimeError
from edge_runtime.settings.schema import SERVICE_DATA, Settings
from edge_runtime.station.control.opening import open_station

_CHECKS: tuple[Callable[[Box], Iterator[Diagnosis]], ...] = (
    machine.service,
    inspection.model,
    inspection.accelerator,
    inspection.camera,
    machine.disk,
    machine.clock,
    network.ports,
    network.certificates,
    network.broker,
)


def _become_the_service() -> None:
    """Root can open any camera and file, so what it finds says nothing about the service."""
    user = pwd.getpwnam(instances.USER)
    os.initgroups(user.pw_name, user.pw_gid)
    os.setgid(user.pw_gid)
    os.setuid(user.pw_uid)
    os.chdir("/")
    os.environ.update(HOME=user.pw_dir, XDG_CACHE_HOME=f"/var/cache/{instances.USER}")


def _is_forbidden(folder: Path) -> bool:
    return folder.exists() and not os.access(folder, os.X_OK)


def _failure(error: EdgeRuntimeError | OSError) -> Diagnosis:
    advice = "; check the path, and who may read it" if isinstance(error, OSError) else ""
    return Diagnosis("fail", f"{error}{advice}")


def examine(settings: Settings, list_cameras: bool = False) -> Iterator[tuple[str, Diagnosis]]:
    """Each diagnosis with its check's name. Under sudo, the process becomes the service's user."""
    if settings.data == SERVICE_DATA and settings.file is None and _is_forbidden(SERVICE_DATA):
        raise EdgeRuntimeError("only root may check the service; run the command with sudo")
    instance = next((one for one in instances.installed() if one.config == settings.file), None)
    if instance and os.geteuid() == 0 and in_a_release():
        _become_the_service()
    box = Box(settings, instance, {})
    try:
        with open_station(settings, read_only=True) as station:
            box = box._replace(status=station.health.status().as_json())
    except (EdgeRuntimeError, OSError) as error:
        yield "station", _failure(error)
    for check in (*_CHECKS, *[inspection.cameras] * list_cameras):
        try:
            yield from ((check.__name__, diagnosis) for diagnosis in check(box))
        except (EdgeRuntimeError, OSError) as error:
            yield check.__name__, _failure(error)
    camera_fault = box.status.get("camera", {}).get("fault")
    for problem in box.status.get("problems", ()):
        if not (camera_fault and camera_fault in problem):
            yield "station", Diagnosis("fail", problem)
