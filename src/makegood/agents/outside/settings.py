"""Points each known agent at the proxy, and turns off what needs a network or makes paid calls that nobody reads."""

import json
from typing import Any

import tomlkit

from makegood.agents.outside.inside.start import HOME_FILES, URL
from makegood.sandbox import Sandbox

_NO_KEY = "makegood-holds-the-key"
_MODEL = "makegood"
# The gateway may be waiting out an outage, or a person at the relay. Node's timers take no more than 24 days.
_PATIENCE_MILLISECONDS = 20 * 24 * 3600 * 1000
_OPENCODE_WITHOUT = ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS", "PROJECT_CONFIG")
_CODEX_WITHOUT = ("apps", "goals", "image_generation", "multi_agent", "plugins", "view_image")
# These need a network, a person, or a session that outlives the job, or would leave the job's work tree.
_CLAUDE_WITHOUT = (
    *("WebFetch", "WebSearch", "AskUserQuestion", "EnterPlanMode", "ExitPlanMode"),
    *("CronCreate", "CronDelete", "CronList", "ScheduleWakeup", "EnterWorktree", "ExitWorktree"),
)


def variables(sandbox: Sandbox, context_tokens: int, output_tokens: int) -> dict[str, str]:
    """The environment variables. Every agent gets the same, since a wrapper script hides which one it starts."""
    files = {
        ".codex/config.toml": tomlkit.dumps(_codex(context_tokens, output_tokens)),
        ".gemini/settings.json": json.dumps(_gemini()),
        ".claude/settings.json": json.dumps(_claude()),
    }
    return {
        "OPENAI_BASE_URL": f"{URL}/v1",
        "OPENAI_API_BASE": f"{URL}/v1",
        "OPENAI_API_KEY": _NO_KEY,
        "OPENAI_MODEL": _MODEL,
        "ANTHROPIC_BASE_URL": URL,
        "ANTHROPIC_API_KEY": _NO_KEY,
        "GOOGLE_GEMINI_BASE_URL": URL,
        "GEMINI_API_KEY": _NO_KEY,
        "OPENCODE_CONFIG_CONTENT": json.dumps(_opencode(sandbox, context_tokens, output_tokens)),
        **{f"OPENCODE_DISABLE_{name}": "1" for name in _OPENCODE_WITHOUT},
        # codex-acp's other modes start a sandbox inside ours, which would keep `makegood` from reaching the proxy.
        "INITIAL_AGENT_MODE": "agent-full-access",
        "GEMINI_CLI_NO_RELAUNCH": "1",  # or it starts a second Node, with a heap of half the host's memory
        HOME_FILES: json.dumps(files),
    }


def _opencode(sandbox: Sandbox, context_tokens: int, output_tokens: int) -> dict[str, Any]:
    # These tools could only fail, wasting a paid turn each. `grep` and `glob` would try to download ripgrep.
    useless = ["question", "webfetch", "websearch", *(["grep", "glob"] if sandbox.lacks(["rg"]) else [])]
    return {
        "model": f"{_MODEL}/{_MODEL}",
        "enabled_providers": [_MODEL],
        "provider": {
            _MODEL: {
                "npm": "@ai-sdk/openai-compatible",
                "options": {"baseURL": f"{URL}/v1", "apiKey": _NO_KEY, "timeout": False, "headerTimeout": False},
                "models": {_MODEL: {"limit": {"context": context_tokens + output_tokens, "output": output_tokens}}},
            }
        },
        "agent": {"title": {"disable": True}},  # a paid call that nobody would read
        "permission": {"*": "allow"} | dict.fromkeys(useless, "deny"),
        "share": "disabled",
        "snapshot": False,
    }


def _codex(context_tokens: int, output_tokens: int) -> dict[str, Any]:
    provider = {
        "name": _MODEL,
        "base_url": f"{URL}/v1",
        "wire_api": "responses",
        "stream_idle_timeout_ms": _PATIENCE_MILLISECONDS,
    }
    return {
        "model": _MODEL,
        "model_provider": _MODEL,
        "model_context_window": context_tokens + output_tokens,
        "model_auto_compact_token_limit": context_tokens,
        "approval_policy": "never",
        "sandbox_mode": "danger-full-access",
        "allow_login_shell": False,  # /etc/profile would take `makegood` and the project's tools off the PATH
        # Its instructions name a tool that it offers only to the models that it knows.
        "developer_instructions": "If you have no `apply_patch` tool, run it in the shell: apply_patch <<'EOF' ...",
        "tools": {"experimental_request_user_input": {"enabled": False}},
        "web_search": "disabled",
        "check_for_update_on_startup": False,
        "model_providers": {_MODEL: provider},
        "analytics": {"enabled": False},
        "features": dict.fromkeys(_CODEX_WITHOUT, False),
    }


def _gemini() -> dict[str, Any]:
    return {
        "model": {
            "name": _MODEL,  # with none named, it asks a model which model to use
            "requestTimeoutMs": _PATIENCE_MILLISECONDS,
            # Each of these checks is a model call.
            "disableLoopDetection": True,
            "skipNextSpeakerCheck": True,
        },
        "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False, "topicUpdateNarration": False},
        "privacy": {"usageStatisticsEnabled": False},
        "telemetry": {"enabled": False},
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "tools": {
            "exclude": ["google_web_search", "web_fetch", "ask_user", "enter_plan_mode"],
            "shell": {"inactivityTimeout": _PATIENCE_MILLISECONDS // 1000},  # `run_checks` is silent until it ends
        },
    }


def _claude() -> dict[str, Any]:
    return {
        # In its `auto` mode it asks a model about every command. In this one it asks us.
        "permissions": {"defaultMode": "default", "deny": _CLAUDE_WITHOUT},
        "env": {
            "API_TIMEOUT_MS": str(_PATIENCE_MILLISECONDS),
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "ENABLE_TOOL_SEARCH": "false",  # only Anthropic's servers can load a tool that it finds
        },
    }
