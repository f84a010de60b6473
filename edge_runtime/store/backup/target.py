"""Where backups go: the interface, a folder and a zip file. Paths are relative, with slashes."""

import errno
import os
import zipfile
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from edge_runtime import files
from edge_runtime.errors import EdgeRuntimeError, StoreError, UsageError


class BackupTarget(ABC):
    name: str
    """Safe to show."""

    @abstractmethod
    def sizes(self, folder: str = "") -> dict[str, int]:
        """What a folder holds, by name. Nothing if it is absent."""

    @abstractmethod
    def read(self, path: str) -> bytes:
        """Empty if the file is absent."""

    @abstractmethod
    def write(self, path: str, content: bytes) -> None:
        """Durable on return, but a failure may leave a part of the file."""

    @abstractmethod
    def remove(self, path: str) -> None: ...

    def close(self) -> None:  # noqa: B027 (most hold nothing open)
        """Ends a connection that would otherwise outlive this object."""

    def _explain(self, error: Exception) -> str:
        return getattr(error, "strerror", None) or str(error) or type(error).__name__

    @contextmanager
    def _trying(self, verb: str) -> Iterator[None]:
        try:
            yield
        except EdgeRuntimeError:
            raise
        except Exception as error:  # Each of fsspec's back ends has exceptions of its own.
            raise StoreError(f"cannot {verb} {self.name}: {self._explain(error)}") from None


class Folder(BackupTarget):
    def __init__(self, root: Path) -> None:
        self.root = root
        self.name = str(root)

    def sizes(self, folder: str = "") -> dict[str, int]:
        found = {}
        with self._trying("list"), suppress(FileNotFoundError):
            for path in (self.root / folder).iterdir():
                with suppress(FileNotFoundError):
                    found[path.name] = path.lstat().st_size
        return found

    def read(self, path: str) -> bytes:
        with self._trying("read from"), suppress(FileNotFoundError):
            return (self.root / path).read_bytes()
        return b""

    def write(self, path: str, content: bytes) -> None:
        # Unlike files.write_atomic, this has to work on FAT, NFS and SMB, which refuse to change
        # a file's owner or mode, or to sync a folder.
        file = self.root / path
        draft = file.with_suffix(".draft")
        with self._trying("write to"):
            self.make(file.parent)
            with open(draft, "wb", opener=lambda name, flags: os.open(name, flags, 0o640)) as out:
                out.write(content)
                out.flush()
                os.fsync(out.fileno())
            draft.replace(file)
            _adopt_and_sync(file)

    def remove(self, path: str) -> None:
        with self._trying("write to"):
            (self.root / path).unlink(missing_ok=True)

    def make(self, folder: Path) -> None:
        with self._trying("write to"):
            if not folder.is_dir():
                self.make(folder.parent)
                folder.mkdir(exist_ok=True)
                _adopt_and_sync(folder)


def _adopt_and_sync(path: Path) -> None:
    with suppress(PermissionError):
        files.adopt(path)
    try:
        files.sync_folder(path.parent)
    except OSError as error:
        if error.errno != errno.EINVAL:
            raise


class Archive(BackupTarget):
    """A backup that was downloaded from the operator page."""

    def __init__(self, file: Path) -> None:
        self.name = str(file)
        with self._trying("open the zip file"):
            self._root = zipfile.Path(file)

    def sizes(self, folder: str = "") -> dict[str, int]:
        with self._trying("read"):
            found = (self._root / f"{folder}/" if folder else self._root).iterdir()
            return {
                path.name: self._root.root.getinfo(path.at).file_size if path.is_file() else 0
                for path in found
            }

    def read(self, path: str) -> bytes:
        with self._trying("read"), suppress(FileNotFoundError, zipfile.BadZipFile):
            return (self._root / path).read_bytes()
        return b""

    def write(self, path: str, content: bytes) -> None:
        raise UsageError(f"{self.name} is a zip file; back up to a folder or URL")

    def remove(self, path: str) -> None:
        self.write(path, b"")
