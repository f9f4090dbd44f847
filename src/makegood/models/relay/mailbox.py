"""The files that the driver and those who answer it share: one slot for each job, holding its latest turn."""

import fcntl
import hashlib
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from pydantic import Field

from makegood.core.messages import Reply, Request
from makegood.core.value import Value


def digest(*parts: Value | str) -> str:
    texts = [part if isinstance(part, str) else part.model_dump_json() for part in parts]
    return hashlib.sha256(ascii(texts).encode()).hexdigest()[:24]


class Seen(Value):
    """What someone had read of a job when they last replied to it."""

    messages: int
    history: str
    tools: dict[str, str]

    @classmethod
    def of(cls, request: Request) -> "Seen":
        return cls(
            messages=len(request.messages),
            history=digest(request.system, *request.messages),
            tools={tool.name: digest(tool) for tool in request.tools},
        )

    def begins(self, request: Request) -> bool:
        return self.history == digest(request.system, *request.messages[: self.messages])


class Slot(Value):
    job: str
    turn: int
    request: str  # the digest that names the request's file
    opening: str  # the digest of its first message
    posted: float
    reply: Reply | None = None
    collected: bool = False
    ended: bool = False
    holder: str | None = None
    taken: float = 0
    seen: dict[str, Seen] = Field(default_factory=dict)  # by name; "" is whoever replied last

    def but(self, **changes: object) -> "Slot":
        return self.model_copy(update=changes)


class Mailbox:
    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Held around every change. The kernel releases it when its holder dies."""
        with (self.folder / "lock").open("ab") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield

    def register_driver(self) -> BinaryIO:
        """Marks a driver as running: `attended` is true until the returned file is closed or this process dies."""
        file = (self.folder / "driver").open("ab")
        fcntl.flock(file, fcntl.LOCK_SH)
        return file

    def has_driver(self) -> bool:
        """Whether a driver is running. Call it under the lock, or two callers take each other for the driver."""
        with (self.folder / "driver").open("ab") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
        return False

    def slots(self) -> list[Slot]:
        slots = (Slot.model_validate_json(file.read_bytes()) for file in self.folder.glob("*.slot.json"))
        return sorted(slots, key=lambda slot: slot.posted)

    def slot(self, job: str) -> Slot | None:
        file = self._slot_file(job)
        return Slot.model_validate_json(file.read_bytes()) if file.exists() else None

    def save(self, slot: Slot) -> None:
        _write(self._slot_file(slot.job), slot.model_dump_json().encode())

    def request(self, slot: Slot) -> Request:
        return Request.model_validate_json(self._request_file(slot).read_bytes())

    def post(self, slot: Slot, request: Request, earlier: Slot | None) -> None:
        _write(self._request_file(slot), request.model_dump_json().encode())
        self.save(slot)
        if earlier and earlier.request != slot.request:
            self._request_file(earlier).unlink(missing_ok=True)

    def withdraw(self) -> None:
        """Deletes every request, for when nobody will read the replies."""
        with self.locked():
            for file in (*self.folder.glob("*.slot.json"), *self.folder.glob("*.request.json")):
                file.unlink()

    def image(self, name: str) -> Path:
        return self.folder / f"{digest(name)}.png"

    def add_image(self, name: str, content: bytes) -> None:
        _write(self.image(name), content)

    def _slot_file(self, job: str) -> Path:
        return self.folder / f"{digest(job)}.slot.json"

    def _request_file(self, slot: Slot) -> Path:
        return self.folder / f"{slot.request}.request.json"


def images_of(messages: Iterable[object]) -> list[str]:
    return [name for message in messages for name in getattr(message, "images", ())]


def _write(path: Path, content: bytes) -> None:
    draft = path.with_name("draft")  # one name will do, since writers hold the lock
    with draft.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
