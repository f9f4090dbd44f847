"""Finds the operator's token for a forge. Each token is tied to one server by the operator, never by a URL."""

import os
import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from makegood.core.errors import UsageError
from makegood.forges.addresses import Address, address_of

Kind = Literal["github", "gitlab", "gitea"]

_ENTERPRISE = ("GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")
_GITLAB = ("GITLAB_TOKEN", "GITLAB_ACCESS_TOKEN")
_GITEA = {
    "GITEA_TOKEN": "GITEA_INSTANCE_URL",
    "GITEA_SERVER_TOKEN": "GITEA_SERVER_URL",
    "FORGEJO_TOKEN": "FORGEJO_SERVER_URL",
}
TOKEN_VARIABLES = ("GH_TOKEN", "GITHUB_TOKEN", *_ENTERPRISE, *_GITLAB, *_GITEA)
_CLIENT_SECONDS = 30


@dataclass(frozen=True)
class Login:
    kind: Kind
    root: Address
    token: str = field(default="", repr=False)  # empty: anonymous
    source: str = ""  # where the token came from


def login_for(address: Address) -> Login | None:
    """The first login that belongs to the address's server: from a variable, or else from a forge's client."""
    for source in (_from_variables, _from_tea, _from_gh, _from_glab):
        for login in source(address):
            if login.token and address.is_under(login.root):
                return _checked(login)
    return None


def how_to_log_in(kind: Kind | None, root: Address) -> str:
    web = root if root.scheme != "ssh" else replace(root, scheme="https", port=None)
    hub = "GH_TOKEN" if web.host == "github.com" else f"GH_ENTERPRISE_TOKEN and GH_HOST={web.host}"
    lab = "GITLAB_TOKEN" if web.host == "gitlab.com" else f"GITLAB_TOKEN and GITLAB_HOST={web.url}"
    ways: dict[Kind, str] = {
        "github": f"For GitHub, run `gh auth login --hostname {web.host}`, or set {hub}.",
        "gitlab": f"For GitLab, run `glab auth login --hostname {web.host}`, or set {lab}.",
        "gitea": f"For Gitea or Forgejo, run `tea login add`, or set GITEA_TOKEN and GITEA_INSTANCE_URL={web.url}.",
    }
    return ways[kind] if kind else " ".join(ways.values())


def _checked(login: Login) -> Login:
    if not re.fullmatch(r"[!-~]+", login.token):  # the HTTP library would quote it in its error
        raise UsageError(f"The token from {login.source} has a space or another character that no token has.")
    return login


def _from_variables(_: Address) -> Iterator[Login]:
    def first(*names: str) -> str:
        return next(filter(None, (os.environ.get(name, "").strip() for name in names)), "")

    hub = first("GH_HOST")
    cloud = hub if hub.endswith(".ghe.com") else "github.com"
    lab = first("GITLAB_HOST", "GITLAB_URI", "GL_HOST", "CI_SERVER_URL") or "gitlab.com"
    servers: list[tuple[Kind, str, str]] = [
        *(("gitea", name, first(server)) for name, server in _GITEA.items()),
        *(("github", name, "" if hub == cloud else hub) for name in _ENTERPRISE),
        ("github", "GH_TOKEN", cloud),
        ("github", "GITHUB_TOKEN", first("GITHUB_SERVER_URL") or cloud),  # a workflow's token is its own server's
        *(("gitlab", name, lab) for name in _GITLAB),
    ]
    for kind, name, server in servers:
        if root := _root(server):
            yield Login(kind, root, first(name), name)


def _from_tea(address: Address) -> Iterator[Login]:
    logins = _settings("tea").get("logins")
    listed = [each for each in logins if isinstance(each, dict)] if isinstance(logins, list) else []
    for each in sorted(listed, key=lambda each: not each.get("default")):
        if root := _root(str(each.get("url") or "")):
            yield Login("gitea", root, str(each.get("token") or ""), "tea's login")


def _from_gh(address: Address) -> Iterator[Login]:
    if root := _secure_root(address):
        yield Login("github", root, _printed_by("gh", "auth", "token", "--hostname", root.host), "gh's login")


def _from_glab(address: Address) -> Iterator[Login]:
    """For a host that has no token of its own, glab prints that of its default host."""
    settings = _settings("glab-cli", os.environ.get("GLAB_CONFIG_DIR"))
    hosts = settings.get("hosts")
    if (root := _secure_root(address)) and isinstance(hosts, dict) and root.host in hosts:
        token = _printed_by("glab", "config", "get", "token", "--host", root.host)
        if token != settings.get("token") or root.host == (settings.get("host") or "gitlab.com"):
            yield Login("gitlab", root, token, "glab's login")


def _root(server: str) -> Address | None:
    """A server that is named with no scheme is reached only by HTTPS."""
    found = address_of(server if "://" in server else f"https://{server}")
    return found if found and found.scheme != "ssh" else None


def _secure_root(address: Address) -> Address | None:
    if address.scheme == "http":
        return None
    return Address("https", address.hostname, address.port if address.scheme == "https" else None, "")


def _printed_by(*argv: str) -> str:
    # Given one of these variables, a client prints it for any host that it is asked about.
    env = {name: value for name, value in os.environ.items() if name not in (*TOKEN_VARIABLES, "OAUTH_TOKEN")}
    try:
        done = subprocess.run(  # away from the repository, which may hold a client's settings
            argv, env=env, cwd="/", stdin=subprocess.DEVNULL, capture_output=True, timeout=_CLIENT_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return "" if done.returncode else done.stdout.decode(errors="replace").strip()


def _settings(client: str, folder: str | None = None) -> dict[str, Any]:
    import yaml

    home = Path(os.path.expanduser("~"))  # noqa: PTH111
    usual = (os.environ.get("XDG_CONFIG_HOME"), home / ".config", home / "Library/Application Support")
    for place in [Path(folder)] if folder else [Path(each, client) for each in usual if each]:
        try:
            found = yaml.safe_load((place / "config.yml").read_bytes())
        except (OSError, yaml.YAMLError):  # neither is quoted, since the file holds tokens
            continue
        return found if isinstance(found, dict) else {}
    return {}
