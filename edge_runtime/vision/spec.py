"""What a model is: the built-in ones' specifications, and the embedding space each one fixes."""

import hashlib
from functools import cache
from pathlib import Path
from typing import Literal

import msgspec

from edge_runtime.memory.space import Space, Tap

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries the folder inside the package; a checkout has it at the top.
MODELS = _PACKAGE / "models" if (_PACKAGE / "models").is_dir() else _PACKAGE.parent / "models"
RANGES_FILE = MODELS / "ranges.json"


def fingerprinted(title: str, taps: tuple[Tap, ...], *facts: object) -> Space:
    """The space that `facts` define. The encoding is frozen: stored memories carry the result."""
    layout = [(tap.name, tap.channels) for tap in taps]
    encoded = msgspec.json.encode(["squash", "mean", layout, *facts])
    return Space(f"{title}:{hashlib.sha256(encoded).hexdigest()[:16]}", taps)


class ModelSpec(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    title: str
    input_size: int
    repository: str
    revision: str
    sha256: str
    mean: tuple[float, float, float]
    std: tuple[float, float, float]
    dither: int
    step: float
    taps: tuple[Tap, ...]
    network: Literal["mobilenet", "dinov2"] = "mobilenet"
    beside: str | None = None
    """The built-in model that the same file runs too. Its embedding follows this network's."""

    @property
    def partner(self) -> "ModelSpec | None":
        return specs()[self.beside] if self.beside else None

    @property
    def space(self) -> Space:
        facts = self.sha256, self.input_size, "rgb", self.mean, self.std, self.dither, self.step
        if self.partner is None:
            return fingerprinted(self.title, self.taps, *facts)
        other = self.partner.space
        space = fingerprinted(self.title, self.taps + other.taps, *facts, other.name)
        # A transformer brings every patch to one length, so light moves all its layers little.
        return msgspec.structs.replace(space, steady=len(self.taps))

    @property
    def file_name(self) -> str:
        return f"{self.title}.tflite"

    @property
    def golden_file(self) -> Path:
        return MODELS / f"{self.title}.golden"

    @property
    def golden(self) -> bytes:
        """The float model's embedding of the golden image."""
        own = bytes.fromhex(self.golden_file.read_text())
        return own + self.partner.golden if self.partner else own


class Normalisation(msgspec.Struct, frozen=True):
    mean: tuple[float, ...]
    std: tuple[float, ...]
    colour_order: str


class Model(msgspec.Struct, frozen=True):
    path: Path
    space: Space
    input_size: int
    kind: ModelSpec | Normalisation
    """A built-in model's spec, or what a user's own model needs of its input."""

    @property
    def is_transformer(self) -> bool:
        return isinstance(self.kind, ModelSpec) and self.kind.network == "dinov2"


def built_in(path: Path, spec: ModelSpec) -> Model:
    return Model(path, spec.space, spec.input_size, spec)


@cache
def specs() -> dict[str, ModelSpec]:
    return msgspec.toml.decode((MODELS / "specs.toml").read_bytes(), type=dict[str, ModelSpec])
