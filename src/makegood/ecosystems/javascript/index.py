"""Reads those of the operator's npm settings that say how to reach a registry."""

import json
import os
import re
import shutil
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from makegood.ecosystems.index import Index, identity_of, network_variables, with_home
from makegood.ecosystems.javascript.locks import PUBLIC

_NPM_KEY = re.compile(
    r"(@[^:]+:)?registry|//.+:(_auth|_authToken|username|_password|certfile|keyfile)"
    r"|(https-|no)?proxy|ca(\[\])?|cafile|strict-ssl|fetch-[\w-]+"
)


def npm_index() -> Index:
    variables = {name[11:]: value for name, value in os.environ.items() if name.lower().startswith("npm_config_")}
    variables = {key if key.startswith("//") else key.lower().replace("_", "-"): v for key, v in variables.items()}
    prefix = Path(shutil.which("node") or "/usr/bin/node").resolve().parent.parent
    shared = [variables["globalconfig"]] if "globalconfig" in variables else ["/etc/npmrc", prefix / "etc/npmrc"]
    options: dict[str, list[str]] = {}
    for file in (*shared, variables.get("userconfig", "~/.npmrc")):
        options |= _read_npmrc(Path(with_home(str(file))))
    options |= {key: [value] for key, value in variables.items() if value}
    npmrc = {key: list(map(with_home, values)) for key, values in options.items() if _NPM_KEY.fullmatch(key)}
    places = [f"{key}={values}" for key, values in sorted(npmrc.items()) if key.endswith("registry")]
    npmrc = {"registry": [PUBLIC]} | npmrc  # Yarn has another default
    text = "".join(f"{key}={value}\n" for key, values in npmrc.items() for value in values)
    logins = tuple(value for key, values in npmrc.items() if key.startswith("//") for value in values)
    files = {
        ".npmrc": text + "always-auth=true\n" * bool(logins),  # or Yarn 1 would send no login
        ".yarnrc.yml": json.dumps(_for_yarn({key: values[-1] for key, values in npmrc.items()})),
    }
    return Index(network_variables(), identity_of(places), files, logins)


def registry_for(index: Index, package: str) -> str:
    settings = dict(line.partition("=")[::2] for line in index.home_files[".npmrc"].splitlines())
    return (settings.get(f"{package.partition('/')[0]}:registry") or settings["registry"]).rstrip("/") + "/"


def _for_yarn(npmrc: dict[str, str]) -> dict[str, object]:
    """The same settings for Yarn 2 and later, which does not read .npmrc."""
    scopes = {key[1:].partition(":")[0]: url for key, url in npmrc.items() if key.endswith(":registry")}
    logins = {
        key.rpartition(":")[0].rstrip("/"): {"npmAlwaysAuth": True, name: value}
        for key, value in npmrc.items()
        if (name := {"_authToken": "npmAuthToken", "_auth": "npmAuthIdent"}.get(key.rpartition(":")[2]))
    }
    urls = [urlsplit(url) for url in (npmrc["registry"], *scopes.values())]
    others = {"cafile": "httpsCaFilePath", "proxy": "httpProxy", "https-proxy": "httpsProxy"}
    return {
        "npmRegistryServer": npmrc["registry"].rstrip("/"),
        "npmScopes": {scope: {"npmRegistryServer": url.rstrip("/")} for scope, url in scopes.items()},
        "npmRegistries": logins,
        "unsafeHttpWhitelist": [url.hostname for url in urls if url.scheme == "http"],
        **{name: npmrc[key] for key, name in others.items() if key in npmrc},
    }


def _read_npmrc(file: Path) -> dict[str, list[str]]:
    options: dict[str, list[str]] = {}
    with suppress(OSError, UnicodeError):
        for line in file.read_text().splitlines():
            key, _, value = re.sub(r"\$\{(\w+)\??\}", lambda name: os.environ.get(name[1], ""), line).partition("=")
            options.setdefault(key.strip(), []).append(value.strip().strip('"'))
    return options
