"""Finds examples in the operator's words, as people type them.

An example found here becomes a check, so doubtful text is left alone: it stays in the
task's demand, where the builder still reads it.
"""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from makegood.agents.compact.values import CONNECTOR, ParsedValue, arguments_at, literal_at, outcome_at


@dataclass(frozen=True)
class Example:
    # A pair is an input and an output that do not name a function or command.
    kind: Literal["call", "command", "pair"]
    given: str  # a call, a shell command, or a pair's arguments as Python
    wanted: str  # a value as Python, an exception's name, or what is printed
    raises: bool = False
    typed: str = ""  # a pair's output, as a command would print it

    @property
    def has_empty_input(self) -> bool:
        return self.kind == "call" and bool(re.match(r"\w+\((''|\[]|\(\)|\{})[,)]", self.given))

    def __str__(self) -> str:
        """The example as one line, which `find` parses back to the same example."""
        given = f"`` {self.given} ``" if "`" in self.given else f"`{self.given}`"
        if self.kind == "command":
            return f"{given} prints {self.wanted!r}"
        return f"{given} {'raises' if self.raises else 'gives'} {self.wanted}"


Found = tuple[int, int, Example | None]  # start, end, example (None for a command that only does setup)

_CALL = re.compile(r"(?:>>> *|assert +|`` |`)?(print\()?(?<![\w.])(?:\w+\.)?([A-Za-z_]\w*)\(")
_DOLLAR = re.compile(r"(?:^[ \t]*|(?<=[\s`]))\$ +(?=\S)", re.MULTILINE)
_TICKED = re.compile(r"`` (.+?) ``|(?<!`)`(?:\$ +)?([^`\n]+)`")
_WORD = r"""(?:"[^"\n]*"|'[^'\n]*'|[^\s"'`]+)"""
_NAMED = re.compile(
    r"([\w-]+)\.py\b|\b(?:command|tool|script|program|cli|called|named) +(?!called|named)`?([\w-]+)", re.I
)
_PROSE = re.compile(r"\b(that|which|and|takes|reads|it|should|to|is|with|for|of|from)\b")
_PLACEHOLDER = re.compile(r"<[\w -]+>|\[[\w -]+\]|\.\.\.|\s(FILE|N|PATH|TEXT|NAME|NUMBER|WORD|STRING)S?\b")
_FEEDS = re.compile(r"(echo|printf|cat|touch|mkdir|seq)\b[^|]*$")
_MARKER = r"e\.g\.|\beg\b|\bexamples?\b|\bfor instance\b|\bsuch as\b|\blike\b"
_CLAUSE = re.compile(
    rf"(?:^|[,;:.(*-] *|{_MARKER}|\b(?:so|and|for|given|with|input)\b)[ :]*(?:(?:the |an )?input[ :]+)?", re.I | re.M
)
_SUBJECT = re.compile(r"(?: (?:on|as) (?:stdin|standard input|input|its argument))?(?:,? +(?:it|the \w+)\b|,)?")
_SENTENCE = re.compile(r"[A-Z]\w*(?: \S+){3,}\.")
_BARE_PAIR = re.compile(r"(\w[\w '-]*?)(?= *(?:-+>|=>|→))")
_GLUE = rf"(?:[\s,;:*•-]|```\w*|\b(?:and|or|but|while|so|with|for|given|input|usage|calling|running)\b|{_MARKER})"
_LONGEST_GLUE = 80


def find(text: str) -> list[Example]:
    return [example for _, _, example in _found(text) if example]


def without_examples(text: str) -> str:
    """The text without its examples, and without the "e.g." and the commas around them."""
    pieces, start = [], 0
    for begin, end, _ in _found(text):
        near = max(start, begin - _LONGEST_GLUE)
        pieces.append(text[start:near] + re.sub(rf"(?:{_GLUE}|\()*\Z", "", text[near:begin], count=1, flags=re.I))
        start = end
    if not pieces:
        return text.strip()
    first, *later = [*pieces, text[start:]]
    later = [re.sub(r"\A(?:[\s,;.)]|```)*", "", piece) for piece in later]
    rest = ""
    for piece in (piece.strip() for piece in (first, *later) if piece.strip(" .\n")):
        rest += ("." if piece[0].isupper() and rest[-1:] not in ".!?" else "") + " " + piece
    return rest.strip()


def _found(text: str) -> list[Found]:
    text = text.translate(str.maketrans("\u201c\u201d\u2018\u2019\xa0\r", "\"\"''  "))
    found: list[Found] = []
    for finder in (_sessions, _calls, _ticked_commands, _bare_commands):
        for begin, end, example in finder(text):
            if not any(begin < other_end and other_begin < end for other_begin, other_end, _ in found):
                found.append((begin, end, example))
    if not any(example for _, _, example in found):
        found = list(_pairs(text))
    return sorted(found, key=lambda each: each[0])


