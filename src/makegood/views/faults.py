"""What went wrong without stopping the run, by stage and mechanism."""

from makegood.core.stages import STAGES, Stage
from makegood.core.state import Fault, State
from makegood.core.value import Value


class FaultGroup(Value):
    stage: Stage
    mechanism: str
    count: int
    jobs: tuple[str, ...]
    evidence: tuple[str, ...]  # each different text once, oldest first


def faults_of(state: State) -> tuple[FaultGroup, ...]:
    """The faults, grouped by stage and mechanism: in the order of the stages, the commonest first within each."""
    groups: dict[tuple[Stage, str], list[Fault]] = {}
    for fault in state.faults:
        groups.setdefault((fault.stage, fault.mechanism), []).append(fault)
    views = (
        FaultGroup(
            stage=stage,
            mechanism=mechanism,
            count=len(faults),
            jobs=tuple(dict.fromkeys(fault.job for fault in faults if fault.job)),
            evidence=tuple(dict.fromkeys(fault.evidence for fault in faults)),
        )
        for (stage, mechanism), faults in groups.items()
    )
    return tuple(sorted(views, key=lambda group: (STAGES.index(group.stage), -group.count)))
