"""Detects a model that repeats itself: the same calls, with the same results, on the same files."""

import re
from collections import Counter
from collections.abc import Callable

from makegood.core.messages import Reply, Result
from makegood.store.transcript import Transcript

# A test run that took a millisecond longer has not changed.
_DURATION = re.compile(r"\d+\.\d+ ?m?s\b|duration_ms:? [\d.]+")


class Repeats:
    def __init__(self, allowed: int, tree_of: Callable[[str], str]) -> None:
        self._allowed = allowed
        self._tree_of = tree_of
        self._read = 0  # how many messages have been read
        self._turns: Counter[int] = Counter()
        self._trees: set[str | None] = set()
        self._strikes = 0
        self.withdrawn: frozenset[str] = frozenset()
        self.nudge = ""  # a warning to send to the model before its next turn

    @property
    def limit_reached(self) -> bool:
        return self._strikes >= 3

    def read(self, transcript: Transcript) -> None:
        """Counts each turn that has finished since the last call of this method."""
        messages = transcript.messages
        while self._read < len(messages):
            reply = messages[self._read]
            if not isinstance(reply, Reply):
                self._read += 1
                continue
            end = self._read + 1 + len(reply.calls)
            if end > len(messages):
                return
            results = [message for message in messages[self._read : end] if isinstance(message, Result)]
            snapshot = transcript.snapshots[end - 1]
            self._take(reply, results, self._tree_of(snapshot) if snapshot else None)
            self._read = end

    def _take(self, reply: Reply, results: list[Result], tree: str | None) -> None:
        self.nudge = ""
        if tree not in self._trees:
            self._trees.add(tree)
            self._strikes, self.withdrawn = 0, frozenset()  # files that were never seen before are progress
        calls = tuple((call.name, repr(sorted(call.arguments.items()))) for call in reply.calls)
        turn = hash((calls, tuple(_DURATION.sub("", result.text) for result in results), tree))
        self._turns[turn] += 1
        names = frozenset(call.name for call in reply.calls)
        insists = names & self.withdrawn and all(result.status == "not_offered" for result in results)
        if self._turns[turn] < self._allowed and not insists:
            return
        self._strikes += 1
        self.nudge = "You have done exactly this before, with the same result. Do something else, or finish."
        if self._strikes == 2:
            self.withdrawn = names
            self.nudge += f" {', '.join(sorted(names)) or 'This'} cannot be repeated: once more ends this job."