def _calls(text: str) -> Iterator[Found]:
    for match in _CALL.finditer(text):
        if not (arguments := arguments_at(text, match.end() - 1)):
            continue
        call, end = f"{match[2]}({arguments.source})", arguments.end + bool(match[1])
        shown = re.compile(r" *\n[ \t]*(?!>>>)").match(text, end) if match[0].startswith(">>>") else None
        if raised := re.compile(r"[` ]*(?:\w+ )?(?:raises?|throws?|-+>) +(?:an? )?`?(\w*Error)`?").match(text, end):
            yield match.start(), raised.end(), Example("call", call, raised[1], raises=True)
        elif (link := shown or CONNECTOR.match(text, end)) and (value := outcome_at(text, link, one_word=True)):
            yield match.start(), value.end, Example("call", call, value.source)


def _sessions(text: str) -> Iterator[Found]:
    """Finds each `$ command` and its output, which is on the same line or on the lines below."""
    scene: list[str] = []
    for match in _DOLLAR.finditer(text):
        if text[: match.start()].endswith("`"):
            continue
        line = text[match.end() :].partition("\n")[0]
        end = match.end() + len(line)
        if inline := _command_and_output(text, match.end()):
            command, printed, end = inline[0], inline[1].text, inline[1].end
        else:
            below = _output_below(text, end)
            indent = match[0][: len(match[0]) - len(match[0].lstrip())]
            printed = "\n".join(each.removeprefix(indent).rstrip() for each in below.split("\n")[1:])
            command, end = line.strip(), end + len(below)
        if printed and not _FEEDS.match(command.rpartition("&&")[2].strip()):
            yield match.start(), end, Example("command", " && ".join([*scene, command]), printed)
        elif not (printed or _PLACEHOLDER.search(command)):
            scene.append(command)
            yield match.start(), end, None


def _output_below(text: str, start: int) -> str:
    """A command's output: the lines up to a blank line, a fence or the next command, less a last line of prose."""
    below = re.compile(r"(?:\n(?![ \t]*(?:\$ |```|$)).*)*", re.MULTILINE).match(text, start)
    assert below
    output, _, last = below[0].rpartition("\n")
    goes_on = output and _SENTENCE.fullmatch(last.strip()) and not _SENTENCE.search(output)
    return output if goes_on else below[0]


def _command_and_output(text: str, start: int) -> tuple[str, ParsedValue] | None:
    end = start
    while word := re.compile(rf" *{_WORD}").match(text, end):
        end = word.end()
        link = CONNECTOR.match(text, end)
        if link and "\n" not in link[0] and re.search(r"->|=>|→|prints?|gives?|outputs?|returns?", link[0]):
            value = outcome_at(text, link)
            return (text[start:end].strip(), value) if value else None
    return None


def _ticked_commands(text: str) -> Iterator[Found]:
    for match in _TICKED.finditer(text):
        command = (match[1] or match[2]).strip()
        link = CONNECTOR.match(text, match.end())
        if not (link and re.match(r"[\w./-]+(\s|$)", command)) or literal_at(command, 0) or link[0].strip() == "is":
            continue
        value = outcome_at(text, link)
        if value and (value.exact or " " in command) and (value.exact or not _PLACEHOLDER.search(command)):
            yield match.start(), value.end, Example("command", command, value.text)


def _bare_commands(text: str) -> Iterator[Found]:
    names = {name for match in _NAMED.finditer(text) if (name := match[1] or match[2]) and not _PROSE.fullmatch(name)}
    starts = ["echo ", "printf ", "python3? ", r"\./", *(rf"{re.escape(name)}(?:\.py)? " for name in sorted(names))]
    for match in re.finditer(rf"""(?<![\w./`"'-])(?={"|".join(starts)})""", text):
        if found := _command_and_output(text, match.start()):
            command, value = found
            unquoted = re.sub(r"\"[^\"]*\"|'[^']*'", "", command)
            has_input = " " in re.sub(r"^python3? ", "", command)
            if has_input and not (_PROSE.search(unquoted) or _PLACEHOLDER.search(unquoted) or "," in unquoted):
                yield match.start(), value.end, Example("command", command, value.text)


def _pairs(text: str) -> Iterator[Found]:
    end = 0
    for clause in _CLAUSE.finditer(text):
        start = clause.end() - (clause[0][-1:] == "-")
        if start < end:
            continue
        inputs, place = _inputs_at(text, start)
        marked = re.search(_MARKER, text[:start], re.I) or len(re.findall("->|=>|→", text)) > 1
        if not inputs and marked and (bare := _BARE_PAIR.match(text, start)) and not re.search(_MARKER, bare[1], re.I):
            inputs, place = [repr(bare[1])], bare.end()
        subject = _SUBJECT.match(text, place)
        link = CONNECTOR.match(text, subject.end()) if inputs and subject else None
        if link and link[0].strip() not in (":", "=") and (value := outcome_at(text, link, one_word=True)):
            end = value.end
            yield start, end, Example("pair", ", ".join(inputs), value.source, typed=value.text)


def _inputs_at(text: str, start: int) -> tuple[list[str], int]:
    inputs, end = [], start
    while value := literal_at(text, start + text.startswith("`", start)):
        inputs.append(value.source)
        end = value.end + text.startswith("`", value.end)
        if not (more := re.compile(", *| and | ").match(text, end)):
            break
        start = more.end()
    return inputs, end


def inputs_of(pair: Example) -> list[object]:
    return list(ast.literal_eval(f"[{pair.given}]"))
