"""A three-way merge by `git merge-tree`, which follows renames and the project's `merge` attributes."""

import os
from collections.abc import Mapping, Sequence

from makegood.git.layout import Layout
from makegood.git.objects import FIXED_DATE
from makegood.git.process import git
from makegood.git.trees import FILE, SUBMODULE, TreeEntry, differences


def merge_trees(layout: Layout, base: str, ours: str, theirs: str) -> tuple[str, tuple[str, ...]]:
    """Returns the merged tree, with markers where it conflicts, and the paths that conflict."""
    objects = layout.objects
    # Before 2.40 git cannot be told the base, so it is given a history in which there is no other.
    root = objects.add_commit(objects.tree_of(base), [], "Base", FIXED_DATE)
    with layout.rules.repository(layout.rules.attribute_files(ours)) as (scratch, run):
        for name, side in (("trunk", ours), ("yours", theirs)):
            (scratch / ".git/refs/heads" / name).write_text(
                objects.add_commit(objects.tree_of(side), [root], name, FIXED_DATE)
            )
        tree, *rows = run("merge-tree", "--write-tree", "--no-messages", "-z", "trunk", "yours", ok=(0, 1)).split(b"\0")
    stages: dict[str, dict[str, TreeEntry]] = {}
    for facts, _, path in (row.partition(b"\t") for row in rows if row):
        mode, blob, stage = facts.decode().split()
        stages.setdefault(os.fsdecode(path), {})[stage] = TreeEntry(
            mode, objects.noted(blob) if mode != SUBMODULE else blob
        )
    if not stages:
        # Unless both sides changed one file, this is the same tree, whose files then need not be listed by git.
        objects.add_tree(ours, differences(objects.entries(base), objects.entries(theirs)))
        return tree.decode(), ()
    return _settled(layout, objects.add_commit(tree.decode(), [], "Conflicts", FIXED_DATE), stages)


def _settled(layout: Layout, merged: str, stages: Mapping[str, Mapping[str, TreeEntry]]) -> tuple[str, tuple[str, ...]]:
    objects, changes, conflicts = layout.objects, {}, []
    for path, sides in stages.items():
        base, ours, theirs = map(sides.get, "123")
        if ours and theirs and (both := _by_convention(layout, path, ours, base, theirs)):
            changes[path] = TreeEntry(ours.mode, objects.add_bytes(both))
            continue
        conflicts.append(path)
        # Where no marker can show the conflict, git keeps trunk's file. The builder's is the one that would be lost.
        if theirs and objects.entries(merged).get(path) == ours:
            changes[path] = theirs
    return objects.add_tree(merged, changes), tuple(sorted(conflicts))


def _by_convention(layout: Layout, path: str, *entries: TreeEntry | None) -> bytes | None:
    """Resolves a conflict by an ecosystem's rule, as when both sides add a package at the same place in a list."""
    objects = layout.objects
    if any(entry and entry.mode != FILE for entry in entries):
        return None
    sides = [objects.read(entry.blob) if entry else b"" for entry in entries]

    def merge_lines(contents: Sequence[bytes]) -> bytes:
        with objects.scratch() as scratch:
            files = [scratch / name for name in ("ours", "base", "theirs")]
            for file, content in zip(files, contents, strict=True):
                file.write_bytes(content)
            labels = ("-L", "trunk", "-L", "base", "-L", "yours")
            return git(objects.path, "merge-file", "--stdout", "--diff3", *labels, *files, ok=range(256)).stdout

    return next(
        filter(None, (resolve_conflict(path, sides, merge_lines) for resolve_conflict in layout.conventions.resolvers)),
        None,
    )
