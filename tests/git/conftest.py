import pytest

from makegood.ecosystems.registry import FILE_CONVENTIONS
from makegood.git import Repo


@pytest.fixture
def repo(tmp_path):
    return Repo.open(tmp_path / "my projéct" / ".makegood" / "repo", FILE_CONVENTIONS)


@pytest.fixture
def make(repo):
    return lambda files, parent=None: repo.with_files(parent or repo.empty_commit(), files)
