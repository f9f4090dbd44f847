"""What the sandbox offers and lacks, as an event that `decide` can read."""

from collections.abc import Iterable
from typing import Protocol

from makegood.core import events as ev
from makegood.core.charter import Charter
from makegood.core.settings import Settings
from makegood.ecosystems import registry
from makegood.ecosystems.registry import install_command

_NEEDED_BY_CHECKS = ("loopback", "browser", *(language.name for language in registry.LANGUAGES if language.expected))


class Machine(Protocol):
    """A sandbox, or a worker's description of its sandbox."""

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
    by_kind = {name: runner.needs for name, runner in registry.TEST_RUNNERS.items() if runner.needs}
    offers = tuple(sorted(sandbox.offers))
    return ev.Equipped(sandbox=sandbox.name, offers=offers, lacks=lacks, needs=by_kind, mounts=mounts)
