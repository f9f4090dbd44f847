"""The answering side of the relay: who is given which job, and where their reply goes."""

import time
from dataclasses import dataclass
from pathlib import Path

from makegood.core.errors import UsageError
from makegood.models.relay.mailbox import Mailbox, Seen, Slot
from makegood.models.relay.parse import parse_reply
from makegood.models.relay.view import View, view_of

_POLL_SECONDS = 0.1
# How long a wait goes on with no driver, in case one is just starting.
_GRACE_SECONDS = 3


@dataclass(frozen=True)
class Offer:
    running: bool
    view: View | None = None
    note: str = ""  # why there is no request


class Inbox:
    def __init__(self, folder: Path, name: str | None = None) -> None:
        self._mailbox = Mailbox(folder)
        self._name = name or None

    def next(self, job: str | None = None, *, full: bool = False, wait: float = 0) -> Offer:
        began = time.monotonic()
        while True:
            used = self._mailbox.folder.is_dir()
            offer = self._offer(job, full) if used else Offer(False, note=self._unused())
            patience = min(wait, _GRACE_SECONDS) if used and not offer.running else wait
            if offer.view or not time.monotonic() - began < patience:
                return offer
            time.sleep(_POLL_SECONDS)

    def reply(self, text: str, job: str | None = None) -> Slot:
        if not self._mailbox.folder.is_dir():
            raise UsageError(self._unused())
        with self._mailbox.locked():
            slot = self._addressee(job)
            request = self._mailbox.request(slot)
            readers = dict.fromkeys(["", self._name or slot.holder or ""], Seen.of(request))
            slot = self._taken(slot).but(reply=parse_reply(text, request), seen=slot.seen | readers)
            self._mailbox.save(slot)
        return slot

    def _unused(self) -> str:
        project = self._mailbox.folder.parent.parent
        return f"No run in {project} has used the relay. Start one with `--model relay`, or name its folder with --dir."

    def _offer(self, job: str | None, full: bool) -> Offer:
        with self._mailbox.locked():
            running, slots = self._mailbox.has_driver(), self._mailbox.slots()
            waiting = _waiting(slots, running)
            held = self._held(slots)
            going = [slot for slot in held if running and not slot.ended]
            if job:
                choices = [slot for slot in waiting if slot.job == job]
            else:
                free = [] if going else [slot for slot in waiting if slot.holder is None]
                choices = [slot for slot in held if slot in waiting] or free
            if not choices:
                return Offer(running, note=_why_nothing(running, None if job or not going else going[0], waiting))
            slot = choices[0]
            if self._name:
                self._mailbox.save(self._taken(slot))
            seen = None if full else slot.seen.get(self._name or "")
            return Offer(running, view_of(self._mailbox.request(slot), seen, self._mailbox))

    def _addressee(self, job: str | None) -> Slot:
        slots = self._mailbox.slots()
        unanswered = [slot for slot in slots if slot.reply is None]
        waiting = _waiting(slots, self._mailbox.has_driver()) or unanswered
        if job := job or next((slot.job for slot in self._held(slots)), None):
            choices = [slot for slot in unanswered if slot.job == job]
        else:
            choices = [slot for slot in waiting if not (self._name and slot.holder)]
        if len(choices) == 1:
            return choices[0]
        if not waiting:
            raise UsageError("No request is waiting for a reply.")
        problem = f"{job} is not waiting for a reply." if job else "It is not clear which job this answers."
        raise UsageError(f"{problem} Name one with --job. Waiting: {_names(waiting)}.")

    def _held(self, slots: list[Slot]) -> list[Slot]:
        """The slots that this name holds, the one taken last first."""
        return sorted((slot for slot in slots if self._name and slot.holder == self._name), key=lambda s: -s.taken)

    def _taken(self, slot: Slot) -> Slot:
        return slot.but(holder=self._name, taken=time.time()) if self._name else slot


def _waiting(slots: list[Slot], running: bool) -> list[Slot]:
    """The unanswered slots. Those of ended jobs count only if the run is stopped, since a resume asks again."""
    return [slot for slot in slots if slot.reply is None and not (running and slot.ended)]


def _names(slots: list[Slot]) -> str:
    return ", ".join(f"{slot.job} (held by {slot.holder})" if slot.holder else slot.job for slot in slots)


def _why_nothing(running: bool, going: Slot | None, waiting: list[Slot]) -> str:
    if going:
        return f"Your job {going.job} is working on your last reply. The run is still going: ask again, with --wait 60."
    others = f"Nothing is waiting for you; --job takes any of: {_names(waiting)}." if waiting else "Nothing is waiting."
    if running:
        return f"{others} The run is still going: ask again, with --wait 60."
    return f"{others} The run is not going: `makegood status` says whether it is completed, or why it waits."
