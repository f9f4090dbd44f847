"""The run's side of the relay."""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from makegood.core.errors import Interrupted
from makegood.core.events import Event
from makegood.core.jobs import Job
from makegood.core.messages import Reply, Request
from makegood.models.asking import CallRecorder
from makegood.models.relay.mailbox import Mailbox, Slot, digest, images_of

_POLL_SECONDS = 0.05


class Relay:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._mailbox = mailbox = Mailbox(folder)
        with mailbox.locked():
            if not mailbox.has_driver():
                # A driver that died left its jobs unmarked. Any job that resumes posts its request again.
                for slot in mailbox.slots():
                    if not slot.ended:
                        mailbox.save(slot.but(ended=True))
            self._presence = mailbox.register_driver()

    def answer(self, request: Request, recorder: CallRecorder, stop: threading.Event) -> Reply:
        self._post(request, recorder)
        reply = self._collect(request.job)
        if reply is None:
            recorder.waiting(f"a reply to {request.job} through the relay: run `makegood relay next`")
        while reply is None:
            if stop.wait(_POLL_SECONDS):
                raise Interrupted
            reply = self._collect(request.job)
        return reply

    @contextmanager
    def ending(self, job: Job, events: Sequence[Event], stop: threading.Event) -> Iterator[None]:
        yield
        self.ended(job.id)

    def ended(self, job: str) -> None:
        """Marks the job as over or suspended, so that whoever answers it is free to take another."""
        with self._mailbox.locked():
            if slot := self._mailbox.slot(job):
                self._mailbox.save(slot.but(ended=True))

    def close(self) -> None:
        self._presence.close()

    def _post(self, request: Request, recorder: CallRecorder) -> None:
        mailbox = self._mailbox
        images = {
            name: recorder.image(name) for name in images_of(request.messages) if not mailbox.image(name).exists()
        }
        slot = Slot(
            job=request.job,
            turn=request.turn,
            request=digest(request),
            opening=digest(*request.messages[:1]),
            posted=time.time(),
        )
        with mailbox.locked():
            for name, content in images.items():
                mailbox.add_image(name, content)
            earlier = mailbox.slot(request.job)
            if earlier and (earlier.turn < slot.turn or _asked_again(earlier, slot)):
                slot = slot.but(holder=earlier.holder, taken=earlier.taken, seen=earlier.seen)
                # A reply stays until the next turn is asked for: only then is it sure to be in the ledger.
                if earlier.turn == slot.turn:
                    slot = slot.but(reply=earlier.reply, posted=earlier.posted)
            mailbox.post(slot, request, earlier)

    def _collect(self, job: str) -> Reply | None:
        slot = self._mailbox.slot(job)
        if slot is None or slot.reply is None:
            return None
        with self._mailbox.locked():
            self._mailbox.save((self._mailbox.slot(job) or slot).but(collected=True))
        return slot.reply


def _asked_again(earlier: Slot, slot: Slot) -> bool:
    """Whether this repeats the earlier request. The next run reuses job names, and must not get this run's replies."""
    if earlier.turn != slot.turn or earlier.opening != slot.opening:
        return False
    return earlier.request == slot.request or not (earlier.collected and slot.turn == 0)
