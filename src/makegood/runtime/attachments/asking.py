"""The job that asks the operator for the files that the brief names and that were not attached."""

import os
import re
import shlex
from contextlib import suppress
from pathlib import Path

from makegood.agents.context import RunServices
from makegood.agents.role import Suspended
from makegood.core.attachments import FILE_TOPIC
from makegood.core.charter import Question
from makegood.core.errors import UsageError
from makegood.core.jobs import Attached, Job
from makegood.core.state import State
from makegood.runtime.attachments.gathering import Gathered, read_paths, require_room
from makegood.runtime.user_files import expanded

_WITHOUT = "Go on without it."


def attach(services: RunServices, state: State, job: Job) -> Attached | Suspended:
    """An answer that is a path is attached, or asked about again. Any other goes to the interviewer as it is."""
    asked = [asking for asking in state.askings if asking.asker == job.id]
    if not asked:
        return _asking(list(state.missing.values()), "0")
    gathered, faults = Gathered(list(state.attachments)), []
    for asking in asked:
        try:
            if path := _path_in(asking.answer or "", services.folder):
                require_room(gathered, more := read_paths([path]))
                gathered.add(more)
        except UsageError as error:
            faults += [str(error)] * (asking.key == asked[-1].key)
    if faults:
        return _asking(faults, str(len(asked)))
    for blob in gathered.blobs.values():
        services.ledger.keep(blob)
    return Attached(attachments=tuple(gathered.attachments[len(state.attachments) :]))


def _asking(reasons: list[str], key: str) -> Suspended:
    ask = "To attach it, give its path; or say what to do without it."
    return Suspended(
        tuple(Question(topic=FILE_TOPIC, text=f"{why} {ask}", suggestion=_WITHOUT) for why in reasons), key
    )


def _path_in(answer: str, folder: Path) -> Path | None:
    """A terminal quotes or escapes a path that is dropped on it."""
    spellings = [answer.strip()]
    with suppress(ValueError):
        spellings += words if len(words := shlex.split(answer)) == 1 else []
    paths = [base / expanded(spelling) for spelling in spellings for base in (folder, Path())]
    looks_like_one = re.match(r"['\"]?(~|\.{0,2})/|\S+\.\w{2,4}$", answer.strip())
    return next((path for path in paths if os.path.exists(path)), Path(spellings[-1]) if looks_like_one else None)  # noqa: PTH110
