"""What the numbers in an embedding mean. Records of different spaces never mix."""

from msgspec import Struct


class Tap(Struct, frozen=True):
    """A run of channels in the embedding: one layer's pooled activations, a byte each."""

    name: str
    channels: int
    zero: int = 0
    """The byte that stands for an activation of 0."""


class Space(Struct, frozen=True):
    name: str
    """A readable name and the fingerprint, as in `mobilenet-v2-224:0123456789abcdef`."""
    taps: tuple[Tap, ...]
    """In the order of the embedding's bytes. The first is the network's final layer."""
    steady: int = 1
    """So many of the first taps are moved little by light and noise."""

    @property
    def size(self) -> int:
        return sum(tap.channels for tap in self.taps)
