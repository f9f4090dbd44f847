"""Detects whether the operator's own words forbid packages. No model takes part in that decision."""

import re
from collections.abc import Iterable

_THINGS = r"(?:dependencies|deps|packages|libraries|libs)"
_KINDS = (
    r"(?:(?:any|new|extra|other|more|further|additional|external|outside|installed"
    r"|third[- ]party|3rd[- ]party|pip|npm|pypi) )*"
)
_NOT = r"(?:no|zero|without|avoid|never|not|don't|dont|mustn't|shouldn't|can't|cannot)"
_STANDARD = r"(?:the )?(?:python(?:'s)? |node(?:'s)? )?(?:standard library|stdlib|built-?in modules)"
_FORBIDS = re.compile(
    r"(?<!tasks with )(?<!jobs with )(?<!steps with )(?<!nodes with )"  # these describe what the software handles
    rf"\b(?:{_NOT} (?:(?:use|using|add|adding|need|needing|require|requiring) )?"
    rf"{_KINDS}{_THINGS}(?!\.json|-lock| manager)"
    rf"|{_NOT} (?:(?:an?|any|need|needing|require|requiring) )*(?:(?:network|internet|online|pip|npm|package)[- ])?"
    r"install(?:s|ing|ation|ations)?(?!er)"
    rf"|nothing (?:\w+ )?(?:to (?:be )?)?install(?:ed)?|install(?:s|ing)? nothing|(?:dependency|package)[- ]free"
    rf"|zero-dependenc(?:y|ies)|{_STANDARD}[- ](?:only|alone)|(?:only|just|nothing but) (?:uses? |using )?{_STANDARD}"
    rf"|{_THINGS} (?:are|is) (?:not allowed|forbidden))\b"
    # "No packages but Flask" names some that it wants.
    r"(?![^.;\n]{0,20}\b(?:but|except|other than|beyond|besides|apart from)\b"
    r"(?! (?:the |python's )*(?:standard|stdlib)))"
)
_ALLOWS = re.compile(
    rf"\b(?:{_THINGS} (?:are|is) (?:allowed|fine|ok|okay)|(?<!not )(?<!n't )allow {_KINDS}{_THINGS})\b"
)


def forbidding_words(said: Iterable[str]) -> str | None:
    """The phrase that forbids packages, unless later words allow them again."""
    phrase = None
    for words in said:
        text = " ".join(words.casefold().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'").split())
        if found := _FORBIDS.search(text):
            phrase = found[0]
        elif _ALLOWS.search(text):
            phrase = None
    return phrase
