"""What ran when, and where the tokens went. Its clock stands still while the run waits."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from makegood.core import events as ev
from makegood.core.fold import fold
from makegood.core.messages import Spend
from makegood.core.state import State
from makegood.core.value import Value
from makegood.views.jobs import Owner, owner_of_job
from makegood.views.log import LogLine, line_of


@dataclass(frozen=True, slots=True)
class Span:
    job: str
    start: float
    end: float
    failed: bool = False


class Lane(Value):
    owner: Owner
    spans: tuple[Span, ...]
    tokens: int


class Timeline(Value):
    seconds: float
    lanes: tuple[Lane, ...]  # in the order of their first jobs
    most_at_once: int
    roles: dict[str, Spend]  # the costliest first


class RunLog:
    """Collects the log lines and job times that the state does not keep. Give it each control entry once, in order."""

    def __init__(self) -> None:
        self._state: State | None = None
        self._lines: list[LogLine | ev.Entry] = []
        self._spans: list[Span] = []
        self._began: dict[str, float] = {}
        self._tokens: Counter[str] = Counter()
        self._most = 0

    def take(self, entries: Iterable[ev.Entry]) -> None:
        # Most events are `Spent`. Each is put into words only when it is read, and only the last in a series
        # is folded, for its time. So this state's own spend is wrong, and is never used.
        spent: list[ev.Entry] = []
        for entry in entries:
            if isinstance(entry.event, ev.Spent):
                self._tokens[entry.job or ""] += entry.event.usage.input_tokens + entry.event.usage.output_tokens
                self._lines.append(entry)
                spent = [entry]
                continue
            self._state = state = fold([*spent, entry], self._state)
            spent = []
            line = line_of(entry, state)
            self._lines.append(line)
            self._mark(state, entry.job if line.tone == "bad" else None)
        self._state = fold(spent, self._state)

    def _mark(self, state: State, failed: str | None) -> None:
        now, running = state.seconds_run, [open_job.job.id for open_job in state.running]
        for job in [job for job in self._began if job not in running]:
            self._spans.append(Span(job, self._began.pop(job), now, job == failed))
        for job in running:
            self._began.setdefault(job, now)
        self._most = max(self._most, len(running))

    def lines(self, most: int, *, before: int | None = None, details: bool = True) -> list[LogLine]:
        """Up to `most` log lines, the newest first."""
        assert self._state
        found: list[LogLine] = []
        for line in reversed(self._lines):
            if len(found) == most:
                break
            if before is not None and line.seq >= before:
                continue
            if isinstance(line, ev.Entry):
                found += [line_of(line, self._state)] if details else []
            elif details or line.weight != "detail" or line.type in ("Started", "Stopped", "Resumed", "Asked"):
                found.append(line)
        return found

    def timeline(self, state: State, now: float | None = None) -> Timeline:
        """`state` is the run's own state. If `now` is given, the spans of running jobs extend to it."""
        seconds = state.seconds_run + (max(0, now - state.time) if now and self._began else 0)
        spans = [*self._spans, *(Span(job, start, seconds) for job, start in self._began.items())]
        lanes: dict[Owner, list[Span]] = {}
        for span in sorted(spans, key=lambda span: span.start):
            lanes.setdefault(owner_of_job(span.job), []).append(span)
        tokens: Counter[Owner] = Counter()
        for job, spent in self._tokens.items():
            tokens[owner_of_job(job)] += spent
        return Timeline(
            seconds=seconds,
            lanes=tuple(Lane(owner=owner, spans=tuple(own), tokens=tokens[owner]) for owner, own in lanes.items()),
            most_at_once=self._most,
            roles=dict(sorted(state.spend_by_role.items(), key=lambda pair: -pair[1].tokens)),
        )
