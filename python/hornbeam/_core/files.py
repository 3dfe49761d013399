"""Writing a file so that a failure leaves any earlier one whole, and models as bytes."""

import errno
import io
import os
import shutil
import stat
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hornbeam import _native

# Ctrl-C has to wait for a sync to the disk, so each is kept this short.
_BYTES_PER_SYNC = 16 << 20
_WRITE_BITS = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH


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
    """A file that takes the place of `path` once it is complete, with its owner and mode."""
    if (given := Path(path)).exists() and not given.is_file():
        # A pipe or a device has no contents to keep, and must stay what it is.
        with given.open("wb") as file:
            yield file
        return
    target = given.resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot save to {str(path)!r}: its folder does not exist.")
    earlier = target.stat() if target.exists() else None
    # A rename would replace even a read-only file, and an administrator may write to any file. So
    # the mode bits are checked as well.
    if earlier and not (os.access(target, os.W_OK) and earlier.st_mode & _WRITE_BITS):
        raise PermissionError(errno.EACCES, "Cannot save over a read-only file", str(path))
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("xb") as file:
            can_replace = earlier is None or _adopt_owner_and_mode(draft, earlier)
            yield (synced := _SyncedFile(file))
            synced.sync()
        if can_replace:
            draft.replace(target)
        else:
            shutil.copyfile(draft, target)
    finally:
        draft.unlink(missing_ok=True)


def _adopt_owner_and_mode(draft: Path, earlier: os.stat_result) -> bool:
    """Returns False if the owner cannot be set. The earlier file must then be overwritten in place
    to keep its owner."""
    draft.chmod(stat.S_IMODE(earlier.st_mode) | stat.S_IRUSR)
    own = draft.stat()
    if (own.st_uid, own.st_gid) != (earlier.st_uid, earlier.st_gid):
        try:
            shutil.chown(draft, earlier.st_uid, earlier.st_gid)
        except PermissionError:
            return False
    return True


def native_bytes(model: _native.Model, compact: bool = True) -> bytes:
    """The trees alone, to keep inside another model or to send to another process."""
    file = io.BytesIO()
    model.write(file, "", compact)
    return file.getvalue()


def native_model(data: bytes) -> _native.Model:
    return _native.Model.read(io.BytesIO(data))[0]
