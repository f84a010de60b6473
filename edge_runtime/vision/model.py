"""Finds the model that the settings ask for, and builds it on first use. Cheap to import."""

import hashlib
import logging
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec
import platformdirs

from edge_runtime.errors import ModelError
from edge_runtime.files import write_atomic
from edge_runtime.memory.space import Space
from edge_runtime.settings.model import ModelSettings
from edge_runtime.vision.seal import sealed_space
from edge_runtime.vision.spec import Model, ModelSpec, built_in, specs

log = logging.getLogger(__name__)


def cache_folder() -> Path:
    return platformdirs.user_cache_path("edge-runtime")


def shipped_folder() -> Path:
    """Where an offline installation has its models."""
    return Path(sys.prefix, "share", "edge-runtime")


def model_folder(data: Path) -> Path:
    return data / "model"


def space_of(settings: ModelSettings) -> Space:
    """A built-in model need not be built for this."""
    if settings.file:
        return _from_file(settings.file, settings)[0].space
    return specs()[settings.name].space


def obtain(settings: ModelSettings, data: Path | None) -> Model:
    """Leaves a copy in the data folder, if there is one, so that a backup holds the model too."""
    if settings.file:
        model, content = _from_file(settings.file, settings)
        kept = _keep(content, _name_by_content(content), data)
        return msgspec.structs.replace(model, path=kept or model.path)
    spec = specs()[settings.name]
    path, content = next(_built(spec, data), (None, b""))
    if path is None:
        from edge_runtime.vision.export.build import export

        log.warning("Building the model %s. This is done once.", spec.title)
        content = export(spec)
        path = _write(cache_folder() / spec.file_name, content)
    if not (path and data and path.parent == model_folder(data)):
        path = _keep(content, spec.file_name, data) or path
    if path is None:
        raise ModelError(
            f"the model cannot be stored in {cache_folder()} or in the data folder; "
            "make one of them writable"
        )
    return built_in(path, spec)


def is_built(spec: ModelSpec, data: Path) -> bool:
    return any((folder / spec.file_name).is_file() for folder in _folders(data))


def install(spec: ModelSpec, content: bytes, data: Path) -> Path:
    """Puts an exported model where `obtain` finds it, for this data folder and for others."""
    path = model_folder(data) / spec.file_name
    write_atomic(path, content, 0o644)
    _write(cache_folder() / path.name, content)
    return path


def read_model(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise ModelError(f"the model {path} cannot be read: {error.strerror}") from None


def exported_model(path: Path, content: bytes) -> Model | None:
    """None where `content` did not come from `edge-runtime model export`."""
    try:
        name = sealed_space(content)
        if name is None and _is_misnamed(path.name, content):
            raise ModelError("it is damaged or cut short")
    except ModelError as error:
        raise ModelError(f"{path} cannot be used, as {error}; export or copy it again") from None
    if name is None:
        return None
    for spec in specs().values():
        if spec.space.name == name:
            return built_in(path, spec)
    raise ModelError(f"{path} is the model {name}, which this release does not know; upgrade")


def _name_by_content(content: bytes) -> str:
    return f"own-{hashlib.sha256(content).hexdigest()[:16]}.tflite"


def _is_misnamed(name: str, unsealed: bytes) -> bool:
    """Whether a file has a name that this module gives, but not the content that goes with it."""
    if re.fullmatch(r"own-[0-9a-f]{16}\.tflite", name):
        return name != _name_by_content(unsealed)
    return any(name == spec.file_name for spec in specs().values())


def _from_file(path: Path, settings: ModelSettings) -> tuple[Model, bytes]:
    try:
        content = read_model(path)
    except ModelError as error:
        raise ModelError(
            f"{error}. Correct `file` in [model]; a box that has used it holds a copy in the "
            "`model` folder of its data"
        ) from None
    if exported := exported_model(path, content):
        return exported, content
    from edge_runtime.vision.own_model import describe

    return describe(path, content, settings), content


def _folders(data: Path | None) -> list[Path]:
    return ([model_folder(data)] if data else []) + [shipped_folder(), cache_folder()]


def _built(spec: ModelSpec, data: Path | None) -> Iterator[tuple[Path, bytes]]:
    for folder in _folders(data):
        path = folder / spec.file_name
        try:
            content = path.read_bytes()
            if sealed_space(content) == spec.space.name:
                yield path, content
                continue
        except OSError:
            continue
        except ModelError:
            pass
        log.warning("%s is damaged or outdated, and is not used", path)


def _keep(content: bytes, name: str, data: Path | None) -> Path | None:
    if data is None or not data.is_dir():
        return None
    path = model_folder(data) / name
    with suppress(OSError):
        if path.read_bytes() == content:
            return path
    return _write(path, content)


def _write(path: Path, content: bytes) -> Path | None:
    try:
        write_atomic(path, content, 0o644)
    except OSError:
        return None
    return path
