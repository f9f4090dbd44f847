"""Decodes text from files and arguments, whatever its encoding and line endings."""

import re
from contextlib import suppress

from makegood.core.errors import UsageError

# These two encodings use only ASCII bytes, so plain text can be mistaken for them.
_LOOKALIKES = ("utf-7", "hz")


def encoding_of(data: bytes) -> str | None:
    """The detected encoding, or None if the data is binary."""
    import chardet  # slow to load, and many commands read no file

    eras = chardet.EncodingEra.ALL & ~(chardet.EncodingEra.DOS | chardet.EncodingEra.MAINFRAME)
    return chardet.detect(data, encoding_era=eras, exclude_encodings=_LOOKALIKES, max_bytes=len(data) + 1)["encoding"]


def decode(data: bytes, name: str) -> str:
    """`name` is what the error message calls the input."""
    with suppress(UnicodeDecodeError):
        if (encoding := encoding_of(data)) and "\0" not in (text := data.decode(encoding)):
            return _with_plain_endings(text)
    raise UsageError(
        f"{name} is not text that makegood can read: it holds control characters, or mixes encodings. "
        "Save it as plain text in UTF-8."
    )


def from_argument(text: str, name: str) -> str:
    """An argument in another encoding than the locale's arrives with its bytes as surrogates."""
    if re.search("[\udc80-\udcff]", text):
        with suppress(UnicodeEncodeError):
            return decode(text.encode(errors="surrogateescape"), name)
    if re.search("[\0\ud800-\udfff]", text):
        raise UsageError(f"{name} holds a NUL, or half of a character. Type it again.")
    return _with_plain_endings(text)


def _with_plain_endings(text: str) -> str:
    return text.lstrip("\ufeff").removesuffix("\x1a").replace("\r\n", "\n").replace("\r", "\n")
