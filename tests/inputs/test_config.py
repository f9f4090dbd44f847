import json

import pytest

from makegood.core.errors import UsageError
from makegood.core.settings import Price, Settings
from makegood.runtime.config import load_settings, read_settings_file

URL = "http://localhost:8080/v1"


@pytest.fixture
def load(tmp_path):
    def load(file="", *overrides, **options):
        (tmp_path / "makegood.toml").write_text(file, encoding="utf-8-sig", newline="\r\n")
        return load_settings(tmp_path, overrides=overrides, **options)

    return load


def test_no_file_gives_the_defaults(tmp_path):
    assert load_settings(tmp_path) == Settings()


def test_flags_beat_the_file_and_set_beats_both(load):
    file = f'[Models]\ndefault = "a"\nbase-url = "{URL}"\n[ BOUNDS ]\nJob Turns = 7\nusd = 1'
    settings = load(file, "bounds.usd=2.5", model="b")
    assert (settings.models.default, settings.models.base_url) == ("b", URL)
    assert (settings.bounds.job_turns, settings.bounds.usd) == (7, 2.5)
    assert load(file, "models.default=3.10", model="b").models.default == "3.10"


def test_values_as_people_type_them(load):
    for number in ("1_000_000", "1,000,000", "1e6", " 1000000 "):
        assert load("", f" Bounds . TOKENS ={number}").bounds.tokens == 1_000_000
    assert load('sandbox.browser = " OFF "').sandbox.browser == "off"
    assert load("bounds.job_seconds = 5", "bounds.job-seconds=None").bounds.job_seconds is None
    price = Price(input=3, output=15)
    assert load("", "models.price={Input = 3, output = 15}").models.price == price
    assert load("models.price.output = 15", "models.price.input=3").models.price == price
    assert load("models.price = {input = 1, output = 1}", "models.price=none").models.price is None


def test_all_faults_come_at_once(load):
    overrides = (
        "usd=5",
        "bounds.usd=nan",
        "sandbox.kind=docker",
        "oops",
        "models.price.input=3",
        "bounds.parallel=none",
    )
    with pytest.raises(UsageError) as raised:
        load('model = "x"\n[bounds]\nparalel = 2\nreplans = true\nrepeats = 1', *overrides)
    expected = [
        "makegood.toml: `model` is not a setting. Did you mean `models.default`?",
        "Did you mean `bounds.parallel`?",
        "`bounds.replans` should be a valid integer",
        "`bounds.repeats` should be greater than or equal to 2",
        "--set: `usd` is not a setting. Did you mean `bounds.usd`?",
        "`bounds.usd` should be a finite number",
        "'bubblewrap'",
        "section.key=value",
        "`bounds.parallel` should be a valid integer",
        "`models.price.output`",
    ]
    for part, line in zip(expected, str(raised.value).splitlines(), strict=True):
        assert part in line


@pytest.mark.parametrize(
    "line",
    ['models.api_key="hunter2"', 'models.base_url="http://u:hunter2@h/v1"', 'models.base_url="http://h?hunter2"'],
)
def test_a_secret_is_refused_and_not_repeated(load, tmp_path, line):
    for attempt in (lambda: load("", line), lambda: load(line), lambda: read_settings_file(tmp_path)):
        with pytest.raises(UsageError, match="MAKEGOOD_API_KEY") as raised:
            attempt()
        assert "hunter2" not in str(raised.value)


def test_a_resume_takes_only_what_was_edited_in_the_file(load, tmp_path):
    stored = load("[bounds]\nusd = 1\nparallel = 1", "bounds.usd=9", "bounds.parallel=9")
    earlier = json.loads(json.dumps(read_settings_file(tmp_path)))
    bounds = load("[bounds]\nusd = 1\nparallel = 2", "bounds.replans=0", stored=stored, stored_file=earlier).bounds
    assert (bounds.usd, bounds.parallel, bounds.replans) == (9, 2, 0)


@pytest.mark.parametrize(("model", "url"), [("anthropic:x", None), ("relay", None), ("qwen3:8b", URL), (None, URL)])
def test_a_new_provider_drops_the_stored_url(load, model, url):
    stored = load(model="local", base_url=URL)
    assert load(stored=stored, model=model).models.base_url == url
    assert load(stored=stored, model=model, base_url=URL).models.base_url == URL


def test_commands_and_paths_keep_their_characters(load):
    settings = load("", "project.setup=cp ½™.txt a", model="local:/models/№1.gguf")
    assert (settings.project.setup, settings.models.default) == ("cp ½™.txt a", "local:/models/№1.gguf")


def test_full_width_letters_are_letters(load):
    assert load(model="\uff52\uff45\uff4c\uff41\uff59").models.default == "relay"


@pytest.mark.parametrize("scheme", ["postgresql", "postgres", "PostgreSQL+psycopg"])
def test_a_databases_url_is_read_and_never_stored(load, tmp_path, scheme):
    settings = load(f'[database]\nurl = " {scheme}://pat:hunter%402@db:5433/work?sslmode=require "')
    assert settings.database.url == "postgresql://pat:hunter%402@db:5433/work?sslmode=require"
    assert "hunter" not in settings.model_dump_json() + repr(settings) + repr(read_settings_file(tmp_path))


