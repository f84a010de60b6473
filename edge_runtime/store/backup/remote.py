"""Backup targets behind a URL, through fsspec."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import unquote

from edge_runtime.errors import StoreError, UsageError
from edge_runtime.store.backup.redaction import scrubbed, without_password
from edge_runtime.store.backup.target import BackupTarget

_WITH_LOGIN = ("sftp", "ssh", "ftp", "smb")
_SFTP_TIMEOUT_S = 60
_HOST_KEY = "?host_key="


class Remote(BackupTarget):
    def __init__(self, url: str, options: dict[str, Any]) -> None:
        self.name = without_password(url)
        self._url = url
        self._options = options
        with self._trying("reach"), _needing_extra(self.name):
            try:
                import fsspec

                address, login = _split_login(url)
                self._fs, root = fsspec.core.url_to_fs(
                    address, skip_instance_cache=True, **options | login
                )
            except ValueError as error:
                raise UsageError(f"cannot use {self.name}: {self._explain(error)}") from None
        self._root = root.rstrip("/")

    def sizes(self, folder: str = "") -> dict[str, int]:
        self._fs.invalidate_cache()
        with self._trying("list"):
            try:
                found = self._fs.ls(f"{self._root}/{folder}".rstrip("/") or "/", detail=True)
            except FileNotFoundError as error:
                self._require_creatable(error)
                return {}
            return {each["name"].rstrip("/").rpartition("/")[2]: each["size"] for each in found}

    def read(self, path: str) -> bytes:
        with self._trying("read from"), suppress(FileNotFoundError):
            return bytes(self._fs.cat_file(f"{self._root}/{path}"))
        return b""

    def write(self, path: str, content: bytes) -> None:
        whole = f"{self._root}/{path}"
        with self._trying("write to"):
            try:
                self._fs.pipe_file(whole, content)
            except FileNotFoundError as error:
                self._require_creatable(error)
                self._fs.makedirs(whole.rpartition("/")[0], exist_ok=True)
                self._fs.pipe_file(whole, content)

    def remove(self, path: str) -> None:
        with self._trying("write to"), suppress(FileNotFoundError):
            self._fs.rm_file(f"{self._root}/{path}")

    def _require_creatable(self, missing: FileNotFoundError) -> None:
        """Raises where what is missing is more than a folder."""

    def _explain(self, error: Exception) -> str:
        return scrubbed(super()._explain(error), self._url, self._options)


class S3(Remote):
    """A bucket is never created: a mistyped one would have none of the right one's rules."""

    def _require_creatable(self, missing: FileNotFoundError) -> None:
        answer = getattr(missing.__cause__, "response", {})
        if answer.get("Error", {}).get("Code") == "NoSuchBucket":
            bucket = self._root.partition("/")[0]
            raise StoreError(
                f"{self.name}: there is no bucket {bucket!r}. Check its name, or create it"
            ) from None


class Sftp(Remote):
    """One SSH connection, which by itself neither times out nor closes."""

    def __init__(self, url: str, options: dict[str, Any]) -> None:
        address, _, fingerprint = url.partition(_HOST_KEY)
        with _needing_extra(without_password(url)):
            from edge_runtime.store.backup.host_key import Expected
        ours = {"timeout": _SFTP_TIMEOUT_S, "host_key_policy": Expected(unquote(fingerprint))}
        super().__init__(address, ours | options)
        self.give_up_after(self._options["timeout"])

    def give_up_after(self, seconds: float) -> None:
        self._fs.ftp.get_channel().settimeout(seconds)

    def close(self) -> None:
        self._fs.client.close()


@contextmanager
def _needing_extra(name: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise UsageError(
            f"{name} needs more software ({error}). Install the `backup` extra of "
            "edge-runtime, and fsspec's package for this kind of URL"
        ) from None


def _split_login(url: str) -> tuple[str, dict[str, str]]:
    """fsspec would send a URL's password as it stands, with its percent escapes."""
    scheme, is_url, rest = url.partition("://")
    login, _, address = rest.rpartition("@")
    user, has_password, password = login.partition(":")
    if not has_password or scheme not in _WITH_LOGIN:
        return url, {}
    return scheme + is_url + address, {"username": unquote(user), "password": unquote(password)}
