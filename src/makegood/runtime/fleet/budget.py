"""One budget for every machine: the ledger has what was spent, and a table has what is reserved."""

import uuid
from collections.abc import Callable

from makegood.core.state import State
from makegood.models.budget import Balance, Budget, Reservation
from makegood.store.journal import Journal
from makegood.store.reservations import Reservations


class SharedBudget(Budget):
    """A call's cost is stored before its reservation is released, so it is always counted in at least one."""

    _poll_seconds = 0.25

    def __init__(self, journal: Journal, holder: str) -> None:
        state = journal.state
        super().__init__(state.bounds, state.spend, state.seconds_run)
        self._journal = journal
        self._holder = holder
        self._table = Reservations(journal.ledger.database)
        self._ids: dict[Reservation, str] = {}

    def release_all(self) -> None:
        """Releases the reservations that could not be released while the database was unreachable."""
        for reservation in list(self._ids):
            self._release(reservation)

    def _hold(self, fit: Callable[[Balance], Reservation | None]) -> Reservation | None:
        id = uuid.uuid4().hex

        def hold(state: State) -> Reservation | None:
            rows = [(Reservation(tokens, usd), lost) for tokens, usd, lost in self._table.held()]
            held, lost = [each for each, lost in rows if not lost], [each for each, lost in rows if lost]
            if reservation := fit(Balance(state.spend, state.seconds_run, held, lost)):
                self._table.add(id, self._holder, reservation.tokens, reservation.usd)
            return reservation

        if reservation := self._journal.alone(hold):
            self._ids[reservation] = id
        return reservation

    def _release(self, reservation: Reservation) -> None:
        self._table.remove(self._ids[reservation])
        del self._ids[reservation]
