"""Large bytes of a record, which the store may leave on disk."""

import hashlib
from collections.abc import Callable


class Blob:
    """Its content never changes. Comparing and measuring it reads nothing."""

    __slots__ = ("_size", "_source", "digest", "head")

    def __init__(self, content: bytes) -> None:
        self._size = len(content)
        self._source: bytes | Callable[[], bytes] = content
        self.digest = hashlib.sha256(content).digest()
        self.head = content[:2]

    @property
    def is_in_memory(self) -> bool:
        return isinstance(self._source, bytes)

    def read(self) -> bytes:
        """Raises StoreError where the store cannot give it back as it was."""
        source = self._source
        return source if isinstance(source, bytes) else source()

    def read_from(self, source: Callable[[], bytes]) -> None:
        """Lets go of the content."""
        self._source = source

    def __len__(self) -> int:
        return self._size

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Blob) and other.digest == self.digest

    def __hash__(self) -> int:
        return hash(self.digest)


def blob_of(content: bytes | None) -> Blob | None:
    return None if content is None else Blob(content)


def content_of(blob: Blob | None) -> bytes | None:
    return None if blob is None else blob.read()
