"""Writing a file so that a failure leaves any earlier one whole, and models as bytes."""

import io
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hornbeam import _native

# Ctrl-C has to wait for a sync to the disk, so each is kept this short.
_BYTES_PER_SYNC = 16 << 20


class _SyncedFile:
    def __init__(self, file: io.BufferedWriter) -> None:
        self._file, self._n_pending = file, 0

    def write(self, data: bytes) -> int:
        self._n_pending += self._file.write(data)
        if self._n_pending >= _BYTES_PER_SYNC:
            self.sync()
        return len(data)

    def sync(self) -> None:
        self._file.flush()
        os.fsync(self._file.fileno())
        self._n_pending = 0


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[io.Writer[bytes]]:
    """A file that takes the place of `path` once it is complete."""
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot save to {str(path)!r}: its folder does not exist.")
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("xb") as file:
            if target.is_file():
                shutil.copymode(target, draft)
            yield (synced := _SyncedFile(file))
            synced.sync()
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def native_bytes(model: _native.Model, compact: bool = True) -> bytes:
    """The trees alone, to keep inside another model or to send to another process."""
    file = io.BytesIO()
    model.write(file, "", compact)
    return file.getvalue()


def native_model(data: bytes) -> _native.Model:
    return _native.Model.read(io.BytesIO(data))[0]
