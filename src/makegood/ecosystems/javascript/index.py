"""Reads those of the operator's npm settings that say how to reach a registry."""

import os
import re
import shutil
from contextlib import suppress
from pathlib import Path

from makegood.ecosystems.index import Index, identity_of, network_variables, with_home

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
    text = "".join(f"{key}={value}\n" for key, values in npmrc.items() for value in values)
    logins = tuple(value for key, values in npmrc.items() if key.startswith("//") for value in values)
    return Index(network_variables(), identity_of(places), {".npmrc": text}, logins)


def _read_npmrc(file: Path) -> dict[str, list[str]]:
    options: dict[str, list[str]] = {}
    with suppress(OSError, UnicodeError):
        for line in file.read_text().splitlines():
            key, _, value = re.sub(r"\$\{(\w+)\??\}", lambda name: os.environ.get(name[1], ""), line).partition("=")
            options.setdefault(key.strip(), []).append(value.strip().strip('"'))
    return options
