"""Registries on loopback, with small packages that are built here. Python's and npm's are behind a login."""

import base64
import hashlib
import io
import json
import os
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from textwrap import dedent

PASSWORD = "opensesame-9217"
_LOGINS = (f"Basic {base64.b64encode(f'reader:{PASSWORD}'.encode()).decode()}", f"Bearer {PASSWORD}")


def wheel(name, version, files, requires=(), entry_points=""):
    info = f"{name.replace('-', '_')}-{version}.dist-info"
    needs = "".join(f"Requires-Dist: {need}\n" for need in requires)
    files = files | {
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{needs}",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/entry_points.txt": entry_points,
        f"{info}/RECORD": "",
    }
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for path, text in files.items():
            archive.writestr(path, dedent(text))
    return data.getvalue()


def _tarball(root, files):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w:gz") as archive:
        for path, content in files.items():
            content = dedent(content).encode() if isinstance(content, str) else content
            member = tarfile.TarInfo(f"{root}/{path}")
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return data.getvalue()


class Registry(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.port = self.server_address[1]
        self.pages = {}
        self.requests = []
        self.down = False
        self._versions = {}
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def server_close(self):
        self.shutdown()
        super().server_close()

    def configure(self, monkeypatch, cache):
        """As a user would, and with nothing of this machine's own settings."""
        for name in os.environ:
            if name.lower().startswith(("pip_", "npm_config_", "uv_")) or name.lower().endswith("_proxy"):
                monkeypatch.delenv(name)
        cache.mkdir(parents=True, exist_ok=True)
        host = f"//127.0.0.1:{self.port}/npm/"
        (cache / "npmrc").write_text(f"registry=http:{host}\n{host}:_authToken=${{NPM_LOGIN}}\nfetch-retries=0\n")
        (cache / "cargo").mkdir(exist_ok=True)
        mirror = f'[source.mirror]\nregistry = "sparse+http://127.0.0.1:{self.port}/cargo/"\n[net]\nretry = 0\n'
        (cache / "cargo/config.toml").write_text(f'[source.crates-io]\nreplace-with = "mirror"\n{mirror}')
        variables = {
            "XDG_CACHE_HOME": str(cache),
            "PIP_CONFIG_FILE": os.devnull,
            "PIP_INDEX_URL": f"http://reader:{PASSWORD}@127.0.0.1:{self.port}/simple/",
            "PIP_RETRIES": "0",
            "npm_config_userconfig": str(cache / "npmrc"),
            "npm_config_globalconfig": os.devnull,
            "NPM_LOGIN": PASSWORD,
            "GOPROXY": f"http://127.0.0.1:{self.port}/go,direct",
            "GOSUMDB": "off",
            "CARGO_HOME": str(cache / "cargo"),
        }
        for name, value in variables.items():
            monkeypatch.setenv(name, value)

    def wheel(self, name, version, files=None, **more):
        module = name.replace("-", "_")
        files = files or {f"{module}.py": f"VERSION = {version!r}\n"}
        self._offer(name, f"{module}-{version}-py3-none-any.whl", wheel(name, version, files, **more))

    def source(self, name, version, files):
        self._offer(name, f"{name}-{version}.tar.gz", _tarball(f"{name}-{version}", files))

    def npm(self, name, version, files, /, **fields):
        manifest = {"name": name, "version": version, **fields}
        data = _tarball("package", files | {"package.json": json.dumps(manifest)})
        path = f"/npm/{name}/-/{name}-{version}.tgz"
        dist = {"tarball": f"http://127.0.0.1:{self.port}{path}", "shasum": hashlib.sha1(data).hexdigest()}
        dist["integrity"] = f"sha512-{base64.b64encode(hashlib.sha512(data).digest()).decode()}"
        versions = self._versions.setdefault(name, {})
        versions[version] = manifest | {"dist": dist}
        self.pages[path] = data
        times = dict.fromkeys(versions, "2020-01-01T00:00:00.000Z")
        page = {"name": name, "dist-tags": {"latest": version}, "versions": versions, "time": times}
        self.pages[f"/npm/{name}"] = self.pages[f"/npm/{name.replace('/', '%2f')}"] = json.dumps(page).encode()

    def copy_of(self, archive):
        """Offers a real npm package, as `npm pack` wrote it."""
        with tarfile.open(archive) as opened:
            files = {m.name.partition("/")[2]: opened.extractfile(m).read() for m in opened if m.isfile()}
        manifest = json.loads(files.pop("package.json"))
        self.npm(manifest.pop("name"), manifest.pop("version"), files, **manifest)

    def go(self, path, version, files):
        files = {"go.mod": f"module {path}\n\ngo 1.19\n"} | files
        data = io.BytesIO()
        with zipfile.ZipFile(data, "w") as archive:
            for name, text in files.items():
                archive.writestr(f"{path}@{version}/{name}", text)
        at = f"/go/{path}/@v/"
        self.pages[f"{at}list"] = self.pages.get(f"{at}list", b"") + f"{version}\n".encode()
        self.pages[f"{at}{version}.info"] = json.dumps({"Version": version}).encode()
        self.pages |= {f"{at}{version}.mod": files["go.mod"].encode(), f"{at}{version}.zip": data.getvalue()}

    def crate(self, name, version, files):
        manifest = f'[package]\nname = "{name}"\nversion = "{version}"\nedition = "2021"\n'
        data = _tarball(f"{name}-{version}", {"Cargo.toml": manifest} | files)
        entry = {"name": name, "vers": version, "deps": [], "features": {}, "cksum": hashlib.sha256(data).hexdigest()}
        at = f"/cargo/{name[:2]}/{name[2:4]}/{name}"
        self.pages["/cargo/config.json"] = json.dumps({"dl": f"http://127.0.0.1:{self.port}/cargo/files"}).encode()
        self.pages[at] = self.pages.get(at, b"") + json.dumps(entry | {"yanked": False}).encode() + b"\n"
        self.pages[f"/cargo/files/{name}/{version}/download"] = data

    def _offer(self, name, file, data):
        self.pages[f"/files/{file}"] = data
        link = f'<a href="/files/{file}#sha256={hashlib.sha256(data).hexdigest()}">{file}</a>\n'.encode()
        self.pages[f"/simple/{name}/"] = self.pages.get(f"/simple/{name}/", b"<!DOCTYPE html>") + link


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        page = self.server.pages.get(self.path)
        is_let_in = self.headers["Authorization"] in _LOGINS or self.path.startswith(("/go/", "/cargo/"))
        status = 503 if self.server.down else 200 if is_let_in else 401
        status = 404 if status == 200 and page is None else status
        body = page if status == 200 else b"{}"
        self.send_response(status)
        self.send_header("Content-Type", "text/html" if self.path.startswith("/simple/") else "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body * (self.command == "GET"))

    do_HEAD = do_GET

    def log_message(self, *_):
        pass
