"""One job's conversation, as the ledger holds it."""

from collections.abc import Sequence
from functools import cache

from pydantic import TypeAdapter

from makegood.core import events as ev
from makegood.core.messages import Call, Message, Reply, Result
from makegood.store.encoding import to_json
from makegood.store.journal import Journal


@cache
def _messages() -> TypeAdapter[Message]:
    return TypeAdapter(Message)


def _with_status(message: Message) -> Message:
    """Give a result that was stored without a status the one that its text implies."""
    if not isinstance(message, Result) or "status" in message.model_fields_set:
        return message
    if message.text.startswith("Refused"):
        return message.model_copy(update={"status": "not_offered" if "is not on offer" in message.text else "refused"})
    failed = message.name == "run_examples" and not message.text.startswith("The examples pass")
    return message.model_copy(update={"status": "failed"}) if failed else message


class Transcript:
    """Everything is stored before it is added here, so a job resumes from its last message after any stop."""

    def __init__(self, journal: Journal, job: str) -> None:
        self._journal = journal
        self.job = job
        self.system = ""
        self.messages: list[Message] = []
        self._earlier: list[Message] = []  # the conversation of the job that this one continues
        self.snapshots: list[str | None] = []  # the work tree after each message
        self.snapshot: str | None = None
        self.turns = 0
        self.seconds = 0.0
        self.condensed: ev.Condensed | None = None
        ledger = journal.ledger
        for entry in ledger.entries(journal.run, job=job):
            match entry.event:
                case ev.Briefed() as briefed:
                    self.system, self.snapshot = ledger.text(briefed.system), briefed.snapshot
                    self._earlier = Transcript(journal, briefed.continues).closed() if briefed.continues else []
                case ev.Said() as said:
                    self._take(_with_status(_messages().validate_json(ledger.blob(said.message))), said)
                case ev.Condensed() as condensed:
                    self.condensed = condensed

    @property
    def history(self) -> list[Message]:
        """What the model is sent."""
        return [*self._earlier, *self.messages]

    def closed(self) -> list[Message]:
        """The history of a job that has ended, with a result for the call that ended it and for any after that."""
        calls = self.unanswered()
        texts = ["Taken.", *["Not run, since the job had ended."] * len(calls)]
        return [*self.history, *(Result(call=c.id, name=c.name, text=t) for c, t in zip(calls, texts, strict=False))]

    def open(self, system: str, opening: Message, snapshot: str | None, continues: "Transcript | None" = None) -> None:
        self.snapshot, self._earlier = snapshot, continues.closed() if continues else []
        kept = self._journal.ledger.keep(system.encode())
        self.add(
            opening, before=[ev.Briefed(system=kept, snapshot=snapshot, continues=continues.job if continues else None)]
        )
        self.system = system

    def add(
        self, message: Message, *, snapshot: str | None = None, seconds: float = 0, before: Sequence[ev.Event] = ()
    ) -> None:
        stored = to_json(message).encode()
        said = ev.Said(message=self._journal.ledger.keep(stored), snapshot=snapshot, seconds=seconds)
        self.write(*before, said)
        self._take(_messages().validate_json(stored), said)  # just as a resumed job would read it

    def condense(self, condensed: ev.Condensed) -> None:
        self.write(condensed)
        self.condensed = condensed

    def write(self, *events: ev.Event) -> None:
        self._journal.write(events, self.job.partition("/")[0], self.job)

    def image(self, digest: str) -> bytes:
        return self._journal.ledger.blob(digest)

    def _take(self, message: Message, said: ev.Said) -> None:
        self.snapshot = said.snapshot or self.snapshot
        self.messages.append(message)
        self.snapshots.append(self.snapshot)
        self.turns += isinstance(message, Reply)
        self.seconds += said.seconds

    def unanswered(self) -> Sequence[Call]:
        """The calls of the last reply that have no result yet. Results come in the order of their calls."""
        for answered, message in enumerate(reversed(self.messages)):
            if not isinstance(message, Result):
                return message.calls[answered:] if isinstance(message, Reply) else ()
        return ()
