"""A system-call filter for the ways out of the sandbox that neither namespaces nor Landlock block."""

import errno
import platform
import struct

_ARCHITECTURES = {"x86_64": (0, 0xC000003E), "aarch64": (1, 0xC00000B7)}
_NUMBERS = {
    "socket": (41, 198),
    "socketpair": (53, 199),
    "add_key": (248, 217),
    "request_key": (249, 218),
    "keyctl": (250, 219),
    "io_uring_setup": (425, 425),
    "truncate": (76, 45),
    "shmget": (29, 194),
    "shmat": (30, 196),
    "shmctl": (31, 195),
    "semget": (64, 190),
    "semop": (65, 193),
    "semtimedop": (220, 192),
    "semctl": (66, 191),
    "msgget": (68, 186),
    "msgsnd": (69, 189),
    "msgrcv": (70, 188),
    "msgctl": (71, 187),
}
# The kernel's key rings are the operator's, and io_uring opens sockets unseen by this filter.
_ALWAYS = ("add_key", "request_key", "keyctl", "io_uring_setup")
_SHARED_WITH_HOST = tuple(name for name in _NUMBERS if name.startswith(("shm", "sem", "msg")))
_NAMESPACED_FAMILIES = (1, 2, 10, 16)  # unix, inet, inet6, netlink; vsock, for one, reaches a machine's host
_INTERNET_FAMILIES = (2, 10)
_CONNECTED_TYPES = (1, 5)  # stream, seqpacket; a datagram pair can send to any address

_LOAD, _AND, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x06
_NUMBER, _ARCHITECTURE, _FIRST, _SECOND = 0, 4, 16, 24
_X32 = 0x40000000


def program(*, namespaces: bool, deny_truncate: bool = False, internet: bool = False) -> bytes | None:
    """The filter as a BPF program, or None on a processor whose system-call numbers are not listed here."""
    if platform.machine() not in _ARCHITECTURES:
        return None
    column, architecture = _ARCHITECTURES[platform.machine()]
    allow, deny, absent = (_op(_RETURN, k) for k in (0x7FFF0000, 0x50000 | errno.EACCES, 0x50000 | errno.ENOSYS))

    def on(call: str, *steps: bytes) -> list[bytes]:
        return [_op(_IF_EQUAL, _NUMBERS[call][column], otherwise=len(steps)), *steps]

    def only(values: tuple[int, ...]) -> list[bytes]:
        return [*(step for value in values for step in (_op(_IF_EQUAL, value, otherwise=1), allow)), deny]

    steps = [_op(_LOAD, _ARCHITECTURE), _op(_IF_EQUAL, architecture, then=1), absent]
    steps += [_op(_LOAD, _NUMBER), _op(_IF_AT_LEAST, _X32, otherwise=1), absent]
    for call in (*_ALWAYS, *(() if namespaces else _SHARED_WITH_HOST)):
        steps += on(call, absent)
    if deny_truncate:
        steps += on("truncate", deny)
    families = _NAMESPACED_FAMILIES if namespaces else _INTERNET_FAMILIES if internet else ()
    steps += on("socket", _op(_LOAD, _FIRST), *only(families))
    if not namespaces:
        steps += on("socketpair", _op(_LOAD, _SECOND), _op(_AND, 0xF), *only(_CONNECTED_TYPES))
    return b"".join([*steps, allow])


def _op(code: int, value: int, then: int = 0, otherwise: int = 0) -> bytes:
    return struct.pack("HBBI", code, then, otherwise, value)
