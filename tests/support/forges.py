"""Local servers with the parts of GitHub's and GitLab's APIs that makegood uses, and real git over HTTP."""

import base64
import json
import os
import re
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, quote, urlsplit

from support.existing import commit, git

TOKEN = "forge-token-0123456789"


class _Forge:
    """One repository. `faults` gives (status, headers, body) for each "METHOD path" that a pattern finds."""

    def __init__(self, folder):
        self.folder, self.bare = folder, folder / f"{self.path}.git"
        self.private = False
        self.title, self.text, self.comments = "Add Kelvin", "Celsius should become Kelvin.", []
        self.pulls, self.requests, self.faults = [], [], {}
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.forge = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def host(self, project):
        """Makes a small project whose `origin` is here."""
        commit(project, {"README.md": "# Weather\n"})
        git(project, "clone", "-q", "--bare", ".", str(self.bare))
        git(project, "remote", "add", "origin", f"{self.url}/{self.path}.git")

    def branches(self):
        lines = git(self.bare, "for-each-ref", "--format=%(refname:short) %(objectname)", "refs/heads").splitlines()
        return dict(line.split() for line in lines)

    def add_pull(self, branch, base, title, text, fork=False):
        pull = {"branch": branch, "base": base, "title": title, "text": text, "fork": fork, "state": "open"}
        self.pulls.append(pull | {"number": len(self.pulls) + 8})
        return self.pulls[-1]

    def answer(self, method, path, query, body, is_known):
        if not path.startswith(self.api) or ((self.private or method != "GET") and not is_known):
            return 404, {}, {"message": "Not Found"}
        return self._route(method, path.removeprefix(self.api), query, body, is_known)

    def _page(self, items, query, usual):
        size, page = min(int(query.get("per_page", usual)), 100), int(query.get("page", 1))
        more = {"Link": f'<{self.url}/next?page={page + 1}>; rel="next"'} if page * size < len(items) else {}
        return 200, more, items[(page - 1) * size : page * size]

    def _open(self, branch, base, title, text):
        assert {branch, base} <= self.branches().keys()
        if any((p["branch"], p["state"], p["fork"]) == (branch, "open", False) for p in self.pulls):
            return 422, {}, {"message": "It exists already"}
        return 201, {}, self._shown(self.add_pull(branch, base, title, text))

    def _describe(self, path, text):
        pull = self.pulls[int(path.rpartition("/")[2]) - 8]
        pull["text"] = text
        return 200, {}, self._shown(pull)


class GitHub(_Forge):
    path, git_user = "pat/weather", "x-access-token"
    api = f"/api/v3/repos/{path}"

    @property
    def variables(self):
        return {"GH_HOST": self.url, "GH_ENTERPRISE_TOKEN": TOKEN}

    @property
    def issue_url(self):
        return f"{self.url}/{self.path}/issues/7"

    def answer(self, method, path, *rest):
        return (
            (200, {}, {"installed_version": "3.17"}) if path == "/api/v3/meta" else super().answer(method, path, *rest)
        )

    def _route(self, method, path, query, body, _):
        match method, path:
            case "GET", "":
                return 200, {}, {"full_name": self.path, "default_branch": "trunk", "archived": False}
            case "GET", "/issues/7":
                return 200, {}, {"title": self.title, "body": self.text, "user": {"login": "sam"}}
            case "GET", "/issues/8":
                return 200, {}, {"title": "A change", "body": None, "user": None, "pull_request": {"url": ""}}
            case "GET", "/issues/7/comments":
                return self._page([{"user": {"login": by}, "body": text} for by, text, *_ in self.comments], query, 30)
            case "GET", "/pulls":
                pulls = [p for p in self.pulls if query.get("state", "open") in ("all", p["state"])]
                return self._page([self._shown(p) for p in pulls if f"pat:{p['branch']}" == query["head"]], query, 30)
            case "POST", "/pulls":
                return self._open(body["head"], body["base"], body["title"], body["body"])
            case "PATCH", _:
                return self._describe(path, body["body"])
        return 404, {}, {"message": "Not Found"}

    def _shown(self, pull):
        sha = self.branches().get(pull["branch"], "0" * 40)
        return {
            "number": pull["number"],
            "html_url": f"{self.url}/{self.path}/pull/{pull['number']}",
            "state": "open" if pull["state"] == "open" else "closed",
            "merged_at": "2026-01-01T00:00:00Z" if pull["state"] == "merged" else None,
            "body": pull["text"] or None,
            "head": {"ref": pull["branch"], "sha": sha, "repo": {"id": 1 + pull["fork"]}},
            "base": {"ref": pull["base"], "sha": "0" * 40, "repo": {"id": 1}},
        }


