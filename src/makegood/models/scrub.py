"""Makes what a server sent safe to store, by removing our API keys and broken characters."""

from collections.abc import Iterable, Mapping
from typing import Any

from makegood.core.text import one_line, printable
from makegood.forges.logins import TOKEN_VARIABLES
from makegood.models.providers import KEY_VARIABLES

# A shorter key is a placeholder such as "ollama", and may well be a word of the program that is being written.
SHORTEST_SECRET = 12
SHORTEST_ECHO = 4
_CLOUD_SECRETS = ("AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AZURE_CLIENT_SECRET")


def whole_characters(text: str) -> str:
    """Joins a surrogate pair that a stream split, and replaces a lone surrogate, which UTF-8 cannot hold."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


class Scrubber:
    def __init__(self, environ: Mapping[str, str], variables: Iterable[str] = ()) -> None:
        self._keys: list[str] = []
        for name in (*KEY_VARIABLES, *_CLOUD_SECRETS, *TOKEN_VARIABLES, *variables):
            self.add(environ.get(name, "").strip())

    def add(self, key: str) -> None:
        self._keys = sorted({*self._keys, key}, key=len, reverse=True)

    def evidence(self, text: str, limit: int = 300) -> str:
        return printable(one_line(self._without_keys(text, SHORTEST_ECHO), limit))

    def prose(self, text: str) -> str:
        return self._without_keys(text, SHORTEST_SECRET).replace("\0", "\ufffd")

    def data(self, value: Any) -> Any:
        """NUL stays: JSON stores it, and a file's content may need it."""
        if isinstance(value, str):
            return self._without_keys(value, SHORTEST_SECRET)
        if isinstance(value, dict):
            return {self.data(key): self.data(item) for key, item in value.items()}
        return [self.data(item) for item in value] if isinstance(value, list) else value

    def _without_keys(self, text: str, shortest: int) -> str:
        for key in self._keys:
            if len(key) >= shortest:
                text = text.replace(key, "[key]")
        return whole_characters(text)
