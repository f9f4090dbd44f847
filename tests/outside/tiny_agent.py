"""The least of a coding agent: ACP on stdio, one shell tool, and chat completions. Its argument names a fault."""

import json
import os
import subprocess
import sys
import urllib.error
import urllib.request

FAULT = sys.argv[1] if len(sys.argv) > 1 else ""
LOGINS = {"login": ["browser"], "wrong-key": ["other-key"], "key": ["browser", "other-key", "api-key"]}
BASH = {"name": "bash", "parameters": {"type": "object", "properties": {"command": {"type": "string"}}}}


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def ask(messages):
    body = {"model": "its-own-choice", "messages": messages, "tools": [{"type": "function", "function": BASH}]}
    request = urllib.request.Request(f"{os.environ['OPENAI_BASE_URL']}/chat/completions", json.dumps(body).encode())
    with urllib.request.urlopen(request) as response:
        return json.load(response)["choices"][0]["message"]


def is_allowed(process, id):
    options = [{"optionId": kind, "name": kind, "kind": kind} for kind in ("reject_once", "allow_always", "allow_once")]
    params = {"sessionId": process, "toolCall": {"toolCallId": id}, "options": options}
    send(id=id, method="session/request_permission", params=params)
    return json.loads(sys.stdin.readline())["result"]["outcome"].get("optionId") == "allow_once"


def work(process, prompt):
    messages = [{"role": "system", "content": "You are tiny."}, {"role": "user", "content": prompt}]
    while True:
        if FAULT == "asks-twice":
            ask(messages)
        messages.append(reply := ask(messages))
        if not reply.get("tool_calls"):
            return {"stopReason": "end_turn"}
        for call in reply["tool_calls"]:
            assert is_allowed(process, call["id"])
            command = json.loads(call["function"]["arguments"])["command"]
            done = subprocess.run(["bash", "-c", command], stdin=subprocess.DEVNULL, capture_output=True, text=True)
            if done.returncode == 99:
                sys.exit("tiny fell over")
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": done.stdout + done.stderr})


print("A banner, which is no JSON.", flush=True)
while line := sys.stdin.readline():
    message = json.loads(line)
    id, params = message.get("id"), message.get("params")
    match message.get("method"):
        case "initialize":
            methods = [{"id": name, "name": name} for name in LOGINS.get(FAULT, ())]
            send(id=id, result={"protocolVersion": 99 if FAULT == "future" else 1, "authMethods": methods})
        case "authenticate" if params["methodId"] == "browser":
            sys.exit("tiny waits for a browser")
        case "authenticate" if params["methodId"] == "other-key":
            send(id=id, error={"code": -32603, "message": "OTHER_KEY is not set"})
        case "authenticate":
            FAULT = ""
            send(id=id, result={})
        case "session/new" if FAULT in LOGINS:
            send(id=id, error={"code": -32000, "message": "Authentication required"})
        case "session/new":
            send(id=id, result={"sessionId": "only"})
        case "session/prompt":
            try:
                send(id=id, result=work(params["sessionId"], params["prompt"][0]["text"]))
            except urllib.error.HTTPError as error:
                send(id=id, error={"code": -32603, "message": error.read().decode()})
