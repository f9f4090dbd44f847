"""The outer process of the Linux back ends that need no bubblewrap.

It starts with every command, so it imports little, and nothing of makegood's.
"""
# ruff: noqa: PTH102, PTH103, PTH112, PTH120, PTH123, PTH208, PTH211

import _signal as signal  # type: ignore[import-not-found]
import ctypes
import os
import struct
import sys

Entries = list[tuple[str, str, str]]  # access, source, target

_DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom")
_NEW_NAMESPACES = 0x10000000 | 0x20000 | 0x20000000 | 0x8000000 | 0x4000000  # user mount pid ipc uts
_NEW_NETWORK = 0x40000000
_NO_SUID_OR_DEVICES, _BIND, _RECURSIVE, _PRIVATE, _DETACH = 6, 0x1000, 0x4000, 0x40000, 2
_SET_DEATH_SIGNAL, _SET_SECCOMP, _DROP_CAPABILITY, _SET_SUBREAPER, _SET_NO_NEW_PRIVILEGES = 1, 22, 24, 36, 38
_MOUNT_SETATTR, _CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 442, 444, 445, 446
_PIVOT_ROOT = {"x86_64": 155, "aarch64": 41}

_EXECUTE, _WRITE_FILE, _READ_FILE, _LIST, _TRUNCATE, _DEVICE_IOCTL = 1, 2, 4, 8, 1 << 14, 1 << 15
_READ = _EXECUTE | _READ_FILE | _LIST
_ON_FILES = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE | _DEVICE_IOCTL
_RIGHTS_BY_VERSION = {1: 13, 2: 14, 3: 15, 4: 15}  # 16 from then on
_OWN_SIGNALS_AND_ABSTRACT_SOCKETS = 3

_libc = ctypes.CDLL(None, use_errno=True)


def main(mode: str, parent: str, tree: str, filter_fd: str, *words: str) -> None:
    end = words.index("--")
    entries = list(zip(words[0:end:3], words[1:end:3], words[2:end:3], strict=True))
    with open(int(filter_fd), "rb") as file:
        seccomp = file.read()
    try:
        if mode in ("namespaces", "online"):
            _unshare(_NEW_NAMESPACES | (0 if mode == "online" else _NEW_NETWORK))
        _call("prctl", _SET_SUBREAPER, 1, 0, 0, 0)
        signal.pthread_sigmask(signal.SIG_SETMASK, [signal.SIGTERM, signal.SIGCHLD])
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        _call("prctl", _SET_DEATH_SIGNAL, signal.SIGTERM, 0, 0, 0)
        if os.getppid() != int(parent):
            os._exit(1)
        if child := os.fork():
            os._exit(_supervise(child))
        os.setsid()
        _call("prctl", _SET_DEATH_SIGNAL, signal.SIGKILL, 0, 0, 0)
        if mode == "namespaces":
            _raise_loopback()
        if mode in ("namespaces", "online"):
            _build_root(entries)
            entries = [("read", "/", "/"), ("write", "/dev", "/dev"), *(e for e in entries if e[0] == "write")]
        os.chdir(tree)
        if mode != "unconfined":
            _confine(entries, seccomp)
        for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and the command would inherit that
            signal.signal(number, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_SETMASK, [])
        os.execve(words[end + 1], words[end + 1 :], {})
    except OSError as error:
        print(error, file=sys.stderr)
        os._exit(1)


def landlock_version() -> int:
    return _call("syscall", _CREATE_RULESET, 0, 0, 1)


def _supervise(child: int) -> int:
    status = None
    while status is None:
        if signal.sigwait([signal.SIGTERM, signal.SIGCHLD]) == signal.SIGTERM:
            os.kill(child, signal.SIGKILL)
        while status is None and (reaped := os.waitpid(-1, os.WNOHANG))[0]:
            status = reaped[1] if reaped[0] == child else None
    _end_orphans()
    code = os.waitstatus_to_exitcode(status)
    return code if code >= 0 else 128 - code


def _end_orphans() -> None:
    """Kills every remaining descendant. Orphans become our children, so this reaches those that left their session."""
    mark = f"\nPPid:\t{os.getpid()}\n".encode()
    try:
        while True:
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
            for pid in filter(str.isdigit, os.listdir("/proc")):
                try:
                    with open(f"/proc/{pid}/status", "rb") as file:
                        if mark in file.read():
                            # Its whole group at once, or it could fork faster than we kill.
                            os.killpg(os.getpgid(int(pid)), signal.SIGKILL)
                except OSError:
                    pass
            os.wait()
    except ChildProcessError:
        return


def _unshare(kinds: int) -> None:
    user, group = os.geteuid(), os.getegid()
    _call("unshare", kinds)
    for name, text in (("setgroups", "deny"), ("uid_map", f"{user} {user} 1"), ("gid_map", f"{group} {group} 1")):
        with open(f"/proc/self/{name}", "wb") as file:
            file.write(text.encode())


def _raise_loopback() -> None:
    inet, datagram, set_flags, up = 2, 2, 0x8914, 1
    socket = _call("socket", inet, datagram, 0)
    _call("ioctl", socket, set_flags, struct.pack("16sH22x", b"lo", up))
    os.close(socket)


