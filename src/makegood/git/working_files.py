"""Makes a commit of the files in the operator's folder, as they are now. The folder is only read."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from makegood.git import Repo
from makegood.git.disk import remove
from makegood.git.existing import OperatorRepo


def commit_of_folder(repo: Repo, base: str, folder: Path, scratch: Path) -> str:
    """`base` is the folder's HEAD, or the empty commit if it has no repository."""
    clone, folder = OperatorRepo.at(folder), folder.resolve()
    names = clone.files() if clone else _walked(folder, {".git", ".makegood", *repo.layout.conventions.never_stored})
    with repo.work_tree(base, scratch) as tree:
        root = tree.path
        for name in repo.files(base):  # first, so that nothing is written through a link of the base's
            remove(root / name)
        for name in dict.fromkeys(names):
            source = folder / name
            if source.parent.resolve() == source.parent and (source.is_symlink() or source.is_file()):
                (root / name).parent.mkdir(parents=True, exist_ok=True)
                remove(root / name)
                shutil.copy2(source, root / name, follow_symlinks=False)
        return repo.commit(tree.snapshot(), base, "The files as they are now")


def _walked(folder: Path, skipped: set[str]) -> Iterator[str]:
    for above, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if name not in skipped]
        links = (name for name in folders if Path(above, name).is_symlink())
        yield from (str(Path(above, name).relative_to(folder)) for name in (*files, *links))
