from makegood.core.messages import Call, Prompt, Reply, Result
from makegood.ecosystems.registry import FILE_CONVENTIONS
from makegood.git import Repo
from makegood.views.diff import files_of
from makegood.views.transcript import turns_of


def test_a_diff_names_awkward_files_and_numbers_their_lines(tmp_path):
    repo = Repo.open(tmp_path / "repo.git", FILE_CONVENTIONS)
    moved = b"one\ntwo\nthree\n"
    old = repo.with_files(repo.empty_commit(), {"a b/é.sql": b"-- one\nkept\n", "was.txt": moved})
    new = repo.with_files(
        old,
        {
            "a b/é.sql": b"kept\n++ two\ndiff --git a/x b/x\n",
            "was.txt": None,
            "is.txt": moved,
            "logo.png": b"\0\1",
            "long.txt": b"line\n" * 5000,
        },
    )

    files = {file.path: file for file in files_of(repo.diff(old, new))}

    assert sorted(files) == ["a b/é.sql", "is.txt", "logo.png", "long.txt"]
    assert files["a b/é.sql"].lines[1:] == (
        ("removed", 1, "-- one"),
        ("same", 1, "kept"),
        ("added", 2, "++ two"),
        ("added", 3, "diff --git a/x b/x"),
    )
    assert files["is.txt"].lines == (("note", None, "rename from was.txt"),)
    assert (files["long.txt"].added, files["long.txt"].left_out) == (5000, 3501)
    assert files_of("") == ()


def test_calls_meet_their_results_by_order_and_one_that_runs_has_none():
    calls = tuple(Call(id="same", name="shell", arguments={"command": f"echo\n{n}"}) for n in (1, 2, 3))
    results = [Result(call="same", name="shell", text=text) for text in ("1", "2")]

    task, reply = turns_of([Prompt(text="Go."), Reply(calls=calls), *results])

    assert (task.speaker, task.text) == ("system", "Go.")
    assert [(call.line, call.result) for call in reply.calls] == [("echo 1", "1"), ("echo 2", "2"), ("echo 3", None)]
