"""Answers with a file that may be too large for RAM."""

import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from typing import IO

from edge_runtime.errors import StoreError
from edge_runtime.web.routes import Content


def download(name: str, kind: str, write: Callable[[IO[bytes]], object]) -> Content:
    try:
        with ExitStack() as on_failure:
            file = on_failure.enter_context(tempfile.TemporaryFile())
            write(file)
            file.seek(0)
            on_failure.pop_all()  # The server closes it once it is sent.
    except OSError as error:
        raise StoreError(f"cannot put {name} together: {error.strerror}") from None
    return Content(file, kind, {"Content-Disposition": f"attachment; filename={name}"})
