"""Reads and writes git's loose objects in this process. Otherwise each turn or merge would start a dozen processes."""

import hashlib
import os
import re
import uuid
import zlib
from pathlib import Path

_ID = re.compile(r"[0-9a-f]{40}")


def id_of(kind: str, content: bytes) -> str:
    return hashlib.sha1(_framed(kind, content), usedforsecurity=False).hexdigest()


def id_of_file(file: Path) -> str:
    """The file's id as a blob. The file is never in memory whole."""
    head = f"blob {file.stat().st_size}\0".encode()
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, lambda: hashlib.sha1(head, usedforsecurity=False)).hexdigest()


def holds(repository: Path, id: str) -> bool:
    return bool(_ID.fullmatch(id)) and _place(repository, id).exists()


def read(repository: Path, kind: str, id: str) -> bytes | None:
    """The object's content, or None if git must handle it: it is packed, absent, damaged or of another kind."""
    if not _ID.fullmatch(id):
        return None
    try:
        head, _, content = zlib.decompress(_place(repository, id).read_bytes()).partition(b"\0")
    except (FileNotFoundError, zlib.error):
        return None
    return content if head == f"{kind} {len(content)}".encode() else None


def write(repository: Path, kind: str, content: bytes) -> str:
    """Stores the object and returns its id. Its file gets that name only once the content is on the disk."""
    id = id_of(kind, content)
    place = _place(repository, id)
    if place.exists():
        return id
    place.parent.mkdir(exist_ok=True)
    draft = repository / "scratch" / uuid.uuid4().hex
    try:
        with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o444), "wb") as file:
            file.write(zlib.compress(_framed(kind, content), 1))
            file.flush()
            os.fsync(file.fileno())
        draft.replace(place)
    except BaseException:
        draft.unlink(missing_ok=True)
        raise
    return id


def _framed(kind: str, content: bytes) -> bytes:
    return f"{kind} {len(content)}\0".encode() + content


def _place(repository: Path, id: str) -> Path:
    return repository.joinpath("objects", id[:2], id[2:])
