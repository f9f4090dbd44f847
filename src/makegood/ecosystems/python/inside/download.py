"""`python -I download.py LIST FOLDER` copies files into the folder. LIST holds them as a pylock.toml does, in JSON."""

import base64
import hashlib
import json
import os
import shutil
import sys
import urllib.error
import urllib.request
from pathlib import Path
from urllib.parse import unquote, urlsplit


def main(listed: str, folder: str) -> None:
    for archive in json.loads(Path(listed).read_text()):
        url = archive.get("url") or Path(archive["path"]).absolute().as_uri()
        file = Path(folder, Path(unquote(urlsplit(url).path)).name)
        with urllib.request.urlopen(_request(url), timeout=60) as response, file.open("w+b") as copy:
            shutil.copyfileobj(response, copy)
            copy.seek(0)
            if (wanted := archive.get("hashes", {}).get("sha256")) and hashlib.file_digest(
                copy, "sha256"
            ).hexdigest() != wanted:
                sys.exit("a download was cut off")


def _request(url: str) -> urllib.request.Request:
    """A request with the login of the registry on that host. The login is not sent on after a redirect."""
    parts = urlsplit(url)
    host = parts.netloc.rpartition("@")[2]
    request = urllib.request.Request(parts._replace(netloc=host).geturl())
    for index in map(urlsplit, f"{os.environ.get('UV_DEFAULT_INDEX', '')} {os.environ.get('UV_INDEX', '')}".split()):
        if index.username and (index.scheme, index.netloc.rpartition("@")[2]) == (parts.scheme, host):
            login = f"{unquote(index.username)}:{unquote(index.password or '')}"
            request.add_unredirected_header("Authorization", f"Basic {base64.b64encode(login.encode()).decode()}")
    return request


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except OSError as error:  # its text would name the registry
        sys.exit(f"HTTP {error.code}" if isinstance(error, urllib.error.HTTPError) else type(error).__name__)
