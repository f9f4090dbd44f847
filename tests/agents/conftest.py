from contextlib import closing

import pytest

from makegood.core import events as ev
from makegood.core.messages import Call, Prompt, Reply, Result
from makegood.core.settings import Settings
from makegood.store.journal import Journal
from makegood.store.ledger import Ledger
from makegood.store.transcript import Transcript


class Talk(Transcript):
    def begin(self, opening="Build it.", system="You build."):
        self.open(system, Prompt(text=opening), "empty")

    def turn(self, result, name="shell", snapshot=None, **arguments):
        id = f"call{self.turns}"
        self.add(Reply(calls=(Call(id=id, name=name, arguments=arguments),)))
        status = "not_offered" if "is not on offer" in result else "ok"
        self.add(Result(call=id, name=name, text=result, status=status), snapshot=snapshot)

    def resumed(self):
        return Transcript(self._journal, self.job)


@pytest.fixture
def talk(tmp_path):
    with closing(Ledger(tmp_path / "ledger.db")) as ledger:
        run = ledger.start(ev.Started(brief="A brief.", base="empty", terms=ev.Terms(settings=Settings())))
        yield Talk(Journal(ledger, run), "builder/game/1")
