"""Reads as much of a user's C++ as a call needs: its functions and constants, and the last function's parameters."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

_TOKEN = re.compile(
    r"""(?P<ignored> //(?:\\\n|[^\n])* | /\*.*?\*/ | "(?:\\.|[^"\\\n])*" | '(?:\\.|[^'\\\n])*' | \#(?:\\\n|[^\n])* )
      | \d[\w.']* | \w+ | \.\.\. | \S""",
    re.DOTALL | re.VERBOSE,
)
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
# A parenthesis after one of these is not a list of parameters.
_NOT_NAMES = {"__attribute__", "alignas", "decltype", "requires", "static_assert"}
_FIXED_TYPE = re.compile(
    r"(?:const )?((?:(?:bool|char|short|int|long|signed|unsigned|float|double|(?:std::)?(?:u?int\d+|size)_t) )+)"
    r"(?:const )?(?:& )?(?:\w+ )?"
)
_EXAMPLE = "template <class T> T square(T x) { return x * x; }"


class SourceError(ValueError, RuntimeError):
    """A mistake in the source. It is both kinds, as the errors of `weft.torch` are."""


class _Token(NamedTuple):
    """A word or a sign, or an opening bracket with all up to its closing one."""

    text: str
    offset: int
    within: tuple["_Token", ...] = ()


@dataclass(frozen=True)
class Definition:
    source: str
    name: str
    fixed_types: tuple[str | None, ...]  # for each parameter, its type if that is a plain number's and not T
    functions: tuple[int, ...]  # where in the source each function's name is
    constants: tuple[int, ...]  # and where each constant outside the functions is declared

    @property
    def parameters(self) -> int:
        return len(self.fixed_types)


def _error_at(source: str, offset: int, problem: str) -> SourceError:
    number = source.count("\n", 0, offset)
    line = source.split("\n")[number].strip()
    return SourceError(f"weft::elementwise: source({number + 1}): {problem}\n  {line}")


def _tokens(source: str) -> list[_Token]:
    levels: list[list[_Token]] = [[]]
    for match in _TOKEN.finditer(source):
        token = _Token(match[0], match.start())
        if re.match(r"#\s*(include|import)", token.text):
            # The cache could not tell that the file has changed.
            raise _error_at(
                source, token.offset, "the source cannot include a file. It has <cmath>, <limits> and <numbers>"
            )
        if match["ignored"]:
            continue
        if token.text in _CLOSERS.values():
            if len(levels) == 1 or _CLOSERS[levels[-2][-1].text] != token.text:
                raise _error_at(source, token.offset, f"this '{token.text}' matches no bracket before it")
            within = tuple(levels.pop())
            levels[-1][-1] = levels[-1][-1]._replace(within=within)
        else:
            levels[-1].append(token)
            if token.text in _CLOSERS:
                levels.append([])
    if len(levels) > 1:
        raise _error_at(source, levels[-2][-1].offset, f"this '{levels[-2][-1].text}' is never closed")
    return levels[0]


def _outside_angles(tokens: Iterable[_Token]) -> Iterator[_Token]:
    depth = 0
    for token in tokens:
        if token.text == "<":
            depth += 1
        elif token.text == ">" and depth > 0:
            depth -= 1
        elif depth == 0:
            yield token


def _declarations(tokens: list[_Token]) -> Iterator[list[_Token]]:
    """Those at the top level, each up to its body or its semicolon, and without what is in angle brackets."""
    start = 0
    for end, last in enumerate(tokens, 1):
        if last.text in ("{", ";"):
            yield [*_outside_angles(tokens[start : end - 1]), last]
            start = end


def _function_in(declaration: list[_Token]) -> tuple[_Token, _Token] | None:
    """Its name and its parameters."""
    for name, following in pairwise(declaration):
        if name.text in ("=", "operator"):
            break
        if name.text.isidentifier() and name.text not in _NOT_NAMES and following.text == "(":
            return name, following
    return None


def _is_constant(declaration: list[_Token]) -> bool:
    words = [token.text for token in declaration if token.text not in ("template", "static", "inline")]
    return words[0] in ("constexpr", "const") and "operator" not in words


def _fixed_type(parameter: str) -> str | None:
    found = _FIXED_TYPE.fullmatch(f"{parameter.replace(' : : ', '::').strip()} ")
    return found[1].strip() if found else None


def read(source: str) -> Definition:
    if not isinstance(source, str):
        raise TypeError(f"weft::elementwise: the source is a {type(source).__name__}, not a string")
    functions, constants, defined = [], [], []
    for declaration in _declarations(_tokens(source)):
        if function := _function_in(declaration):
            functions.append(function[0].offset)
            if declaration[-1].text == "{":
                defined.append(function)
        elif _is_constant(declaration):
            constants.append(next(token.offset for token in declaration if token.text.startswith("const")))
    if not defined:
        raise SourceError(f"weft::elementwise: the source must define a function, such as\n  {_EXAMPLE}")
    name, parameters = defined[-1]
    words = [token.text for token in _outside_angles(parameters.within)]
    if words in ([], ["void"]) or not {"...", "=", "*"}.isdisjoint(words):
        problem = f"{name.text} must take one or more numbers, with no default, pack or pointer"
        raise _error_at(source, name.offset, problem)
    fixed_types = tuple(map(_fixed_type, " ".join(words).split(",")))
    return Definition(source, name.text, fixed_types, tuple(functions), tuple(constants))
