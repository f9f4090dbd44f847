from collections import Counter

import pytest

from makegood.core.settings import Settings
from makegood.runtime.fleet.needs import Needs, keyed_providers
from makegood.runtime.fleet.pools import Pools
from makegood.runtime.fleet.profile import READINESS, WorkerProfile
from makegood.runtime.version import own_version

PLAIN = WorkerProfile(
    makegood=own_version(), slots=2, name="bubblewrap", offers={"python"}, programs={"sh"}, providers=set()
)
RICH = WorkerProfile(
    **dict(PLAIN) | {"offers": {"python", "node", "browser"}, "programs": {"ffmpeg"}, "providers": {"openai"}}
)


def pools_of(settings=None, **profiles):
    pools = Pools(Settings.model_validate(settings or {}))
    texts = {id: profile.model_dump_json() for id, profile in profiles.items()} | {"driver": ""}
    pools.update(set(texts), lambda ids: {id: texts[id] for id in ids})
    return pools


def needs(*sandbox, models=()):
    return Needs(
        frozenset(sandbox), models, None, driver_only=False, providers=keyed_providers(models, Settings().models)
    )


@pytest.mark.parametrize(
    "wanted", [needs("Node.js 20"), needs("ffmpeg"), needs("headless chrome"), needs(models=("openai:any",))]
)
def test_only_a_pool_that_has_all_that_a_job_needs_has_room_for_it(wanted):
    assert pools_of(a=PLAIN, b=RICH).room_for(wanted, {}, Counter()) == {RICH.pool: 2}


def test_room_is_what_is_neither_in_hand_nor_in_the_queue():
    assert pools_of(a=PLAIN, b=PLAIN).room_for(needs(), {}, Counter(["a", "a", PLAIN.pool])) == {PLAIN.pool: 1}


def test_the_others_of_its_pool_go_on_when_one_proves_unfit():
    pools, unfit = pools_of(a=PLAIN, b=PLAIN, c=PLAIN), {"a": {READINESS}, "b": {"small"}}
    assert pools.room_for(needs(), unfit, Counter("c")) == {"b": 2, "c": 1}
    assert pools.room_for(needs(models=("small",)), unfit, Counter()) == {"c": 2}


def test_why_none_can_do_a_job_is_told_of_each():
    older = RICH.model_copy(update={"makegood": "0.0.1"})
    pools = pools_of({"sandbox": {"browser": "off"}}, a=PLAIN, b=RICH, c=older)
    wanted = needs("browser", models=("openai:x",))
    assert not pools.room_for(wanted, {}, Counter())
    assert pools.why_none(wanted, {}) == (
        f"a lacks browser, OPENAI_API_KEY; b lacks browser; c runs makegood 0.0.1, not {own_version()}"
    )
