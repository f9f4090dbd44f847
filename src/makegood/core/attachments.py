"""Files that belong to a brief. Their contents are blobs in the ledger, so a run needs none of the originals."""

import re
import unicodedata

from makegood.core.value import Value

FILE_TOPIC = "file"  # of a question about a file that the brief names. No answers file has this topic


class Attachment(Value):
    name: str
    about: str  # such as "a PDF of 4 pages"
    original: str  # hash of a blob
    text: str | None = None  # hash of a text blob
    lines: int = 0
    pictures: tuple[str, ...] = ()  # hashes of PNG blobs
    is_data: bool = False  # rows or records, of which the first few show what the rest are like
    notes: tuple[str, ...] = ()  # what of it was not read

    @property
    def blobs(self) -> tuple[str, ...]:
        return (self.original, *filter(None, [self.text]), *self.pictures)


class Passage(Value):
    file: str  # an attachment's name, or `brief`
    quote: str

    def __str__(self) -> str:
        return f"{self.file}: “{self.quote}”"


def holds(text: str, quote: str) -> bool:
    """Whether the quote is in the text. Only letters and digits count, since a page's layout breaks the rest."""
    plain = _letters(text)
    pieces = [letters for piece in re.split(r"\.\.\.|…", quote) if (letters := _letters(piece))]
    return bool(pieces) and all(piece in plain for piece in pieces)


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", text).casefold())