def _build_root(entries: Entries) -> None:
    _call("mount", 0, "/", 0, _RECURSIVE | _PRIVATE, 0)
    streams = [("link", f"/proc/self/fd/{fd}", f"/dev/{name}") for fd, name in enumerate(("stdin", "stdout", "stderr"))]
    devices = [("write", device, device) for device in _DEVICES]
    entries = [*devices, *streams, ("link", "/proc/self/fd", "/dev/fd"), ("link", "pts/ptmx", "/dev/ptmx"), *entries]
    # Any folder would do for the new root, since the sources are opened before it is covered.
    sources = {source: os.open(source, os.O_PATH) for access, source, _ in entries if access in ("read", "write")}
    root = "/sys" if os.path.isdir("/sys") else "/tmp"
    _call("mount", "tmpfs", root, "tmpfs", _NO_SUID_OR_DEVICES, 0)
    os.mkdir(f"{root}/proc")
    _call("mount", "proc", f"{root}/proc", "proc", _NO_SUID_OR_DEVICES | 8, 0)  # 8: nothing in it can be executed
    os.makedirs(f"{root}/dev/pts")
    _call("mount", "devpts", f"{root}/dev/pts", "devpts", 0, "newinstance,ptmxmode=0666")
    for access, source, target in entries:
        place = root + target
        if not os.path.lexists(place):
            os.makedirs(os.path.dirname(place), exist_ok=True)
            if access == "link":
                os.symlink(source, place)
            elif os.path.isdir(source):
                os.mkdir(place)
            else:
                os.mknod(place)
        if access == "hide":
            _call("mount", "tmpfs", place, "tmpfs", _NO_SUID_OR_DEVICES, 0)
        elif access != "link":
            _call("mount", f"/proc/self/fd/{sources[source]}", place, 0, _BIND | _RECURSIVE, 0)
            if access == "read":
                _make_read_only(place, recursive=True)
    for target in ("/", "/proc", *(target for access, _, target in entries if access == "hide")):
        _make_read_only(root + target, recursive=False)
    os.chdir(root)
    _call("syscall", _PIVOT_ROOT[os.uname().machine], ".", ".")
    _call("umount2", ".", _DETACH)


def _make_read_only(place: str, *, recursive: bool) -> None:
    attributes = struct.pack("4Q", 1, 0, 0, 0)
    _call("syscall", _MOUNT_SETATTR, -1, place, 0x8000 if recursive else 0, attributes, len(attributes))


def _confine(entries: Entries, seccomp: bytes) -> None:
    version = landlock_version()
    everything = (1 << _RIGHTS_BY_VERSION.get(version, 16)) - 1
    handled = struct.pack("3Q", everything, 0, _OWN_SIGNALS_AND_ABSTRACT_SOCKETS if version >= 6 else 0)
    ruleset = _call("syscall", _CREATE_RULESET, handled, len(handled), 0)
    hidden = {target for access, _, target in entries if access == "hide"}
    above_hidden = {path[:end] for path in hidden for end, letter in enumerate(path) if letter == "/"}

    def allow(path: str, rights: int) -> None:
        if path in above_hidden:
            # Rights reach everything below a folder, so they go to the neighbours of what is hidden.
            for entry in os.scandir(path):
                if not entry.is_symlink() and entry.path not in hidden:
                    allow(entry.path, rights)
            rights = _LIST
        fd = os.open(path, os.O_PATH)
        rule = struct.pack("=Qi", rights if os.path.isdir(path) else rights & _ON_FILES, fd)
        _call("syscall", _ADD_RULE, ruleset, 1, rule, 0)
        os.close(fd)

    # Landlock itself keeps a command from the environment and memory of processes outside.
    allow("/proc", _READ)
    for device in _DEVICES:
        allow(device, everything)
    for access, _, target in entries:
        if access in ("read", "write"):
            allow(target, _READ if access == "read" else everything)

    for capability in range(64):
        _libc.prctl(_DROP_CAPABILITY, capability, 0, 0, 0)  # refused to those who have none to drop
    _call("capset", struct.pack("Ii", 0x20080522, 0), bytes(24))
    _call("prctl", _SET_NO_NEW_PRIVILEGES, 1, 0, 0, 0)
    _call("syscall", _RESTRICT_SELF, ruleset, 0)
    steps = ctypes.create_string_buffer(seccomp)
    _call("prctl", _SET_SECCOMP, 2, struct.pack("HP", len(seccomp) // 8, ctypes.addressof(steps)), 0, 0)


def _call(name: str, *arguments: int | str | bytes) -> int:
    values = [ctypes.c_long(value) if isinstance(value, int) else os.fsencode(value) for value in arguments]
    result: int = getattr(_libc, name)(*values)
    if result < 0:
        number = ctypes.get_errno()
        paths = [value for value in arguments if isinstance(value, str)]
        raise OSError(number, f"{' '.join([name, *paths])}: {os.strerror(number)}")
    return result
