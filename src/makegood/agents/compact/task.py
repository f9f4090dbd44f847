"""What this dialect builds: one Python file, checked against examples. All of it is read from the charter."""

import ast
import keyword
import re
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from makegood.agents.compact.examples import Example, find, inputs_of, without_examples
from makegood.core.state import State
from makegood.ecosystems.python.inside.imports import RESERVED

SHOWN, HELD_OUT = "C1", "C2"

_FEEDERS = ("echo", "printf", "cat", "seq", "touch", "mkdir", "cd", "head", "tail", "sort")
_SIGNATURE = r"\b([A-Za-z_]\w*)\(((?:[*\w]+(?: *: *[\w\[\]]+)?(?: *= *[^,()]+)?,? *)*)\)"
_STAGE = re.compile(r"""((?:"[^"]*"|'[^']*'|[^|&;"'])+)""")
_PROGRAM = re.compile(r"^(\s*)(?:python3? +(?:-m +)?)?(?:\./)?([\w.-]+?)(?:\.py)?(?=\s|$)")
_TOOL_WORDS = re.compile(r"command|\bcli\b|\bscript|stdin|standard input|\btool\b|\bprogram\b", re.IGNORECASE)
_LANGUAGE = (
    r"javascript|typescript|node(?:\.?js)?|(?-i:JS|Go|C|C\+\+|C#)|golang|rust|java|ruby|php|kotlin|perl|bash|lua"
)
_OTHER_LANGUAGE = re.compile(
    rf"\b(?:(?:written|write it|function|tool|script|program|module|app) in ({_LANGUAGE})(?![\w+#-])"
    rf"|(?:^|an? |write )({_LANGUAGE}) (?:function|script|program|module|cli|tool|app|command)|^in ({_LANGUAGE})[,:])",
    re.IGNORECASE,
)
_LARGE = re.compile(
    r"\b(tetris|snake(?![ _-]?case)|pong|chess|minesweeper|game|apps?|application|web ?site|web ?page|server|service"
    r"|api|gui|dashboard|editor|clone|browser|database|compiler|interpreter|bot|platform|blog|shop)\b",
    re.IGNORECASE,
)
_SMALL = re.compile(r"\bfunctions?\b|\w\(|command|\bcli\b|\bscript\b|\btool\b|\.py\b", re.IGNORECASE)


@dataclass(frozen=True)
class Task:
    demand: str
    file: str
    shown: tuple[Example, ...]
    held_out: tuple[Example, ...]

    @property
    def module(self) -> str:
        return self.file.removesuffix(".py")

    @property
    def functions(self) -> list[str]:
        return _functions((*self.shown, *self.held_out))

    @property
    def is_tool(self) -> bool:
        return any(example.kind == "command" for example in (*self.shown, *self.held_out))

    def parameters(self, function: str) -> str | None:
        return next((listed for name, listed in signatures(self.demand) if name == function), None)


def task_of(state: State) -> Task | None:
    """The task that the charter describes, or None if the charter is not in the form that this dialect writes."""
    assert state.charter
    texts = {criterion.id: criterion.text for criterion in state.charter.criteria}
    if not state.charter.title.endswith(".py"):
        return None
    file, demand = state.charter.title, state.charter.summary
    shown, held_out = (settle(find(texts.get(id, "")), file.removesuffix(".py"), demand) for id in (SHOWN, HELD_OUT))
    return Task(demand, file, shown, held_out) if shown or held_out else None


def beyond(brief: str) -> str | None:
    """The word, if any, that shows the brief to be more than one Python function or small command-line tool."""
    demand = without_examples(brief)
    if language := _OTHER_LANGUAGE.search(demand):
        return next(filter(None, language.groups()))
    large, small = _LARGE.search(demand), _SMALL.search(demand)
    if not large or (small and small.start() < large.start() and find(brief)):
        return None
    return None if re.search(r"\bfunction\b|\w\(", demand.partition(". ")[0]) else large[0]


def signatures(demand: str) -> list[tuple[str, str]]:
    found = []
    for name, listed in re.findall(_SIGNATURE, demand):
        try:
            ast.parse(f"def {name}({listed}): pass")
        except SyntaxError:
            continue
        if listed != "s" or "function" in demand:  # as in "word(s)"
            found.append((name, listed))
    return found


def wants_tool(demand: str) -> bool:
    return bool(_TOOL_WORDS.search(demand)) and not ("function" in demand or signatures(demand))


def name_in(demand: str, examples: Sequence[Example]) -> str | None:
    """The file's name less `.py`, if the operator's words give one."""
    programs = [program for example in examples if example.kind == "command" and (program := _program(example.given))]
    files = re.findall(r"\b([A-Za-z_][\w-]*)\.py\b", demand)
    called = re.findall(r"\b(?:called|named) +[`\"']?([A-Za-z_][\w-]*)|\b(?:function|command|tool) +`([\w-]+)`", demand)
    functions = [*_functions(examples), *(name for name, _ in signatures(demand)), *map("".join, called)]
    if not (name := next(iter([*programs, *files, *functions]), None)):
        return None
    return name if programs and not _functions(examples) else importable(name)


def importable(name: str) -> str:
    name = re.sub(r"\W|^(?=\d)", "_", name)
    return f"my_{name}" if name in RESERVED or keyword.iskeyword(name) or name == "acceptance" else name


def settle(examples: Iterable[Example], name: str, demand: str) -> tuple[Example, ...]:
    """Rewrites each example as a call, or as a command that runs NAME.py."""
    examples = list(examples)
    function = next(iter([*_functions(examples), *(function for function, _ in signatures(demand))]), name)
    is_tool = any(example.kind == "command" for example in examples) or (
        wants_tool(demand) and not _functions(examples)
    )
    settled = []
    for example in examples:
        if example.kind == "pair" and is_tool:
            example = Example("command", _command_for(example, name, demand), example.typed)
        elif example.kind == "pair":
            example = Example("call", f"{function}({example.given})", example.wanted)
        if example.kind == "command":
            example = Example("command", _running(example.given, name), example.wanted)
        settled.append(example)
    return tuple(settled)


def _functions(examples: Iterable[Example]) -> list[str]:
    return list(dict.fromkeys(example.given.partition("(")[0] for example in examples if example.kind == "call"))


def _command_for(pair: Example, name: str, demand: str) -> str:
    words = [str(value) for value in inputs_of(pair)]
    if " " in words[0] and _program(words[0]) == name:
        return words[0]
    if re.search(r"stdin|standard input", demand, re.IGNORECASE):
        text = " ".join(words).replace("\\", "\\\\").replace("%", "%%").replace("\n", "\\n")
        return f"printf -- {shlex.quote(text)} | {name}"
    return shlex.join([name, *words])


def _program(command: str) -> str | None:
    """Of the programs in a command line, the one that is to be built."""
    stages = [(stage, match[2]) for stage in _STAGE.findall(command) if (match := _PROGRAM.match(stage))]
    evident = [name for stage, name in stages if re.match(r"\s*(python|\./|\S+\.py\b)", stage)]
    others = [name for _, name in stages if name not in _FEEDERS]
    return next(iter([*evident, *others, *(name for _, name in reversed(stages))]), None)


def _running(command: str, name: str) -> str:
    program = _program(command)

    def rewrite(match: re.Match[str]) -> str:
        return f"{match[1]}python3 {name}.py" if match[2] == program else match[0]

    return _STAGE.sub(lambda stage: _PROGRAM.sub(rewrite, stage[0]), command)
