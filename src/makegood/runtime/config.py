"""Settings from makegood.toml and the command line. No refusal repeats a value, since it might be a key."""

import os
import re
import unicodedata
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

from pydantic import BaseModel, TypeAdapter, ValidationError
from pydantic.fields import FieldInfo

from makegood.core.errors import UsageError
from makegood.core.settings import Server, Settings
from makegood.core.text import one_line
from makegood.runtime import project_settings, server_settings
from makegood.runtime.consent import SETTINGS_FILE, require_consent
from makegood.runtime.project_settings import ENV
from makegood.runtime.server_settings import HEADER, SERVER, USE_ENVIRONMENT
from makegood.runtime.user_files import flat, nearest, parse_toml, plain_name, read_toml, refuse

DATABASE_URL = "database.url"

_NEEDS_NO_URL = re.compile(r"(anthropic|openai|google|openrouter|ollama|local):.*|relay|local", re.IGNORECASE)
_SECRET = re.compile(r"apikey|(\b|_)keys?\b|secret|passw|auth|bearer|credential|^(?!bounds\.).*token$")
_MISTAKEN = {"model": "models.default", "name": "models.default", "url": "models.base_url", "budget": "bounds.usd"}

_Changes = dict[str, object]  # by full name, such as bounds.usd


def load_settings(
    folder: Path,
    *,
    stored: Settings | None = None,
    stored_file: Mapping[str, object] | None = None,
    model: str | None = None,
    base_url: str | None = None,
    overrides: Sequence[str] = (),
) -> Settings:
    """On a resume, the file counts only where it differs from `stored_file`, so earlier flags still hold."""
    faults: list[str] = []
    before = (stored_file or {}) if stored else {}
    in_file = _file(folder, faults)
    edited = {name: value for name, value in in_file.items() if (name, value) not in before.items()}
    unset: _Changes = {}
    layers = []
    if model is not None:
        layers.append(_checked({"models.default": model}, "--model", faults))
        if stored and model.strip() != stored.models.default and _NEEDS_NO_URL.fullmatch(model.strip()):
            unset["models.base_url"] = None
    if base_url is not None:
        layers.append(_checked({"models.base_url": base_url}, "--base-url", faults))
    layers += [_override(text, faults) for text in overrides]

    tree = (stored or Settings()).model_dump()
    for layer in (unset, edited, *layers):
        for name, value in layer.items():
            _assign(tree, name, value)
    try:
        settings = Settings.model_validate(tree)
    except ValidationError as error:
        for detail in error.errors():
            name = ".".join(map(str, detail["loc"]))
            if not any(f"`{name}`" in fault for fault in faults):
                faults.append(f"`{name}`: {detail['msg']}. Set it in {SETTINGS_FILE} or with --set {name}=VALUE.")
    refuse(faults)
    require_consent(folder, in_file, edited.keys() - {name for layer in layers for name in layer})
    return settings


def filed(folder: Path) -> dict[str, object]:
    """What the file sets, by full name."""
    faults: list[str] = []
    changes = _file(folder, faults)
    refuse(faults)
    return changes


def flag_settings(overrides: Sequence[str]) -> dict[str, object]:
    """What `--set` sets, by full name."""
    faults: list[str] = []
    changes = {name: value for text in overrides for name, value in _override(text, faults).items()}
    refuse(faults)
    return changes


def read_settings_file(folder: Path) -> dict[str, object]:
    """What the file sets, in a form that can be stored: plain JSON, with no secret."""
    return {name: value for name, value in filed(folder).items() if name != DATABASE_URL}


def _file(folder: Path, faults: list[str]) -> _Changes:
    path = folder / SETTINGS_FILE
    try:
        return _checked(read_toml(path), str(path), faults) if os.path.lexists(path) else {}
    except UsageError as error:
        faults.append(str(error))
        return {}


def _override(text: str, faults: list[str]) -> _Changes:
    key, equals, written = text.partition("=")
    if not equals or not re.fullmatch(r"[\w\s.-]+", key):
        faults.append("--set takes section.key=value, such as --set bounds.usd=5.")
        return {}
    value: object = written.strip()
    field = _field(_name_of(key))
    is_text = (
        str in _kinds(field) and get_origin(field.annotation) not in (tuple, dict)
        if field
        else _is_free_form(_name_of(key))
    )
    if not is_text or written.strip().startswith(("'", '"')):
        with suppress(ValueError):
            last = _name_of(key).rpartition(".")[2]
            name = last if last in ("env", "headers") else "value"  # the names in those two stay as typed
            value = parse_toml(f"{name} = {value}", f"--set {one_line(key, 60)}")[name]
    return _checked({key: value}, "--set", faults)


def _checked(table: Mapping[str, object], source: str, faults: list[str]) -> _Changes:
    changes: _Changes = {}
    for key, value in flat(table):
        name = _name_of(key)
        if not (_field(name) or _is_free_form(name)):
            faults.append(f"{source}: {_unknown(name)}")
        elif name in changes:
            faults.append(f"{source}: `{name}` is given twice, in different spellings. Keep one.")
        else:
            try:
                changes[name] = _value(name, value)
            except ValidationError as error:
                faults.append(f"{source}: `{name}` {error.errors()[0]['msg'].removeprefix('Input ')}.")
            except UsageError as error:
                faults.append(f"{source}: `{name}` {error}")
    return changes


@cache
def _fields(section: type[BaseModel] = Settings) -> dict[str, FieldInfo]:
    fields = dict(section.model_fields)
    for name, field in section.model_fields.items():
        if inner := _section(field):
            fields |= {f"{name}.{key}": child for key, child in _fields(inner).items()}
    return fields


