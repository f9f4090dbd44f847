"""The plan: a tree of units, stored one level at a time."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from graphlib import TopologicalSorter

from makegood.core.value import Value

ROOT = "root"  # the address of the tree itself, and of the integrator's work
CONTRACT = "contract"  # the subject of the architect's work
SURVIVORS = f"{CONTRACT}.bugs"  # the subject of the review of a tester's answer to seeded bugs


class Unit(Value):
    id: str
    title: str
    goal: str
    files: tuple[str, ...] = ()
    criteria: tuple[str, ...] = ()
    depends_on: tuple[str, ...] = ()  # siblings' ids
    split: bool = False


def address_of(parent: str, id: str) -> str:
    return id if parent == ROOT else f"{parent}.{id}"


def subject_for(finding: str) -> str:
    """The subject of a finding's review. No unit has such an address, since none is named `contract`."""
    return f"{CONTRACT}.{finding}"


def finding_in(subject: str) -> str:
    return subject.removeprefix(f"{CONTRACT}.")


def is_of_attack(subject: str) -> bool:
    return subject.startswith(f"{CONTRACT}.")


def parent_of(address: str) -> str:
    return address.rpartition(".")[0] or ROOT


def depth_of(address: str) -> int:
    return 0 if address == ROOT else address.count(".") + 1


def ancestors_of(address: str) -> Iterator[str]:
    while address != ROOT:
        address = parent_of(address)
        yield address


@dataclass(frozen=True)
class Plan:
    """Immutable, so that jobs on other threads can read it and derived values can be cached."""

    levels: Mapping[str, tuple[Unit, ...]] = field(default_factory=dict)  # by the parent's address

    @cached_property
    def units(self) -> dict[str, Unit]:
        """By address, each parent before its children."""
        return dict(self._walk(ROOT))

    def _walk(self, parent: str) -> Iterator[tuple[str, Unit]]:
        for unit in self.levels.get(parent, ()):
            address = address_of(parent, unit.id)
            yield address, unit
            yield from self._walk(address)

    @cached_property
    def leaves(self) -> tuple[str, ...]:
        return tuple(address for address in self.units if address not in self.levels)

    @cached_property
    def leaves_under(self) -> dict[str, list[str]]:
        under: dict[str, list[str]] = {ROOT: []}
        for leaf in self.leaves:
            for address in (leaf, *ancestors_of(leaf)):
                under.setdefault(address, []).append(leaf)
        return under

    @cached_property
    def waits_for(self) -> dict[str, frozenset[str]]:
        """For each leaf, the leaves that must merge first: a dependency between subtrees holds for their leaves."""
        waits: dict[str, frozenset[str]] = {ROOT: frozenset()}
        for address, unit in self.units.items():
            parent = parent_of(address)
            own = [leaf for sibling in unit.depends_on for leaf in self.leaves_under[address_of(parent, sibling)]]
            waits[address] = waits[parent].union(own) if own else waits[parent]
        return {leaf: waits[leaf] for leaf in self.leaves}

    @cached_property
    def waves(self) -> dict[str, int]:
        """Each leaf's place in the longest chain that leads to it, from 1, with dependencies listed first."""
        waves: dict[str, int] = {}
        for leaf in TopologicalSorter(self.waits_for).static_order():
            waves[leaf] = 1 + max((waves[other] for other in self.waits_for[leaf]), default=0)
        return waves

    @cached_property
    def path_left(self) -> dict[str, int]:
        """The length of the longest chain that starts at each leaf."""
        lengths = dict.fromkeys(self.leaves, 1)
        for leaf in reversed(self.waves):
            for other in self.waits_for[leaf]:
                lengths[other] = max(lengths[other], lengths[leaf] + 1)
        return lengths

    @cached_property
    def by_urgency(self) -> tuple[str, ...]:
        """The leaves, with the longest remaining path first."""
        return tuple(sorted(self.leaves, key=lambda leaf: -self.path_left[leaf]))

    @cached_property
    def claimants(self) -> dict[str, list[str]]:
        claimants: dict[str, list[str]] = {}
        for leaf in self.leaves:
            for criterion in self.units[leaf].criteria:
                claimants.setdefault(criterion, []).append(leaf)
        return claimants

    def with_level(self, parent: str, units: tuple[Unit, ...]) -> "Plan":
        """Put a level in place. A unit that is still split keeps its subtree, which was paid for."""
        levels = {**self.levels, parent: units}
        for old in self.levels.get(parent, ()):
            address = address_of(parent, old.id)
            new = next((unit for unit in units if unit.id == old.id), None)
            if new and new.split:
                _pass_down(levels, address, old.criteria, new.criteria)
            else:
                levels = {key: level for key, level in levels.items() if address not in (key, *ancestors_of(key))}
        return Plan(levels)


def _pass_down(levels: dict[str, tuple[Unit, ...]], parent: str, old: tuple[str, ...], new: tuple[str, ...]) -> None:
    """Update a subtree to its parent's new criteria, so that each stays claimed even if its planner then fails."""
    if parent not in levels or old == new:
        return
    gained = tuple(criterion for criterion in new if criterion not in old)
    children = []
    for child in levels[parent]:
        criteria = tuple(criterion for criterion in child.criteria if criterion in new) + gained
        _pass_down(levels, address_of(parent, child.id), child.criteria, criteria)
        children.append(child.model_copy(update={"criteria": criteria}))
    levels[parent] = tuple(children)
