"""Gathers a brief's files, from `--attach` and from the names in the brief, before anything is stored or paid for."""

import base64
import hashlib
import json
import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from makegood.core.attachments import Attachment
from makegood.core.errors import UsageError
from makegood.core.text import one_line, printable
from makegood.runtime.attachments.naming import is_clutter, named_files
from makegood.runtime.user_files import expanded, refuse

MOST_FILES = 50
LARGEST_MB = 25
TOTAL_MB = 100
MOST_CHARACTERS = 30_000_000
_READING_SECONDS = 60


@dataclass
class Gathered:
    attachments: list[Attachment] = field(default_factory=list)
    blobs: dict[str, bytes] = field(default_factory=dict)  # by hash
    missing: dict[str, str] = field(default_factory=dict)  # files that the brief names, and why each is not attached

    def add(self, other: "Gathered") -> None:
        """A file that is here already is left out, and another file of the same name is renamed."""
        for attachment in other.attachments:
            if all((each.name, each.original) != (attachment.name, attachment.original) for each in self.attachments):
                taken, name = {each.name for each in self.attachments}, Path(attachment.name)
                names = (f"{name.with_suffix('')} ({number}){name.suffix}" for number in range(2, len(taken) + 3))
                free = next(each for each in (attachment.name, *names) if each not in taken)
                self.attachments.append(attachment.model_copy(update={"name": free}))
        self.blobs |= other.blobs


def gather(brief: str, paths: Sequence[Path], folder: Path, *, only_tracked: bool = False) -> Gathered:
    """A fault in one of `paths` is refused. A fault in a file that the brief names becomes a question."""
    gathered = read_paths(paths)
    given = {Path(each.name).name.casefold() for each in gathered.attachments}
    found, gathered.missing = named_files(brief, folder, given, only_tracked=only_tracked)
    for name in found:
        try:
            require_room(gathered, more := _read_all([(name, folder / name)]))
            gathered.add(more)
        except UsageError as error:
            gathered.missing[name] = str(error)
    return gathered


def read_paths(paths: Sequence[Path]) -> Gathered:
    files = list(islice((file for path in paths for file in _files_at(expanded(path))), MOST_FILES + 1))
    if len(files) > MOST_FILES:
        raise UsageError(f"More than {MOST_FILES} files are attached. Name those that matter.")
    if sum(min(path.stat().st_size, LARGEST_MB << 20) for _, path in files) > TOTAL_MB << 20:
        raise UsageError(f"The attached files are over {TOTAL_MB} MB together. Attach samples of the largest.")
    return _read_all(files)


def require_room(gathered: Gathered, more: Gathered) -> None:
    attachments = [*gathered.attachments, *more.attachments]
    size = sum(len(gathered.blobs.get(each.original) or more.blobs.get(each.original, b"")) for each in attachments)
    if len(attachments) > MOST_FILES or size > TOTAL_MB << 20:
        raise UsageError(f"A run takes at most {MOST_FILES} files, of {TOTAL_MB} MB together.")


def _files_at(path: Path) -> Iterator[tuple[str, Path]]:
    """Each file with its name. In a folder, hidden files and links are left out, since they may lead to secrets."""
    try:
        is_folder, is_file = path.is_dir(), path.is_file()
    except OSError as error:
        raise UsageError(printable(f"Cannot read {path}: {error.strerror}.")) from None
    if is_file:
        yield path.name, path
        return
    if not is_folder:
        raise UsageError(
            printable(f"{one_line(str(path), 300)} is not a file or folder that can be attached. Check the path.")
        )
    is_empty = True
    for top, folders, names in os.walk(path):
        folders[:] = sorted(name for name in folders if not is_clutter(name))
        for file in (Path(top, name) for name in sorted(names) if not is_clutter(name)):
            if file.is_file() and not file.is_symlink():
                is_empty = False
                yield Path(path.resolve().name, file.relative_to(path)).as_posix(), file
    if is_empty:
        raise UsageError(printable(f"{path} holds no files to attach."))


def _read_all(files: Sequence[tuple[str, Path]]) -> Gathered:
    gathered, faults = Gathered(), []
    with ThreadPoolExecutor(min(4, os.cpu_count() or 1)) as pool:
        for reading in [pool.submit(_read, *file) for file in files]:
            try:
                gathered.add(reading.result())
            except UsageError as error:
                faults.append(printable(str(error)))
    refuse(faults)
    return gathered


def _read(name: str, path: Path) -> Gathered:
    name = printable(one_line(name.encode(errors="replace").decode(), 200))
    try:
        with path.open("rb") as file:
            data = file.read((LARGEST_MB << 20) + 1)
    except OSError as error:
        raise UsageError(f"Cannot read {name}: {error.strerror}.") from None
    if len(data) > LARGEST_MB << 20:
        raise UsageError(f"{name} is over {LARGEST_MB} MB. Attach a part or a sample of it.")
    # With none of our variables, the libraries that read it have no keys within reach.
    command = [sys.executable, "-P", str(Path(__file__).with_name("formats.py")), name]
    env = {"PYTHONPATH": os.environ.get("PYTHONPATH", "")}
    content = None
    with suppress(subprocess.SubprocessError):
        ended = subprocess.run(command, input=data, env=env, capture_output=True, timeout=_READING_SECONDS, check=True)
        content = json.loads(ended.stdout)
    if not content or len(content.get("text", "")) > MOST_CHARACTERS:
        raise UsageError(f"{name} is too large to read once it is unpacked. Attach a part or a sample of it.")
    if "fault" in content:
        raise UsageError(f"{name} {content['fault']}")
    gathered = Gathered()

    def keep(blob: bytes) -> str:
        gathered.blobs[digest := hashlib.sha256(blob).hexdigest()] = blob
        return digest

    text = content["text"].strip("\n")
    attachment = Attachment(
        name=name,
        about=content["about"],
        original=keep(data),
        text=keep(text.encode(errors="replace")) if text.strip() else None,
        lines=text.count("\n") + 1 if text.strip() else 0,
        pictures=tuple(keep(base64.b64decode(picture)) for picture in content["pictures"]),
        is_data=content["is_data"],
        notes=tuple(sorted(content["notes"])),
    )
    gathered.attachments.append(attachment)
    return gathered
