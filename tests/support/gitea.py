"""A real Gitea of the tests' own, on loopback.

By hand, `python tests/support/gitea.py FOLDER` starts one with a repository and an issue, clones the repository into
FOLDER, prints what to export, and serves until Ctrl-C.
"""

import itertools
import os
import pwd
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import httpx2

PASSWORD = "only-for-tests-1"
_SETTINGS = """
RUN_MODE = prod
WORK_PATH = {folder}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
PATH = {folder}/gitea.db
SQLITE_JOURNAL_MODE = WAL
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[oauth2]
ENABLED = false
[actions]
ENABLED = false
[cron]
ENABLED = false
[cron.update_checker]
ENABLED = false
[indexer]
ISSUE_INDEXER_TYPE = db
[log]
LEVEL = Warn
"""


class Gitea:
    """`pat` owns the repositories, and `sam` may only read them."""

    def __init__(self):
        self._folder = Path(tempfile.mkdtemp(prefix="gitea-"))
        self._names = itertools.count(1)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        self.url = f"http://127.0.0.1:{port}"
        (self._folder / "app.ini").write_text(_SETTINGS.format(folder=self._folder, port=port))
        program = shutil.copy(shutil.which("gitea"), self._folder)  # its user may be unable to read where it is
        self._program = [program, "--config", self._folder / "app.ini", "--work-path", self._folder]
        user = pwd.getpwnam("nobody") if os.geteuid() == 0 else pwd.getpwuid(os.geteuid())  # it refuses to run as root
        env = {"PATH": os.environ["PATH"], "HOME": str(self._folder), "USER": user.pw_name}
        self._as = {"cwd": self._folder, "env": env}
        if os.geteuid() == 0:
            for path in (self._folder, self._folder / "app.ini"):
                os.chown(path, user.pw_uid, user.pw_gid)
            self._as |= {"user": user.pw_uid, "group": user.pw_gid}

    def __enter__(self):
        self._command("migrate")
        self.tokens = {name: self._add_user(name) for name in ("pat", "sam")}
        with (self._folder / "log").open("w") as log:
            self._server = subprocess.Popen([*self._program, "web"], stdout=log, stderr=log, **self._as)
        deadline = time.monotonic() + 120
        while self._server.poll() is None and time.monotonic() < deadline:
            with suppress(httpx2.HTTPError):
                self.api("GET", "/version")
                return self
            time.sleep(0.1)
        printed = (self._folder / "log").read_text()
        self.__exit__()
        raise RuntimeError(f"Gitea did not start:\n{printed}")

    def __exit__(self, *_):
        self._server.kill()
        self._server.wait()
        shutil.rmtree(self._folder, ignore_errors=True)

    @property
    def variables(self):
        return {"GITEA_INSTANCE_URL": self.url, "GITEA_TOKEN": self.tokens["pat"]}

    def api(self, method, path, by="pat", **body):
        headers = {"Authorization": f"token {self.tokens[by]}"}
        url = f"{self.url}/api/v1{path}"
        response = httpx2.request(method, url, headers=headers, json=body or None, timeout=60, trust_env=False)
        return response.raise_for_status().json() if response.content else None

    def new_repository(self, folder, private=False):
        """Makes one with a README, clones it into the folder with no login kept, and returns its path."""
        made = {"name": f"weather-{next(self._names)}", "auto_init": True, "default_branch": "main", "private": private}
        path = self.api("POST", "/user/repos", **made)["full_name"]
        self.git(Path(folder).parent, "clone", "-q", f"{self.url}/{path}.git", str(folder))
        return path

    def git(self, folder, *words):
        """As pat."""
        settings = {
            "user.name": "Pat",
            "user.email": "pat@example.org",
            f"http.{self.url}.extraHeader": f"Authorization: token {self.tokens['pat']}",
        }
        options = [word for key, value in settings.items() for word in ("-c", f"{key}={value}")]
        return subprocess.run(["git", *options, *words], cwd=folder, capture_output=True, text=True, check=True).stdout

    def _add_user(self, name):
        account = ["--username", name, "--password", PASSWORD, "--email", f"{name}@example.org"]
        self._command("admin", "user", "create", *account, "--must-change-password=false")
        scopes = "write:repository,write:issue,write:user"
        return self._command("admin", "user", "generate-access-token", "-u", name, "--scopes", scopes, "--raw")

    def _command(self, *words):
        done = subprocess.run([*self._program, *words], capture_output=True, text=True, **self._as)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout.strip().rpartition("\n")[2]


def _serve(folder):
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with Gitea() as gitea, suppress(KeyboardInterrupt):
        path = gitea.new_repository(Path(folder).absolute())
        text = "Add convert.py, with celsius(fahrenheit) and a test."
        issue = gitea.api("POST", f"/repos/{path}/issues", by="sam", title="Convert temperatures", body=text)
        print("export", *(f"{name}={value}" for name, value in gitea.variables.items()))
        print(f"makegood build {issue['html_url']} --dir {folder} --pr")
        print(f"# In a browser, sign in as pat or sam, with {PASSWORD}", flush=True)
        signal.pause()


if __name__ == "__main__":
    _serve(sys.argv[1])
