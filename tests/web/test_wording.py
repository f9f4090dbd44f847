import pytest

from makegood.core.stages import Stop
from makegood.web.wording import for_a_page, proposed_settings


@pytest.mark.parametrize(
    ("message", "reworded"),
    [
        ("`makegood resume` goes on; `makegood cancel` gives up.", "“Resume” goes on; “Cancel this run” gives up."),
        ('Ask for it to go: makegood approve --changes "…"', "Ask for it to go: “Request changes”"),
        ("It cannot hold a project. Give another --dir.", "It cannot hold a project."),
        ("Set it in makegood.toml or with --set a.b=VALUE.", "Set it in makegood.toml or with the setting a.b=VALUE."),
        ("Run `makegood relay next --dir x`, or `black --check .`.", None),
        ("Say where: makegood worker --set database.url=URL", None),
        ("It has --settings and --print.", None),
    ],
)
def test_a_message_names_controls_and_keeps_commands_that_have_none(message, reworded):
    assert for_a_page(message) == (reworded or message)


@pytest.mark.parametrize(
    ("command", "settings"),
    [
        ("makegood resume --set bounds.usd=5", {"bounds.usd": "5"}),
        ("makegood resume --set sandbox.kind=sandbox-exec-loopback", {"sandbox.kind": "sandbox-exec-loopback"}),
        ('makegood resume --set project.test="…"', {"project.test": ""}),
        ("makegood resume --set 'models.builder=acp:COMMAND'", {"models.builder": ""}),
        ("makegood resume --model PROVIDER:NAME", {}),
        ("git merge it's && makegood cancel", {}),
    ],
)
def test_a_stops_command_becomes_fields(command, settings):
    assert proposed_settings(Stop(stage="intake", mechanism="budget", sentence="", next=command)) == settings
