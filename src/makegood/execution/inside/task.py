"""What a script is asked to do, and how it answers: through files in a folder outside the checkout."""

import json
from dataclasses import asdict, dataclass, field
from io import FileIO
from pathlib import Path
from typing import Literal, Self

REPORT = "report.jsonl"
SCREENSHOT = "screenshot.png"
_TASK = "task.json"

# `found` names a real test. `failed` and `skipped` may also name a file, a class or a hook.
Event = Literal["found", "passed", "failed", "skipped", "seen", "end"]
# How the check itself is at fault: it is `wrong` as written, or uses something that is `absent`.
Fault = Literal["wrong", "absent"]


@dataclass(frozen=True)
class Task:
    folder: str
    libraries: list[str]
    root: str = ""
    path: str = ""  # a test file or folder; for `look`, a URL's path
    own: list[str] = field(default_factory=list)  # the paths that belong to the check
    start: str = ""
    web: bool = False
    browser: str = ""  # Chromium's path
    wait_seconds: float = 0  # for the app to listen
    ports: list[int] = field(default_factory=list)  # if given, the app gets no $PORT, and must listen on one of these
    first_address: str = ""  # if given, the app is looked for there first, and only where it listens is reported
    steps: list[str] = field(default_factory=list)
    native: bool = False  # with the project's own settings and plugins
    suite: bool = False  # the project's own tests, rather than a criterion's check
    files: list[str] = field(default_factory=list)  # a suite's test files; if empty, the runner finds them
    left_out: list[str] = field(default_factory=list)  # test files that a suite must not run

    def write(self) -> None:
        Path(self.folder, _TASK).write_text(json.dumps(asdict(self)))

    @classmethod
    def read(cls, folder: Path) -> Self:
        return cls(**json.loads((folder / _TASK).read_text()) | {"root": str(Path.cwd())})

    @property
    def screenshot(self) -> Path:
        return Path(self.folder, SCREENSHOT)

    def report(
        self,
        event: Event,
        name: str = "",
        summary: str = "",
        detail: str = "",
        fault: Fault | None = None,
        in_setup: bool = False,
    ) -> None:
        """Append a line at once, so that a hard exit cannot take back a failure."""
        entry = {
            "event": event,
            "name": name,
            "summary": summary[:1000],
            "detail": detail[:20_000],
            "fault": fault,
            "in_setup": in_setup,
        }
        # Tests mock `open` and `Path`; FileIO is not affected by that.
        with FileIO(f"{self.folder}/{REPORT}", "a") as file:
            file.write(json.dumps(entry).encode() + b"\n")