class GitLab(_Forge):
    path, git_user = "team/tools/weather", "oauth2"
    api = f"/api/v4/projects/{quote(path, safe='')}"

    @property
    def variables(self):
        return {"GITLAB_HOST": self.url, "GITLAB_TOKEN": TOKEN}

    @property
    def issue_url(self):
        return f"{self.url}/{self.path}/-/issues/7"

    def _route(self, method, path, query, body, is_known):
        match method, path:
            case "GET", "":
                return 200, {}, {"path_with_namespace": self.path, "default_branch": "trunk"}
            case "GET", "/issues/7":
                return 200, {}, {"title": self.title, "description": self.text, "author": {"username": "sam"}}
            case "GET", "/issues/7/notes" if not is_known:
                return 401, {}, {"message": "401 Unauthorized"}
            case "GET", "/issues/7/notes":
                notes = [
                    {"author": {"username": by}, "body": text, **dict.fromkeys(flags, True)}
                    for by, text, *flags in self.comments
                ]
                return self._page(notes if query.get("sort") == "asc" else notes[::-1], query, 20)
            case "GET", "/merge_requests":
                pulls = [self._shown(p) for p in self.pulls if p["branch"] == query["source_branch"]]
                return self._page(pulls, query, 20)
            case "POST", "/merge_requests":
                return self._open(body["source_branch"], body["target_branch"], body["title"], body["description"])
            case "PUT", _:
                return self._describe(path, body["description"])
        return 404, {}, {"message": "404 Not found"}

    def _shown(self, pull):
        return {
            "iid": pull["number"],
            "web_url": f"{self.url}/{self.path}/-/merge_requests/{pull['number']}",
            "state": "opened" if pull["state"] == "open" else pull["state"],
            "source_branch": pull["branch"],
            "source_project_id": 1 + pull["fork"],
            "target_project_id": 1,
            "sha": self.branches().get(pull["branch"]),
            "description": pull["text"],
        }


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def _handle(self):
        forge, url = self.server.forge, urlsplit(self.path)
        given = ", ".join(self.headers.get_all("Authorization", []))
        data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        forge.requests.append((self.command, url.path, given))
        fault = next((each for key, each in forge.faults.items() if re.search(key, f"{self.command} {url.path}")), None)
        if fault:
            status, headers, body = fault() if callable(fault) else fault
        elif ".git/" in url.path:
            return self._git(forge, url, data, given)
        elif given and given != f"Bearer {TOKEN}":
            status, headers, body = 401, {}, {"message": f"Bad credentials: {given}"}
        else:
            query = dict(parse_qsl(url.query))
            status, headers, body = forge.answer(self.command, url.path, query, json.loads(data or "{}"), bool(given))
        return self._send(status, headers, json.dumps(body).encode())

    do_GET = do_POST = do_PUT = do_PATCH = _handle

    def _git(self, forge, url, data, given):
        if given != f"Basic {base64.b64encode(f'{forge.git_user}:{TOKEN}'.encode()).decode()}":
            return self._send(401, {"WWW-Authenticate": "Basic"}, b"")
        env = {
            "PATH": os.environ["PATH"],
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_PROJECT_ROOT": str(forge.folder),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "pat",
            "REQUEST_METHOD": self.command,
            "PATH_INFO": url.path,
            "QUERY_STRING": url.query,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
        }
        printed = subprocess.run(["git", "http-backend"], input=data, env=env, capture_output=True).stdout
        head, _, body = printed.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        return self._send(int(headers.pop("Status", "200")[:3]), headers, body)

    def _send(self, status, headers, body):
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)
