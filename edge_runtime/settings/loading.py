"""Reads a settings file as people type it: any case in keys and choices, stray spaces, a BOM."""

import difflib
import os
import re
import tomllib
from pathlib import Path
from typing import Any

import msgspec
from msgspec import inspect

from edge_runtime.errors import UsageError
from edge_runtime.settings.describe import Key, keys, tables
from edge_runtime.settings.schema import SERVICE_CONFIG, SERVICE_DATA, Settings

_MAX_BYTES = 1_000_000


def load_settings(file: Path | None = None, data: Path | None = None) -> Settings:
    """With no `file`: the service's for the service's folder, else one that a restore left."""
    if file is None:
        folder = (data or Settings().data).absolute()
        candidates = [SERVICE_CONFIG] if data is None or folder == SERVICE_DATA else []
        file = next(filter(os.path.exists, [*candidates, folder / "config.toml"]), None)
    settings = _read(file.absolute()) if file else Settings()
    return msgspec.structs.replace(settings, data=data.absolute()) if data else settings


def _read(file: Path) -> Settings:
    try:
        if file.stat().st_size > _MAX_BYTES:
            raise ValueError("it is over 1 MB, so it is not a settings file")
        text = file.read_text("utf-8-sig")
        return parse_settings(text, file)
    except OSError as error:
        raise UsageError(f"cannot read the settings file {file}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UsageError(f"{file} is not UTF-8 text; save it as UTF-8") from None
    except ValueError as error:
        raise UsageError(f"{file}: {error}") from None


def parse_settings(text: str, file: Path) -> Settings:
    """Raises ValueError naming the key and the cause."""
    try:
        typed = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise ValueError(_explain_syntax(str(error), text)) from None

    def resolve(kind: type, value: object) -> Path:
        if kind is not Path or not isinstance(value, str) or not value:
            raise ValueError("Expected a path in quotes")
        return file.parent / Path(value).expanduser()

    try:
        settings = msgspec.convert(_tidy(typed, keys(), ""), Settings, dec_hook=resolve)
    except msgspec.ValidationError as error:
        cause, _, place = str(error).partition(" - at `$.")
        raise ValueError(f"{place.rstrip('`')}: {cause}" if place else cause) from None
    return msgspec.structs.replace(
        settings,
        file=file,
        model=settings.model.relative_to(file.parent),
        camera=settings.camera.relative_to(file.parent),
        backup=settings.backup.relative_to(file.parent),
    )


def plain_key(spelling: str) -> str:
    return re.sub(r"[- ]", "_", spelling.strip().lower())


def _tidy(typed: dict[str, Any], known: list[Key], table: str) -> dict[str, Any]:
    by_name = {key.name: key for key in known}
    # A default that is a relative path is relative to the file, too.
    tidy: dict[str, Any] = {
        key.name: str(key.default) for key in known if isinstance(key.default, Path)
    }
    seen = set()
    for spelling, value in typed.items():
        name = plain_key(spelling)
        if name not in by_name:
            raise ValueError(
                f"unknown key {table + spelling!r}; the nearest is {_nearest(table, name)!r}"
            )
        if name in seen:
            raise ValueError(f"{table}{name} is set twice")
        seen.add(name)
        tidy[name] = _tidy_value(value, by_name[name], table)
    return tidy


def _tidy_value(value: Any, key: Key, table: str) -> Any:
    if isinstance(key.kind, inspect.StructType) and isinstance(value, dict):
        return _tidy(value, keys(key.kind), f"{table}{key.name}.")
    if isinstance(key.kind, inspect.LiteralType):
        return _choice(value, key.kind, table + key.name)
    if isinstance(key.kind, inspect.VarTupleType) and isinstance(value, list):
        item = key.kind.item_type
        if isinstance(item, inspect.LiteralType):
            return [_choice(one, item, table + key.name) for one in value]
    is_secret = "pass" in key.name
    return value.strip() if isinstance(value, str) and not is_secret else value


def _choice(value: Any, kind: inspect.LiteralType, name: str) -> Any:
    choice = value.strip().lower() if isinstance(value, str) else value
    if choice not in kind.values:
        raise ValueError(f"{name} must be {' or '.join(map(repr, kind.values))}, not {value!r}")
    return choice


def _nearest(table: str, name: str) -> str:
    every = [f"{top}.{key.name}".lstrip(".") for top, members in tables() for key in members]
    every += [top for top, _ in tables() if top]
    misplaced = [full for full in every if full.rpartition(".")[2] == name]
    return (misplaced or difflib.get_close_matches(table + name, every, 1, 0))[0]


def _explain_syntax(message: str, text: str) -> str:
    """Names the key on the faulty line, but not its value, which may be a password."""
    line = re.search(r"at line (\d+)", message)
    typed = text.split("\n")[int(line[1]) - 1] if line else text.rstrip().rpartition("\n")[2]
    key = re.match(r"\s*([\w. -]+?)\s*[=:]", typed)
    if key is None:
        return f"this is not TOML: {message}"
    return (
        f"cannot read {key[1]}: {message}. Write each key once, as key = value, with text in "
        'straight quotes ("..."), numbers like 1000 or 0.5, and true or false in lower case'
    )
