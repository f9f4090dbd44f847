"""Translates the operator's pip settings into environment variables for uv."""

import configparser
import netrc
import os
import re
import sys
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote, urlsplit

from makegood.ecosystems.index import URL_PATTERN, Index, identity_of, network_variables, with_home

_PIP_PLACES = ("index-url", "extra-index-url", "find-links", "no-index")
_FOR_UV = {
    "index-url": "UV_DEFAULT_INDEX",
    "extra-index-url": "UV_INDEX",
    "find-links": "UV_FIND_LINKS",
    "no-index": "MAKEGOOD_NO_INDEX",  # uv has only a flag for it
    "trusted-host": "UV_INSECURE_HOST",
    "proxy": "ALL_PROXY",
    "cert": "SSL_CERT_FILE",
    "client-cert": "SSL_CLIENT_CERT",
    "timeout": "UV_HTTP_TIMEOUT",
    "default-timeout": "UV_HTTP_TIMEOUT",
    "retries": "UV_HTTP_RETRIES",
}


def python_index() -> Index:
    parser = configparser.RawConfigParser()
    for file in _pip_files():
        with suppress(configparser.Error, UnicodeError):
            parser.read(file)
    pairs = [pair for section in ("global", "install") if section in parser for pair in parser[section].items()]
    pairs += [(name[4:], value) for name, value in os.environ.items() if name.startswith("PIP_")]
    of_uv = os.environ.get("UV_DEFAULT_INDEX") or os.environ.get("UV_INDEX_URL") or ""
    options = {"retries": "2", "index-url": of_uv} | {key.lower().replace("_", "-"): value for key, value in pairs}
    given = {key: URL_PATTERN.sub(_with_login, with_home(value)) for key, value in options.items() if value}
    # pip passes over a folder that is not there, and uv would not.
    links = [link for link in given.pop("find-links", "").split() if ":" in link or Path(link).is_dir()]
    given |= {"find-links": ",".join(links)} if links else {}
    env = {_FOR_UV[key]: value for key, value in given.items() if key in _FOR_UV}
    return Index(network_variables() | env, identity_of([options.get(key, "") for key in _PIP_PLACES]))


def _pip_files() -> list[str]:
    named = os.environ.get("PIP_CONFIG_FILE", "")
    if named == os.devnull:
        return []
    shared = [f"{folder}/pip/pip.conf" for folder in (os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(":")]
    own = ["~/.pip/pip.conf", f"{os.environ.get('XDG_CONFIG_HOME') or '~/.config'}/pip/pip.conf"]
    return [*map(with_home, (*shared, "/etc/pip.conf", *own, f"{sys.prefix}/pip.conf", named))]


def _with_login(match: re.Match[str]) -> str:
    """Adds the host's login from ~/.netrc to the URL. The file is not passed on, since it may hold other logins."""
    url = urlsplit(match[0])
    with suppress(OSError, netrc.NetrcParseError):
        if not url.username and (login := netrc.netrc(os.environ.get("NETRC")).hosts.get(url.hostname or "")):
            return match[0].replace("://", f"://{quote(login[0], safe='')}:{quote(login[2], safe='')}@", 1)
    return match[0]
