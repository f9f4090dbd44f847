"""A real PostgreSQL server of the tests' own, on loopback, made from the programs that are installed."""

import itertools
import os
import pwd
import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psycopg
from support.ports import free_port

PASSWORD = "s3cr3t%2Fword"  # as it is written in a URL


def programs():
    """The folder that has them, or None. Debian keeps them off the PATH."""
    found = [shutil.which("initdb"), *sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), reverse=True)]
    return next((Path(path).resolve().parent for path in found if path), None)


class Cluster:
    def __init__(self):
        self._folder = Path(tempfile.mkdtemp(prefix="postgres-"))
        self._names = itertools.count(1)
        self.port = free_port()
        self._as = {"cwd": self._folder, "stdout": subprocess.DEVNULL}
        (self._folder / "password").write_text(PASSWORD.replace("%2F", "/"))
        if os.geteuid() == 0:  # it refuses to run as root
            nobody = pwd.getpwnam("nobody")
            os.chown(self._folder, nobody.pw_uid, nobody.pw_gid)
            self._as |= {"user": nobody.pw_uid, "group": nobody.pw_gid}

    def __enter__(self):
        options = ["--no-sync", "--auth=password", "--pwfile=password", "-U", "tester", "-E", "UTF8", "--locale=C"]
        subprocess.run([programs() / "initdb", *options, "data"], check=True, **self._as)
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self._folder)

    def start(self):
        options = ["-D", "data", "-h", "127.0.0.1", "-p", str(self.port), "-k", "", "-F"]
        self._server = subprocess.Popen([programs() / "postgres", *options], stderr=subprocess.DEVNULL, **self._as)
        while self._server.poll() is None:
            with suppress(psycopg.OperationalError):
                return ask(self._url("postgres"), "SELECT 1")
            time.sleep(0.05)
        raise RuntimeError("PostgreSQL did not start")

    def stop(self):
        self._server.send_signal(signal.SIGINT)  # it cuts every connection
        self._server.wait()

    def new_database(self, options=""):
        name = f"test_{next(self._names)}"
        ask(self._url("postgres"), f"CREATE DATABASE {name} {options}")
        return self._url(name)

    def _url(self, name):
        return f"postgresql://tester:{PASSWORD}@127.0.0.1:{self.port}/{name}"


def ask(url, statement):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else None
