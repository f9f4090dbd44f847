"""The driver's view of the workers that are present, and of which of their queues can take a job."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress

from pydantic import ValidationError

from makegood.core.settings import Settings
from makegood.runtime.fleet.needs import Needs
from makegood.runtime.fleet.profile import WorkerProfile

Unfit = Mapping[str, Collection[str]]  # by worker: what it turned out to lack


class Pools:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._profiles: dict[str, WorkerProfile] = {}  # of every pool that was ever seen
        self._pool_of: dict[str, str | None] = {}  # None for a driver, or for a profile of another version
        self._members: dict[str, list[str]] = {}

    @property
    def ever_seen(self) -> list[WorkerProfile]:
        return [profile for profile in list(self._profiles.values()) if not profile.objection(self._settings)]

    def update(self, present: set[str], profiles_of: Callable[[set[str]], Mapping[str, str]]) -> None:
        for id, text in profiles_of(new).items() if (new := present - self._pool_of.keys()) else ():
            self._pool_of[id] = None
            with suppress(ValidationError):
                profile = WorkerProfile.model_validate_json(text)
                self._pool_of[id] = profile.pool
                self._profiles.setdefault(profile.pool, profile.under(self._settings))
        self._members = {}
        for id in sorted(present):
            if pool := self._pool_of.get(id):
                self._members.setdefault(pool, []).append(id)

    def room_for(self, needs: Needs, unfit: Unfit, load: Counter[str]) -> dict[str, int]:
        """The free slots in each queue whose workers can all do the job. `load` is by worker and by queue."""
        room: dict[str, int] = {}
        for pool, members in self._members.items():
            profile = self._profiles[pool]
            if not (profile.objection(self._settings) or profile.shortfall(needs, ())):
                fit = [id for id in members if not (unfit.get(id) and profile.shortfall(needs, unfit[id]))]
                free = {id: profile.slots - load[id] for id in fit}
                room |= {pool: sum(free.values()) - load[pool]} if fit == members else free
        return room

    def why_none(self, needs: Needs, unfit: Unfit) -> str:
        told = []
        for pool, members in self._members.items():
            profile = self._profiles[pool]
            for id in members:
                lacks = ", ".join(profile.shortfall(needs, unfit.get(id, ())))
                told.append(f"{id} {profile.objection(self._settings) or f'lacks {lacks}'}")
        return "; ".join(told[:3]) + (f"; and so on for {len(told) - 3} more" if told[3:] else "") or "none is there"
