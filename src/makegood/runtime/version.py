"""The installed version of makegood."""

from importlib.metadata import PackageNotFoundError, version


def own_version() -> str:
    try:
        return version("makegood")
    except PackageNotFoundError:
        return "unknown"
