"""Reads the URL of an issue, and of a git remote."""

import re
from dataclasses import dataclass
from urllib.parse import urlsplit

from makegood.core.errors import UsageError

_NAME = r"(?!\.\.?/)[\w.+-]+"
_PAGE = re.compile(
    rf"(?P<path>(?:/{_NAME}){{2,}}?)(?P<dash>/-)?"
    r"/(?P<what>issues|work_items|pulls?|merge_requests)/(?P<number>\d{1,12})(?P<tab>/[a-z]*)?",
    re.ASCII,
)
_HOST = re.compile(r"[a-z0-9][a-z0-9._-]*|[0-9a-f:]+")
_SCP = re.compile(r"(?:[^@/]+@)?(?P<host>[^:/]+):(?!//)(?P<path>.+)")
_PORTS = {"http": 80, "https": 443}
_PUBLIC_NAMES = {
    **dict.fromkeys(("github.com", "www.github.com", "ssh.github.com"), "github.com"),
    **dict.fromkeys(("gitlab.com", "www.gitlab.com", "altssh.gitlab.com"), "gitlab.com"),
}


@dataclass(frozen=True)
class Address:
    """A repository, or the root of a forge."""

    scheme: str  # http, https or ssh
    hostname: str
    port: int | None  # None for the scheme's usual one
    path: str  # with no slash at either end

    @property
    def host(self) -> str:
        name = f"[{self.hostname}]" if ":" in self.hostname else self.hostname
        return f"{name}:{self.port}" if self.port else name

    @property
    def url(self) -> str:
        return f"{self.scheme}://{self.host}/{self.path}".removesuffix("/")

    def is_under(self, root: "Address") -> bool:
        if self.scheme == "ssh":  # its port and path say nothing of the web server's
            return self.hostname == root.hostname
        return f"{self.url}/".startswith(f"{root.url}/")

    def path_from(self, root: "Address") -> str:
        return self.path if self.scheme == "ssh" else self.path.removeprefix(root.path).lstrip("/")


@dataclass(frozen=True)
class IssueAddress:
    repository: Address
    number: int
    is_gitlab: bool  # only GitLab has URLs of this form
    url: str


def issue_address(text: str) -> IssueAddress | None:
    """None unless the whole text is the URL of an issue. That of a pull request is refused."""
    if not (re.fullmatch(r"(?i)https?://\S+", text) and (page := address_of(text))):
        return None
    if not (found := _PAGE.fullmatch(f"/{page.path}")):
        return None
    if "@" in urlsplit(text).netloc:
        raise UsageError("Give the issue's URL without a user name or password. makegood uses your forge's login.")
    if found["what"] not in ("issues", "work_items"):
        raise not_an_issue(page.url)
    if found["tab"]:
        return None
    repository = Address(page.scheme, page.hostname, page.port, found["path"][1:])
    return IssueAddress(repository, int(found["number"]), bool(found["dash"]), page.url)


def not_an_issue(url: str) -> UsageError:
    return UsageError(
        f"{url} is a pull request, not an issue. To work on it, switch to its branch and say what to change."
    )


def remote_address(url: str) -> Address | None:
    """None for a remote that no forge serves, such as a folder."""
    if scp := _SCP.fullmatch(url):
        url = f"ssh://{scp['host']}/{scp['path']}"
    found = address_of(url)
    return found and Address(found.scheme, found.hostname, found.port, found.path.removesuffix(".git"))


def address_of(url: str) -> Address | None:
    """Any user name and password are dropped, so an address is safe to show."""
    try:
        parts = urlsplit(url)
        scheme, hostname, port = parts.scheme, parts.hostname or "", parts.port
    except ValueError:
        return None
    if scheme not in (*_PORTS, "ssh") or not _HOST.fullmatch(hostname):
        return None
    port = None if port == _PORTS.get(scheme) else port
    if hostname in _PUBLIC_NAMES:
        scheme, hostname = "ssh" if scheme == "ssh" else "https", _PUBLIC_NAMES[hostname]
    return Address(scheme, hostname, port, parts.path.strip("/"))
