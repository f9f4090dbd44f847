"""Tells which forge serves an address, and connects to it."""

from collections.abc import Callable
from dataclasses import replace

from makegood.core.errors import UsageError
from makegood.forges.addresses import Address, IssueAddress
from makegood.forges.client import Client, ForgeError
from makegood.forges.forge import Forge
from makegood.forges.gitea import Gitea
from makegood.forges.github import GitHub
from makegood.forges.gitlab import GitLab
from makegood.forges.logins import Kind, Login, how_to_log_in, login_for

_FORGES: dict[Kind, Callable[[Login, str], Forge]] = {"github": GitHub, "gitlab": GitLab, "gitea": Gitea}
_PUBLIC: dict[str, Kind] = {
    "github.com": "github",
    "gitlab.com": "gitlab",
    "codeberg.org": "gitea",
    "gitea.com": "gitea",
}
_PROBES: dict[Kind, str] = {"gitea": "/api/v1/version", "github": "/api/v3/meta"}


def connect(login: Login, path: str) -> Forge:
    return _FORGES[login.kind](login, path)


def forge_of_remote(address: Address) -> Forge:
    """It needs a login, which also tells what kind of forge the server is."""
    if login := login_for(address):
        return connect(login, address.path_from(login.root))
    kind = _PUBLIC.get(address.hostname)
    unknown = "" if kind else ", and so cannot tell which forge it is"
    ways = how_to_log_in(kind, replace(address, path=""))
    raise UsageError(f"makegood has no login for {address.host}{unknown}. {ways}")


def forge_of_issue(issue: IssueAddress) -> Forge:
    login = login_for(issue.repository) or _anonymous(issue)
    return connect(login, issue.repository.path_from(login.root))


def _anonymous(issue: IssueAddress) -> Login:
    address = issue.repository
    if kind := "gitlab" if issue.is_gitlab else _PUBLIC.get(address.hostname):
        return Login(kind, replace(address, path=""))
    root = replace(address, path="/".join(address.path.split("/")[:-2]))
    for kind, path in _PROBES.items():
        try:
            Client(Login(kind, root), root.url).call(dict[str, object], "GET", path)
            return Login(kind, root)
        except ForgeError as error:
            if error.status not in (200, 302, 303, 401, 403, 404):
                raise
    raise UsageError(
        f"{root.host} needs a login, or is not GitHub, GitLab, Gitea or Forgejo. {how_to_log_in(None, root)} "
        "For any other site, give the issue's text as the brief."
    )
