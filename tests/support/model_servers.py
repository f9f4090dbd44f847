"""Ollama and llama.cpp's `llama-server`, the real programs, each serving one GGUF file on loopback."""

import os
import subprocess
import time
from contextlib import contextmanager, suppress

import httpx2
from support.ports import free_port

# Ollama cannot use the template in a GGUF file, so it is given one in its own language. Thinking is slow on a CPU.
_TEMPLATE = """<|im_start|>system
Reasoning Mode: /no_think

{{ .System }}{{ if .Tools }}

<tools>
{{ range .Tools }}{{ .Function }}
{{ end }}</tools>

To call one of these, reply with its name and arguments as JSON, in this form:
<tool_call>
{"name": <function-name>, "arguments": <args-json-object>}
</tool_call>{{ end }}<|im_end|>
{{ range .Messages }}{{ if eq .Role "assistant" }}<|im_start|>assistant
{{ .Content }}{{ if .ToolCalls }}<tool_call>
{{ range .ToolCalls }}{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}
{{ end }}</tool_call>{{ end }}<|im_end|>
{{ else if ne .Role "system" }}<|im_start|>user
{{ .Content }}<|im_end|>
{{ end }}{{ end }}<|im_start|>assistant
"""


@contextmanager
def ollama(weights, folder):
    """Yields the model's name and the base URL. Ollama's settings are its defaults."""
    port = free_port()
    env = {"HOME": str(folder), "OLLAMA_HOST": f"127.0.0.1:{port}", "OLLAMA_NO_CLOUD": "1"}
    (folder / "Modelfile").write_text(f'FROM {weights}\nTEMPLATE """{_TEMPLATE}"""\nPARAMETER stop <|im_end|>\n')
    with _serving(["ollama", "serve"], env, f"http://127.0.0.1:{port}/api/version", folder):
        subprocess.run(["ollama", "create", "small"], cwd=folder, env=os.environ | env, check=True, capture_output=True)
        yield "ollama:small", f"http://127.0.0.1:{port}/v1"


@contextmanager
def llama_server(weights, folder):
    port = free_port()
    argv = ["llama-server", "--model", weights, "--port", str(port), "--ctx-size", "16384", "--parallel", "1"]
    argv += ["--offline", "--reasoning", "off", "--flash-attn", "off", "-ctk", "f32", "-ctv", "f32"]  # quicker on a CPU
    with _serving(argv, {}, f"http://127.0.0.1:{port}/health", folder):
        yield "small", f"http://127.0.0.1:{port}/v1"


@contextmanager
def _serving(argv, env, health, folder):
    log = folder / "server.log"
    env = os.environ | env | {"OMP_WAIT_POLICY": "passive"}  # or its threads spin while other tests need the cores
    with log.open("w") as out, subprocess.Popen(argv, env=env, stdout=out, stderr=out) as server:
        try:
            while not _answers(health):
                assert server.poll() is None, log.read_text()
                time.sleep(0.1)
            yield
        finally:
            server.terminate()


def _answers(url):
    with suppress(httpx2.TransportError):
        return httpx2.get(url, trust_env=False).is_success
    return False
