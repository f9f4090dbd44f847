"""The operator's settings for reaching a package registry. Only the commands that fetch packages get them."""

import json
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote, urlsplit

from makegood.execution.cache import digest

_PROXIES = ("http_proxy", "https_proxy", "all_proxy", "no_proxy")
_CERTIFICATES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")
_SYSTEM_FILES = ("/etc/resolv.conf", "/etc/gai.conf", "/etc/ssl/cert.pem", "/etc/pki/tls/certs", "/etc/pki/ca-trust")

URL_PATTERN = re.compile(r"\b[a-z][a-z+]*://[^\s'\"<>]+")


@dataclass(frozen=True, repr=False)
class Index:
    env: dict[str, str]
    identity: str  # part of cache keys, since another registry may have other packages under the same names
    home_files: dict[str, str] = field(default_factory=dict)  # written to the fetching command's home folder
    logins: tuple[str, ...] = ()  # credentials that are not part of a URL, so that `scrub` hides them too

    @property
    def given(self) -> bytes:
        return json.dumps({"env": self.env, "files": self.home_files}).encode()

    @property
    def files(self) -> list[Path]:
        """The paths that fetching must read, such as certificates and folders that serve as a registry."""
        words = [word for value in self._values() for word in (value, *re.split(r"[\s,]+", value))]
        paths = (unquote(word.removeprefix("file://")) if word.startswith("file:") else word for word in words)
        found = [Path(path) for path in (*_SYSTEM_FILES, *paths) if path.startswith("/") and len(path) < 255]
        # A mirror on disk keeps its files beside its index.
        found += [path.parent for path in found if path.name == "simple"]
        return [path for path in found if not Path(with_home("~")).is_relative_to(path)]

    def scrub(self, text: str) -> str:
        urls = [urlsplit(url) for value in self._values() for url in URL_PATTERN.findall(value)]
        private = {part for url in urls for part in (url.hostname, url.username, url.password) if part}
        private |= set(self.logins)
        private |= {*map(unquote, private), *map(str, self.files)}
        text = URL_PATTERN.sub("<registry>", text)
        for part in sorted(private, key=len, reverse=True):
            text = re.sub(rf"(?<![\w-]){re.escape(part)}(:\d+)?(?![\w-])", "<registry>", text)
        return text

    def _values(self) -> list[str]:
        lines = (line for text in self.home_files.values() for line in text.splitlines())
        return [*self.env.values(), *(line.partition("=")[2] for line in lines)]


def network_variables() -> dict[str, str]:
    names = (*_PROXIES, *map(str.upper, _PROXIES), *_CERTIFICATES)
    return {name: os.environ[name] for name in names if os.environ.get(name)}


def identity_of(places: list[str]) -> str:
    return digest([re.sub(r"://[^/\s]*@", "://", place) for place in places])


def with_home(value: str) -> str:
    return os.path.expanduser(value)  # noqa: PTH111 (it may be no path at all)
