"""What the sandbox offers and lacks, as an event that `decide` can read."""

from collections.abc import Iterable
from typing import Protocol

from makegood.core import events as ev
from makegood.core.charter import Charter
from makegood.core.settings import Settings
from makegood.sandbox import install_command

_NEEDED_BY_CHECKS = ("loopback", "browser", "node")


class Machine(Protocol):
    """A sandbox, or a worker's account of its own."""

    @property
    def name(self) -> str: ...

    @property
    def offers(self) -> frozenset[str]: ...

    @property
    def mounts(self) -> tuple[str, ...]: ...

    def lacks(self, needs: Iterable[str]) -> frozenset[str]: ...


def equipped(sandbox: Machine, settings: Settings, charter: Charter | None) -> ev.Equipped:
    needs = {
        *_NEEDED_BY_CHECKS,
        *(need for criterion in (charter.criteria if charter else ()) for need in criterion.needs),
    }
    turned_off = {"browser"} if settings.sandbox.browser == "off" else set()
    lacks = {need: "" if need in turned_off else install_command([need]) for need in sorted(sandbox.lacks(needs))}
    mounts = (*settings.project.mounts, *sandbox.mounts)
    return ev.Equipped(sandbox=sandbox.name, offers=tuple(sorted(sandbox.offers)), lacks=lacks, mounts=mounts)