@pytest.mark.parametrize(
    "url",
    [
        "mysql://pat:hunter2@db/work",
        "host=db password=hunter2",
        *(f"postgresql://pat:hunter{sign}2x@db/work" for sign in "%@/?#"),
        "postgresql://pat:hunter2@db/work?colour=red",
    ],
)
def test_a_databases_url_that_would_be_misread_is_refused_and_not_repeated(load, url):
    with pytest.raises(UsageError, match="PostgreSQL URL") as refusal:
        load("", f"database.url={url}")
    assert "hunter" not in str(refusal.value)


@pytest.mark.parametrize(
    "file",
    [
        "[project.env]\nApp_Mode = \u201cTest.X\u201d",
        "[Project.\u00a0Env]\nApp_Mode\u00a0=\u00a0'Test.X'",
        "[project]\nenv.App_Mode = \u2018Test.X\u2019",
        "[project.env]\n\u201cApp_Mode\u201d = \u201cTest.X\u201d",
    ],
)
def test_a_variable_keeps_its_case_whatever_was_mended(load, file):
    assert load(file).project.env == {"App_Mode": "Test.X"}


def test_a_variables_number_stays_as_it_was_typed(load):
    wanted = {"PYTHON": "3.10", "MASK": "0xFF", "Debug": "true"}
    assert load("[project.env]\nPYTHON = 3.10\nMASK = 0xFF\nDebug = true").project.env == wanted
    assert load("", "project.env={PYTHON = 3.10, MASK = 0xFF}", "Project.Env.Debug=true").project.env == wanted


def test_curly_quotes_that_cannot_be_mended_are_named(load):
    with pytest.raises(UsageError, match=r"line 2.*curly"):
        load("[project]\nservices = [\u201ca\u201d, \u201cb\u201d]")


@pytest.mark.parametrize(
    "line",
    [
        "a." * 1500 + "a = 1",
        '"a".' * 200_000 + "a = 1",
        "[" + "a." * 30 + "a]",
        "a = " + "[" * 1500 + "]" * 1500,
        "a = " + "{a = " * 1500 + "1" + "}" * 1500,
    ],
    ids=range(5),
)
def test_deep_nesting_is_refused(load, line):
    with pytest.raises(UsageError, match="nested more than 20 deep"):
        load(line)


@pytest.mark.parametrize(
    "text", ["a." * 1500 + "a=1", "project.services=" + "[" * 1500, r'project.setup="C:\new"'], ids=range(3)
)
def test_a_flag_is_held_to_the_same_rules(load, text):
    with pytest.raises(UsageError, match=r"nested|not a setting|Windows path"):
        load("", text)


def test_every_value_that_the_manual_names_can_be_set(load):
    assert load("", "sandbox.kind=Sandbox-Exec").sandbox.kind == "sandbox-exec"
    assert load("", "project.test=None").project.test == "none"
    assert load('project.test = "make"', "project.test=null").project.test is None


def test_a_command_that_was_copied_with_odd_spaces_is_refused(load):
    with pytest.raises(UsageError, match="no-break"):
        load('project.test = "make\u00a0test"')
    assert load("", "project.setup=echo '1\u00a0kg'").project.setup == "echo '1\u00a0kg'"


def test_effort_for_all_and_for_a_role_as_people_type_it(load):
    for words in ("models.builder_effort=HIGH", "models.effort.builder=high", "models.builder.effort= high"):
        models = load('[models]\neffort = "Low"', words).models
        assert (models.effort_for("builder"), models.effort_for("reviewer")) == ("high", "low")
    with pytest.raises(UsageError, match="'low', 'medium' or 'high'"):
        load("", "models.effort=max")


def test_named_servers_and_headers_from_the_file_and_from_flags(load):
    file = f"""
        [models.headers]
        X-Team = "Search"
        [models.servers.My-GPU]
        URL = "{URL}"
        key-variable = "GPU_KEY"
        window = "32,768"
        headers = {{ "X_Pass-Token" = "Bearer ${{PASS}}" }}
    """
    models = load(file, "models.headers.X-Cost-Centre=42", "models.servers.my-gpu.provider=Ollama").models
    assert models.headers == {"x-team": "Search", "x-cost-centre": "42"}
    server = {"url": URL, "provider": "ollama", "key_variable": "GPU_KEY", "window": 32_768, "price": None}
    assert models.servers["my_gpu"].model_dump() == server | {"headers": {"x_pass-token": "Bearer ${PASS}"}}
    assert load(file, "models.headers.x-team=none").models.headers == {}


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ('headers.Authorization = "Bearer hunter2"', "name its variable"),
        ('headers.x-id = "sk-hunter2-0123456789abcdef"', "name its variable"),
        ('headers.x-id = "$HUNTER2"', "Write it like ${"),
        ('headers.x-id = "hunter2\\r\\nHost: b"', "one line"),
        ('headers.Host = "hunter2"', "set by makegood"),
        ('servers.gpu.url = "http://u:hunter2@h/v1"', "no user name"),
        ('servers.gpu.key_variable = "hunter2"', "not the key itself"),
        ('servers.gpu.api_key = "hunter2"', "key_variable"),
        ('servers.gpu = "http://hunter2"', "[models.servers.NAME]"),
        (f'servers.openai.url = "{URL}"', "another name"),
        ('servers.gpu.provider = "ollama"', "`models.servers.gpu.url`: Field required"),
    ],
)
def test_a_wrong_server_or_header_is_refused_without_being_repeated(load, line, advice):
    with pytest.raises(UsageError) as raised:
        load(f"[models]\n{line}")
    assert advice in str(raised.value)
    assert "hunter2" not in str(raised.value).lower()
