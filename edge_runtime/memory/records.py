"""The immutable records that a memory is made of, and their plain-data form."""

import unicodedata
from collections.abc import Mapping
from functools import lru_cache
from typing import Annotated, Any, NamedTuple

import msgspec
from msgspec import Meta, Struct

from edge_runtime.errors import UsageError
from edge_runtime.memory.blob import Blob

MAX_NAME_BYTES = 80
DETAIL_VERSION = 2
"""The second byte of detail. Raise it with any change to how detail is computed."""

Id = Annotated[bytes, Meta(min_length=16, max_length=16)]
Name = Annotated[str, Meta(min_length=1, max_length=MAX_NAME_BYTES)]
Region = tuple[float, float, float, float]
"""Left, top, width and height, as fractions of the frame."""
View = tuple[Region | None, str]
"""What an example was seen through: its `crop` and its `outline`."""


class Scope(NamedTuple):
    """Examples are compared only within one scope. The product and the place are folded."""

    product: str
    place: str
    space: str


class Stamped(Struct, frozen=True, kw_only=True, gc=False, omit_defaults=True, tag_field="kind"):
    """What every record carries. Only `clock` and `id` order them: `when` may be 1970."""

    id: Id
    clock: Annotated[int, Meta(ge=0, lt=2**62)]
    who: str
    origin: str
    when: int
    batch: str

    @property
    def order(self) -> tuple[int, bytes]:
        return self.clock, self.id


class Add(Stamped, frozen=True, kw_only=True, gc=False, tag="add"):
    product: Name
    label: Name
    crop: Region | None
    source: Id
    embedding: bytes
    space: str
    place: str = ""
    outline: str = ""
    """A fingerprint of whatever besides the crop shaped the picture, such as a mask."""
    detail: Blob | None = None
    """Patch features, for the defect check. It stays the last field, for the store."""

    @property
    def scope(self) -> Scope:
        return scope_of(self.product, self.place, self.space)

    @property
    def view(self) -> View:
        return self.crop, self.outline

    @property
    def has_detail(self) -> bool:
        """Detail of another version is kept and relayed, but cannot be used."""
        return self.detail is not None and self.detail.head[1:] == bytes([DETAIL_VERSION])


class Revoke(Stamped, frozen=True, kw_only=True, gc=False, tag="revoke"):
    targets: tuple[Id, ...]


class Rename(Revoke, frozen=True, kw_only=True, gc=False, tag="rename"):
    """Gives the label `new` to a product's earlier adds of the label `old`, until it is revoked.

    It revokes nothing. It is a kind of revoke because it is kept and synced as they are.
    """

    targets: tuple[Id, ...] = ()
    product: Name
    old: Name
    new: Name


class LaterRecord(Stamped, frozen=True, kw_only=True, gc=False, tag="later"):
    """A record with a kind or a field that this release does not know.

    It is stored and relayed unchanged, and never applied. A revoke can take it back.
    """

    fields: dict[str, Any]
    """All of them, as they came."""


Record = Add | Revoke | LaterRecord

_KINDS: dict[str, type[Record]] = {"add": Add, "revoke": Revoke, "rename": Rename}
_FIELDS = {name: {"kind", *kind.__struct_fields__} for name, kind in _KINDS.items()}


def to_fields(record: Record) -> dict[str, Any]:
    if isinstance(record, LaterRecord):
        return record.fields
    fields: dict[str, Any] = msgspec.to_builtins(record, builtin_types=(bytes,), enc_hook=Blob.read)
    return fields


def from_fields(fields: Mapping[str, Any]) -> Record:
    """Raises ValueError where `fields` is not a record of this or any later release."""
    name = fields.get("kind")
    if not isinstance(name, str):
        raise ValueError("a record names no kind")
    try:
        if name in _KINDS and fields.keys() <= _FIELDS[name]:
            return msgspec.convert(fields, _KINDS[name], builtin_types=(bytes,), dec_hook=_blob)
        stamp = {key: fields[key] for key in Stamped.__struct_fields__ if key in fields}
        later = msgspec.convert(stamp | {"fields": {}}, LaterRecord, builtin_types=(bytes,))
    except msgspec.ValidationError as error:
        raise ValueError(str(error)) from None
    return msgspec.structs.replace(later, fields=dict(fields))


def _blob(_: type, content: object) -> Blob:
    if not isinstance(content, bytes):
        raise TypeError("Expected `bytes`")
    return Blob(content)


def clean_name(text: str, what: str = "label") -> str:
    """A label or a product's name as it is stored."""
    name = unicodedata.normalize("NFC", text.strip())
    if not name:
        raise UsageError(f"the {what} is empty")
    if any(unicodedata.category(letter) in ("Cc", "Cs", "Zl", "Zp") for letter in name):
        raise UsageError(f"the {what} {name!r} holds a control character or is not UTF-8")
    if len(name.encode()) > MAX_NAME_BYTES:
        over = len(name) - len(name.encode()[:MAX_NAME_BYTES].decode(errors="ignore"))
        raise UsageError(
            f"the {what} {name[:30]!r}... is too long: shorten it by {over}. The limit is "
            f"{MAX_NAME_BYTES} plain letters, and others take two to four times the room"
        )
    return name


@lru_cache(1024)
def scope_of(product: str, place: str, space: str) -> Scope:
    return Scope(fold(product), fold(place), space)


def fold(name: str) -> str:
    """The form in which names are compared."""
    return unicodedata.normalize("NFC", name.strip().casefold())
