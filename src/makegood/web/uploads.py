"""Keeps uploaded files in a temporary folder, from which the run attaches them."""

from collections.abc import Sequence
from pathlib import Path

from makegood.core.errors import UsageError
from makegood.core.text import one_line
from makegood.web.bodies import Upload


def keep(uploads: Sequence[Upload], folder: Path) -> list[Path]:
    paths = []
    for number, upload in enumerate(uploads):
        unusable = UsageError(f"“{one_line(upload.name, 80)}” cannot be the name of an attached file. Rename it.")
        if upload.name != Path(upload.name).name or upload.name in ("", ".."):
            raise unusable
        paths.append(folder / str(number) / upload.name)  # two may have one name
        paths[-1].parent.mkdir()
        try:
            paths[-1].touch()
        except (OSError, ValueError):
            raise unusable from None
        paths[-1].write_bytes(upload.data)
    return paths
