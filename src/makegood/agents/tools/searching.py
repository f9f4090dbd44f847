"""A tool that searches the project's files."""

from pydantic import Field

from makegood.agents.context import JobContext
from makegood.agents.role import Arguments, Refusal, Tool
from makegood.core.text import one_line
from makegood.git.process import GitError

_MOST_LINES = 120
_LONGEST_LINE = 240


class _Search(Arguments):
    pattern: str = Field(min_length=1, description="An extended regular expression.")
    path: str = Field(default=".", description="A file, folder or glob.")
    context: int = Field(default=0, ge=0, le=40, description="Lines to show around each match.")


def _search(context: JobContext, arguments: _Search) -> str:
    try:
        lines = context.services.repo.search(
            context.tree.snapshot(), arguments.pattern, arguments.path, arguments.context
        )
    except (GitError, ValueError) as error:
        raise Refusal(one_line(str(error).rpartition("fatal: ")[2])) from None
    more = [f"[and {len(lines) - _MOST_LINES:,} more lines]"] * (len(lines) > _MOST_LINES)
    return "\n".join([*(line[:_LONGEST_LINE] for line in lines[:_MOST_LINES]), *more]) or "No match."


SEARCH = Tool("search", "Find lines in the project's files, with their numbers.", _Search, _search)
