"""Turns what the compilers print into an error about the user's own lines."""

import re

from weft._definition import Definition, SourceError
from weft._program import CALLING_FILE, ELEMENTS, SOURCE_FILE, is_real

# nvcc writes "file(3): error: ...", and the host's compiler "file:3:14: error: ...".
_HEAD = re.compile(
    r"^(?P<file>\S.*?)[(:](?P<line>\d+)(?:\)|:\d+)?: "
    r"(?:\w+ )?(?P<kind>error|note|warning|remark)(?: #\S+)?: (?P<text>.*)",
    re.MULTILINE,
)
_ECHO = re.compile(r"\n(?P<indent> *)(?P<code>.*)\n(?P<before> *)\^")
_REACHED_FROM = re.compile(rf"at line (\d+) of {SOURCE_FILE}$|^{SOURCE_FILE}:(\d+):\d+: +required from", re.MULTILINE)
_UNDEFINED = re.compile(
    r"undefined reference to .(?:\w+ )?weft_source::(\w+)|Unresolved extern function '\w*weft_source"
)
_MOST_ERRORS = 10


def _plain(text: str) -> str:
    """Without the names that weft's templates have given to T."""
    text = re.sub(r'^static assertion failed with "(.*)"$', r"\1", text)
    text = re.sub(r'"[^"]*" \(aka ("[^"]*")\)', r"\1", text)
    text = re.sub(r' \[with [^"]*\]', "", text).replace("weft_source::", "")
    return re.sub(r'"[^"]*"', lambda quoted: '"T"' if "::duals::" in quoted[0] else quoted[0], text)


def _shown(lines: list[str], number: int, details: str = "") -> str:
    """That line of the source, and the compiler's caret if it can be placed."""
    line = lines[min(number, len(lines)) - 1].strip()
    echo = _ECHO.match(details)
    if echo is None or echo["code"].strip() not in line:
        return f"\n  {line}"
    column = line.index(echo["code"].strip()) + len(echo["before"]) - len(echo["indent"])
    return f"\n  {line}\n  {' ' * column}^"


def _faults(output: str, source: str) -> list[str]:
    """The errors that the source has caused."""
    lines, heads = source.split("\n"), list(_HEAD.finditer(output))
    found = []
    for head, following in zip(heads, [*heads[1:], None], strict=False):
        details, text = output[head.end() : following and following.start()], _plain(head["text"])
        if head["kind"] != "error":
            continue
        if head["file"] == SOURCE_FILE:
            found.append(f"{SOURCE_FILE}({head['line']}): error: {text}{_shown(lines, int(head['line']), details)}")
        elif reached := _REACHED_FROM.search(details):
            number = int(reached[1] or reached[2])
            found.append(f"{SOURCE_FILE}({number}): error: {text}{_shown(lines, number)}")
        elif head["file"] == CALLING_FILE or text.startswith("weft::") or f"of {CALLING_FILE}\n" in details:
            found.append(f"error: {text}")
    for undefined in _UNDEFINED.finditer(output):
        found.append(f"error: {undefined[1] or 'a function'} is declared, but never defined")
    return list(dict.fromkeys(found))[:_MOST_ERRORS]


def error_for(output: str, definition: Definition, computed: str, is_gradient: bool) -> Exception:
    faults = _faults(output, definition.source)
    if not faults:
        return RuntimeError(f"weft::{definition.name}: nvcc failed:\n{output.strip()}")
    what = f"its gradient, where T is a dual number of {ELEMENTS[computed]}"
    heading = f"the source does not compile for {what if is_gradient else f'T = {ELEMENTS[computed]}'}:"
    if not is_real(computed) and "float-conversion" in output:
        faults.append(
            "T is an integer because all of the call's dtypes are. Convert an input, or truncate with T(...)."
        )
    return SourceError("\n".join([f"weft::{definition.name}: {heading}", *faults]))
