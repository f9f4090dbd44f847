"""One scripted step, as each wire format writes it."""

import json


def _halves(text):
    return [half for half in (text[: len(text) // 2], text[len(text) // 2 :]) if half]


class Format:
    def __init__(self, step, serial, model, input_tokens):
        self.step = step
        self.model = model
        ids = step.ids or [f"call_{serial}_{index}" for index in range(len(step.calls))]
        self.calls = [
            (id, name, arguments if isinstance(arguments, str) else json.dumps(arguments))
            for id, (name, arguments) in zip(ids, step.calls, strict=True)
        ]
        self.finish = ("tool_calls" if step.calls else "stop") if step.finish is None else step.finish
        written = len(step.text + step.reasoning) + sum(len(name + arguments) for _, name, arguments in self.calls)
        counts = {"input": input_tokens, "cached": 0, "written": 0, "output": 1 + written // 4}
        self.counts = step.usage and counts | (step.usage if isinstance(step.usage, dict) else {})


class OpenAI(Format):
    keep_alive = ": keep-alive\n\n"

    def event(self, value):
        return f"data: {json.dumps(value)}\n\n"

    def error(self):
        code, message, fields = self.step.error
        return {"error": {"message": message, "type": code, "code": code, **fields}}

    def whole(self):
        message = {"role": "assistant", "content": self.step.text or None}
        if self.step.reasoning:
            message["reasoning_content"] = self.step.reasoning
        if self.calls:
            message["tool_calls"] = [self._call(index, each[2]) for index, each in enumerate(self.calls)]
        choice = {"index": 0, "message": message, "finish_reason": self.finish or None}
        return self._frame("chat.completion", [choice]) | {"usage": self._usage()}

    def stream(self):
        deltas = [{"reasoning_content": half} for half in _halves(self.step.reasoning)]
        deltas += [{"content": half} for half in _halves(self.step.text)]
        for index, (_, _, arguments) in enumerate(self.calls):
            deltas.append({"tool_calls": [self._call(index, "") | {"index": index}]})
            deltas += [{"tool_calls": [{"index": index, "function": {"arguments": h}}]} for h in _halves(arguments)]
        usage = self.event(self._frame("chat.completion.chunk", []) | {"usage": self._usage()})
        ending = [self._delta({}, self.finish or None), usage, "data: [DONE]\n\n"]
        return [self._delta({"role": "assistant"})], list(map(self._delta, deltas)), ending

    def _call(self, index, arguments):
        id, name, _ = self.calls[index]
        call = {"type": "function", "function": {"name": name, "arguments": arguments}}
        if self.step.signature and index == 0:
            call["extra_content"] = {"google": {"thought_signature": self.step.signature}}
        return call if id is None else call | {"id": id}

    def _delta(self, delta, finish=None):
        return self.event(self._frame("chat.completion.chunk", [{"index": 0, "delta": delta, "finish_reason": finish}]))

    def _frame(self, kind, choices):
        return {"id": "scripted", "object": kind, "created": 1, "model": self.model, "choices": choices}

    def _usage(self):
        return self.counts and {
            "prompt_tokens": self.counts["input"],
            "completion_tokens": self.counts["output"],
            "total_tokens": self.counts["input"] + self.counts["output"],
            "prompt_tokens_details": {"cached_tokens": self.counts["cached"]},
            **self.counts.get("more", {}),
        }


class Anthropic(Format):
    keep_alive = 'event: ping\ndata: {"type": "ping"}\n\n'

    def event(self, value):
        return f"event: {value['type']}\ndata: {json.dumps(value)}\n\n"

    def error(self):
        code, message, fields = self.step.error
        return {"type": "error", "error": {"type": code, "message": message, **fields}}

    def whole(self):
        blocks = [
            block | {"input": json.loads(block["input"])} if "input" in block else block for block in self._blocks()
        ]
        return self._message(blocks, self._stop_reason(), self._usage())

    def stream(self):
        usage = self._usage()
        start = {"type": "message_start", "message": self._message([], None, usage and usage | {"output_tokens": 1})}
        pieces = []
        for index, block in enumerate(self._blocks()):
            empty, deltas = self._opened(block)
            pieces.append({"type": "content_block_start", "index": index, "content_block": empty})
            pieces += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
            pieces.append({"type": "content_block_stop", "index": index})
        delta = {"stop_reason": self._stop_reason(), "stop_sequence": None}
        output = usage and {"output_tokens": usage["output_tokens"]}
        ending = [*pieces[-1:], {"type": "message_delta", "delta": delta, "usage": output}, {"type": "message_stop"}]
        return [self.event(start)], list(map(self.event, pieces[:-1])), list(map(self.event, ending))

    def _blocks(self):
        step = self.step
        if step.reasoning:
            yield {"type": "thinking", "thinking": step.reasoning, "signature": step.signature or "signed"}
        if step.redacted:
            yield {"type": "redacted_thinking", "data": step.redacted}
        if step.text:
            yield {"type": "text", "text": step.text}
        for id, name, arguments in self.calls:
            yield {"type": "tool_use", "id": id or "", "name": name, "input": arguments}

    def _opened(self, block):
        match block["type"]:
            case "thinking":
                deltas = [{"type": "thinking_delta", "thinking": half} for half in _halves(block["thinking"])]
                signature = {"type": "signature_delta", "signature": block["signature"]}
                return block | {"thinking": "", "signature": ""}, [*deltas, signature]
            case "text":
                return block | {"text": ""}, [{"type": "text_delta", "text": half} for half in _halves(block["text"])]
            case "tool_use":
                halves = _halves(block["input"])
                return block | {"input": {}}, [{"type": "input_json_delta", "partial_json": half} for half in halves]
        return block, []

    def _message(self, content, stop_reason, usage):
        frame = {"id": "scripted", "type": "message", "role": "assistant", "model": self.model}
        return frame | {"content": content, "stop_reason": stop_reason, "stop_sequence": None, "usage": usage}

    def _stop_reason(self):
        return {"stop": "end_turn", "length": "max_tokens", "tool_calls": "tool_use"}.get(
            self.finish, self.finish or None
        )

    def _usage(self):
        return self.counts and {
            "input_tokens": self.counts["input"] - self.counts["cached"] - self.counts["written"],
            "cache_read_input_tokens": self.counts["cached"],
            "cache_creation_input_tokens": self.counts["written"],
            "output_tokens": self.counts["output"],
        }
