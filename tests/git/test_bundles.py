import random
from contextlib import closing

import pytest

from makegood.core import events as ev
from makegood.ecosystems.registry import FILE_CONVENTIONS
from makegood.git import Repo
from makegood.git.bundles import BundleSync
from makegood.git.process import git
from makegood.store.database import Schema
from makegood.store.ledger import Ledger
from makegood.store.postgres import create


@pytest.fixture
def ledger(database):
    create(schema := Schema(database, "bundles"))
    with closing(Ledger(schema)) as ledger:
        yield ledger


def elsewhere(folder, ledger):
    other = Repo.open(folder, FILE_CONVENTIONS)
    other.objects.fetch = BundleSync(other.objects, ledger).fetch
    return other


def test_a_commit_comes_with_its_history_when_it_is_first_read(repo, make, ledger, tmp_path):
    base = make({"kept.txt": b"kept", "café/x.bin": bytes(range(256))})
    sides = make({"a": b"a", "kept.txt": None}, base), make({"b": b"b"}, base)
    tip = repo.merge(base, *sides).commit
    for number in range(20):
        tip = make({"count": str(number).encode()}, tip)
    unnamed = make({"secret": b"never named"}, tip)

    BundleSync(repo.objects, ledger).send([ev.Said(message="", snapshot=tip), ev.Steered(text="f" * 40)])

    other = elsewhere(tmp_path / "other", ledger)
    assert other.diff(base, tip) == repo.diff(base, tip)
    assert other.files(tip) == repo.files(tip)
    assert git(other.path, "rev-list", "--objects", tip).stdout == git(repo.path, "rev-list", "--objects", tip).stdout
    other.objects.fetch(unnamed)
    assert git(other.path, "cat-file", "-e", unnamed, ok=(0, 1)).returncode == 1


def test_only_what_is_new_is_sent(repo, make, ledger):
    base = make({"large": random.Random(1).randbytes(9_000_000)})
    sync = BundleSync(repo.objects, ledger)

    def stored():
        return ledger.database.run(lambda c: c.exec_driver_sql("SELECT sum(length(data)) FROM blobs").scalar())

    sync.send([ev.Said(message="", snapshot=base)])
    before = stored()
    sync.send([ev.Said(message="", snapshot=(tip := make({"small": b"x"}, base)))])

    assert before > 9_000_000
    assert stored() - before < 1000
    assert elsewhere(repo.path.with_name("other"), ledger).read(tip, "large") == repo.read(base, "large")
