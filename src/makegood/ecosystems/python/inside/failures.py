"""Describes an exception for whoever must mend it, and tells whether the check itself is to blame."""

import linecache
import traceback
from pathlib import Path

from ....execution.inside.task import Fault, Task

_FRAMES = 12


def report_failure(task: Task, name: str, error: BaseException, *, in_setup: bool = False) -> None:
    summary = str(error).strip().partition("\n")[0]
    summary = f"{type(error).__name__}: {summary}" if summary else type(error).__name__
    fault = _fault(task, error)
    if fault and isinstance(error, SystemExit):
        summary = 'it exits as it is imported; put unittest.main() and the like under `if __name__ == "__main__"`'
    in_setup |= any(frame.name in ("setUp", "asyncSetUp") for frame in _frames(task, error))
    task.report("failed", name, summary, _describe(task, error), fault, in_setup)


def report_skip(task: Task, name: str, why: str, error: BaseException | None) -> None:
    frames = _frames(task, error) if error else []
    # A suite has no `own` paths to tell tests from code, but a newly skipped test is caught by the baseline.
    if error and frames and not task.suite and not _is_own(task, frames[-1].filename):
        report_failure(task, name, error)  # a skip that the code under test raised is a failure
    else:
        task.report("skipped", name, why)


def _frames(task: Task, error: BaseException) -> list[traceback.FrameSummary]:
    return [frame for frame in traceback.extract_tb(error.__traceback__) if _in_project(task, frame.filename)]


def _in_project(task: Task, filename: str) -> bool:
    """`runpy` and `exec` give the project's code a relative or a made-up file name."""
    is_inside = filename.startswith(task.root + "/") or not filename.startswith(("/", "<frozen "))
    return is_inside and "/.venv/" not in filename.removeprefix(task.root)


def _is_own(task: Task, filename: str | None) -> bool:
    return any(Path(task.root, filename or "/").is_relative_to(Path(task.root, path)) for path in task.own)


def _describe(task: Task, error: BaseException) -> str:
    chain = [error]
    while len(chain) < 3 and (cause := _cause(chain[0])) and _frames(task, cause):
        chain.insert(0, cause)
    return "which led to:\n".join(
        "".join(traceback.format_list(_frames(task, link)[-_FRAMES:]) + traceback.format_exception_only(link))
        for link in chain
    )


def _cause(error: BaseException) -> BaseException | None:
    return error.__cause__ if error.__suppress_context__ else error.__context__


def _fault(task: Task, error: BaseException) -> Fault | None:
    frames = _frames(task, error)
    if not all(_is_own(task, frame.filename) for frame in frames):
        return None
    match error:
        case SyntaxError() if _is_own(task, error.filename) or (error.filename is None and not frames):
            return "wrong"
        case ModuleNotFoundError():
            return "absent"
        case ImportError() if error.path and (_is_own(task, error.path) or not _in_project(task, error.path)):
            return "wrong"  # a name that neither a frozen helper nor a library will ever gain
        case NameError() if frames and not _imports_star(frames[-1].filename):
            return "wrong"
        case _ if not frames and type(error).__name__ in ("Failed", "CollectError"):
            return "wrong"  # pytest's own complaint: an async test, parameters that do not fit
        case SystemExit() if frames and frames[-1].name == "<module>":
            return "wrong"
    return None


def _imports_star(filename: str) -> bool:
    """Whether the file has `import *`. If so, an unknown name may be one that the project has yet to define."""
    return any(" import *" in line and "app_fixtures" not in line for line in linecache.getlines(filename))