def _field(name: str) -> FieldInfo | None:
    return _fields(Server).get(found[2]) if (found := SERVER.fullmatch(name)) else _fields().get(name)


def _is_free_form(name: str) -> bool:
    """Whether it is a variable or a header, which may have any name."""
    return name.startswith(ENV) or bool(HEADER.fullmatch(name))


def _kinds(field: FieldInfo) -> tuple[object, ...]:
    return get_args(field.annotation) or (field.annotation,)


def _is_whole(field: FieldInfo) -> bool:
    return any(int in (kind, *get_args(kind)) for kind in _kinds(field))


def _section(field: FieldInfo) -> type[BaseModel] | None:
    return next((kind for kind in _kinds(field) if isinstance(kind, type) and issubclass(kind, BaseModel)), None)


def _name_of(key: str) -> str:
    name = ".".join(map(plain_name, key.split(".")))
    if name.startswith(ENV):  # a variable's name keeps its case
        return ENV + key.split(".", 2)[2].strip()
    if found := HEADER.fullmatch(name):  # and a header's its dashes
        return name[: found.start(1)] + key.split(".", name[: found.start(1)].count("."))[-1].strip().lower()
    name = re.sub(r"^models\.(?:efforts?\.(\w+)|(\w+)\.effort)$", r"models.\1\2_effort", name)
    return next((known for known in _fields() if known.replace("_", "") == name.replace("_", "")), name)


def _unknown(name: str) -> str:
    shown, last = one_line(name, 60), name.rpartition(".")[2]
    if name.startswith("models.servers."):
        known = ", ".join(Server.model_fields)
        return f"`{shown}` is not a setting. A server is a table, [models.servers.NAME], with {known}."
    if _SECRET.search(name):
        return f"`{shown}` is not a setting. {USE_ENVIRONMENT}"
    names = [known for known, field in _fields().items() if not _section(field)]
    by_last = {known.rpartition(".")[2]: known for known in names} | _MISTAKEN
    guess = by_last.get(nearest(last, by_last, 0.7) or "") or nearest(name, names, 0)
    return f"`{shown}` is not a setting. Did you mean `{guess}`?"


def _value(name: str, value: object) -> object:
    if name.startswith(ENV):
        return project_settings.variable(name.removeprefix(ENV), value)
    if header := HEADER.fullmatch(name):
        return server_settings.header(header[1], value)
    field = _field(name)
    assert field
    if isinstance(value, str):
        # Commands and paths are kept exactly as typed; elsewhere, full-width letters become ordinary ones.
        verbatim = name.startswith(("project.", DATABASE_URL)) or value.lstrip().startswith(("local:", "acp:"))
        value = (value if verbatim else unicodedata.normalize("NFKC", value)).strip()
        if name == "project.test" and plain_name(value) == "none":
            return "none"  # no tests, where unset would mean those that the survey finds
        if plain_name(value) in ("none", "null") and type(None) in _kinds(field):
            return None
        if not value:
            raise UsageError("is empty. Give it a value, or leave it out.")
        if Literal in map(get_origin, (field.annotation, *_kinds(field))):
            value = plain_name(value).replace("_", "-")
        elif _is_whole(field) and re.fullmatch(r"\d{1,3}([,\s]\d{3})+", value):
            value = re.sub(r"\D", "", value)
        elif _is_whole(field) and "." in value:  # "1.000" is a thousand in much of the world
            raise UsageError("should be a whole number, written with digits only.")
    if section := _section(field):
        raise UsageError(f"is a table. Set its parts, such as {name}.{next(iter(section.model_fields))}.")
    if isinstance(value, bool) and bool not in _kinds(field):
        value = str(value)  # otherwise true would be accepted as 1
        if str in _kinds(field):
            raise UsageError('should be text in quotes, or "none".')
    if isinstance(value, str) and get_origin(field.annotation) is tuple:
        value = [] if plain_name(value) == "none" else [value]
    kind: Any = Annotated[(field.annotation, *field.metadata, None)]
    value = TypeAdapter(kind).validate_python(value)
    if name == DATABASE_URL:
        return _database_url(str(value))
    if server := SERVER.fullmatch(name):
        return server_settings.checked(server[1], server[2], value)
    return server_settings.url(str(value)) if name == "models.base_url" else project_settings.checked(name, value)


def _database_url(url: str) -> str:
    """Checks the URL. An unescaped symbol would make part of a password a host or a name, which errors show."""
    scheme, _, rest = url.partition("://")
    if not re.fullmatch(r"postgres(ql)?(\+\w+)?", scheme, re.IGNORECASE):
        raise UsageError("should be a PostgreSQL URL, such as postgresql://USER@HOST/NAME. Without it, SQLite is used.")
    import psycopg.conninfo

    url = f"postgresql://{rest}"
    with suppress(psycopg.Error, ValueError):
        ports = str(psycopg.conninfo.conninfo_to_dict(url).get("port", ""))
        if re.fullmatch(r"([^@/?#]*@)?[^@#]*", rest) and re.fullmatch(r"[\d,]*", ports):
            return url
    raise UsageError("cannot be read as a PostgreSQL URL. In a password, write % @ / ? # as %25 %40 %2F %3F %23.")


def _assign(tree: dict[str, Any], name: str, value: object) -> None:
    *sections, last = name.split(".")
    for section in sections:
        tree[section] = tree.get(section) or {}
        tree = tree[section]
    tree[last] = value
    if value is None and _is_free_form(name):
        del tree[last]
