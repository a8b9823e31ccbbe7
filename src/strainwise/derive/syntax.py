"""Parse `name [unit] = expression` into steps for a stack. No part of it is ever run as Python."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, NoReturn

from strainwise.errors import StrainwiseError

LONGEST = 4000  # characters
DEEPEST = 50  # brackets, signs and powers inside each other
_QUOTED = r"""  "(?:[^"]|"")+" | '(?:[^']|'')+' | `[^`]+`  """
_HEAD = re.compile(rf"\s*(?P<name>{_QUOTED}|[^=\[\]\"'`]+)\s*(?:\[(?P<unit>[^\]=]*)\]\s*)?=", re.VERBOSE)
_TOKEN = re.compile(
    rf"""\s*(?:
        (?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
      | (?P<word>[^\W\d][\w.]*(?:\ +[\w.\#]+)*)
      | (?P<quoted>{_QUOTED})
      | (?P<unit>\[[^\]]*\])
      | (?P<mark>\*\*|\S)
    )""",
    re.VERBOSE,
)
_SPELLINGS = {"**": "^", "−": "-", "–": "-", "×": "*", "·": "*"}


@dataclass(frozen=True)
class Step:
    """Put a number or a channel on the stack, or call a function on the last `count` entries.

    The last of those have the names `keywords`. A call is written in the formula's text at `span`.
    """

    kind: Literal["number", "channel", "call"]
    word: str
    unit: str | None = None
    count: int = 0
    keywords: tuple[str, ...] = ()
    span: tuple[int, int] = (0, 0)


@dataclass(frozen=True)
class Formula:
    text: str
    name: str
    unit: str | None
    steps: tuple[Step, ...]

    @property
    def channels(self) -> list[str]:
        return [*dict.fromkeys(step.word for step in self.steps if step.kind == "channel")]

    def fault(self, what: str) -> StrainwiseError:
        return fault(self.text, what)


def fault(text: str, what: str) -> StrainwiseError:
    return StrainwiseError(f"Cannot derive {text[:100] + '...' * (len(text) > 100)!r}: {what}")


@lru_cache(maxsize=1024)
def parse(text: str) -> Formula:
    if len(text) > LONGEST:
        raise fault(text, f"it has over {LONGEST} characters. Derive a part of it first, under its own name.")
    head = _HEAD.match(text := text.strip())
    if not (head and (name := _unquoted(head["name"].strip())) and name.isprintable()):
        raise fault(text, "write it as NAME [UNIT] = EXPRESSION, as in: net [kN] = left - 0.5 * right")
    parser = _Parser(text, head.end())
    parser.sum(0)
    parser.expect("")
    formula = Formula(text, name, (head["unit"] or "").strip() or None, tuple(parser.steps))
    if not formula.channels:
        raise fault(text, "it uses no channel. Put a name that begins with a digit in quotes.")
    return formula


def _unquoted(name: str) -> str:
    return name[1:-1].replace(2 * name[0], name[0]) if name[:1] in ('"', "'", "`") else name


class _Parser:
    def __init__(self, text: str, start: int) -> None:
        self.text, self.at = text, 0
        self.steps: list[Step] = []
        found = ((m.lastgroup or "", m) for m in _TOKEN.finditer(text, start))
        self.tokens = [(kind, _SPELLINGS.get(m[kind], m[kind]), m.start(kind)) for kind, m in found]
        self.tokens += [("mark", "", len(text))] * 2

    def sum(self, depth: int) -> None:
        self.product(depth)
        while sign := self.take("+", "-"):
            self.product(depth)
            self.steps.append(Step("call", sign, count=2))

    def product(self, depth: int) -> None:
        self.power(depth)
        while sign := self.take("*", "/"):
            self.power(depth)
            self.steps.append(Step("call", sign, count=2))

    def power(self, depth: int) -> None:
        if depth > DEEPEST:
            raise fault(self.text, f"it is nested over {DEEPEST} deep. Derive a part of it first.")
        if sign := self.take("+", "-"):
            self.power(depth + 1)
            self.steps += [Step("number", f"{sign}1"), Step("call", "*", count=2)]
            return
        self.operand(depth)
        if self.take("^"):
            self.power(depth + 1)
            self.steps.append(Step("call", "^", count=2))

    def operand(self, depth: int) -> None:
        kind, word, start = self.tokens[self.at]
        if self.take("("):
            self.sum(depth + 1)
            return self.expect(")")
        if kind not in ("number", "word", "quoted") or (kind == "number" and math.isinf(float(word))):
            self.stop("a channel, a number or a function")
        self.at += 1
        if kind == "number":
            following, unit, _ = self.tokens[self.at]
            self.at += following == "unit"
            self.steps.append(
                Step("number", word, unit[1:-1].strip() or None if following == "unit" else None)
            )
        elif kind == "word" and self.take("("):
            self.call(word, start, depth + 1)
        else:
            self.steps.append(Step("channel", _unquoted(word)))
        return None

    def call(self, name: str, start: int, depth: int) -> None:
        count, keywords = 0, list[str]()
        while not count or self.take(","):
            if self.tokens[self.at][0] == "word" and self.tokens[self.at + 1][1] == "=":
                keywords.append(self.tokens[self.at][1])
                self.at += 2
            elif keywords:
                self.stop("an argument with its name, such as nu=0.3,")
            self.sum(depth)
            count += 1
        end = self.tokens[self.at][2] + 1
        self.expect(")")
        self.steps.append(Step("call", name, count=count, keywords=tuple(keywords), span=(start, end)))

    def take(self, *marks: str) -> str | None:
        kind, word, _ = self.tokens[self.at]
        if kind != "mark" or word not in marks:
            return None
        self.at += 1
        return word

    def expect(self, mark: str) -> None:
        if self.take(mark) is None:
            self.stop(f"an operator or {mark!r}" if mark else "an operator")

    def stop(self, wanted: str) -> NoReturn:
        _, word, at = self.tokens[self.at]
        advice = (
            " Write a decimal point, not a comma."
            if word == ","
            else " Put a name with signs in quotes, and write a number's unit in brackets: 210 [GPa]."
        )
        found = f"before {self.text[at : at + 20]!r}.{advice}" if word else "at the end."
        raise fault(self.text, f"{wanted} is missing {found}")
