"""Shows a download's progress on standard error: a bar in a terminal, and a line for each tenth anywhere else."""

import sys
from typing import Any

from tqdm import tqdm


class NoBar(tqdm):  # type: ignore[misc]
    def __init__(self, *_: Any, **__: Any) -> None:
        super().__init__(disable=True)


class Bar(tqdm):  # type: ignore[misc]
    def __init__(self, *_: Any, total: int | None = None, initial: int = 0, **__: Any) -> None:
        self._tenths = 0
        super().__init__(total=total, initial=initial, unit="B", unit_scale=True, file=sys.stderr, disable=None)

    def update(self, n: float | None = 1) -> None:
        if not self.disable:
            super().update(n)
            return
        self.n += n or 0
        if self.total and (tenths := int(10 * self.n / self.total)) > self._tenths:
            self._tenths = tenths
            print(f"Downloaded {tenths}0%.", file=sys.stderr)
