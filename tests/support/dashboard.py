"""A real dashboard on a thread, and a client of its API."""

import contextlib
import os
import signal
import threading
import time

import httpx2
from support import story
from support.story import plan, unit, work

from makegood.runtime.project import Project
from makegood.web.bodies import Flags
from makegood.web.server import Dashboard

PATIENCE_SECONDS = 120
MARKUP = '<img src=x onerror="document.title=1"></textarea></pre><script>document.title=1</script>{{ 7*7 }}'


class Client(httpx2.Client):
    def __init__(self, dashboard):
        bearer = {"Authorization": f"Bearer {dashboard.token}"}
        super().__init__(base_url=dashboard.origin, headers=bearer, trust_env=False, timeout=PATIENCE_SECONDS)
        self.link, self.token, self.origin = dashboard.url, dashboard.token, dashboard.origin

    def read(self, path):
        response = self.get(path)
        assert response.status_code == 200, response.text
        return response.json() if "json" in response.headers["content-type"] else response.text

    @property
    def only(self):
        """The path of the one run's page. Its API is the same under /api."""
        (run,) = self.read("/api/runs")
        return run["url"]

    def until(self, path, holds):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not holds(value := self.read(path)):
            assert time.monotonic() < deadline, value
            time.sleep(0.1)
        return value


@contextlib.contextmanager
def serving(folder, server=None, port=0, model="scripted", browser="off"):
    served = {"model": model, "base_url": server.url} if server else {}
    dashboard = Dashboard(folder, Flags(**served, overrides=(f"sandbox.browser={browser}",)), port)
    thread = threading.Thread(target=dashboard.serve)
    thread.start()
    try:
        with Client(dashboard) as client:
            yield client
    finally:
        dashboard.stop()
        thread.join()


def end_drivers(folder):
    """Those that a failed test's dashboard left behind."""
    for project in map(Project, folder.iterdir()):
        if project.home.is_dir() and project.driven and (pid := int(project.lock_path.read_text())) != os.getpid():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGTERM)


def stuck(run):
    """Leaves the run at the cap on replanning: `wear` is merged, and `convert` is dead."""
    run.cast["planner"] = [plan(unit("convert", ["C1"]), unit("wear", ["C2"]))]
    run.cast["builder/convert"] = [work({"convert.py": story.WRONG})]
    run.assert_waits(run.build(unit_attempts=1, replans=0), "replan_cap")
