"""A function's syntax tree, and the function that an edited tree gives, with the same file, lines and variables."""

import __future__

import ast
import linecache
import warnings
from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import TypeGuard

Definition = ast.FunctionDef | ast.Lambda


class NoSourceError(Exception):
    """Its text is the reason."""


def _all_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _all_code(constant)


def _defines(node: ast.AST, code: CodeType) -> TypeGuard[Definition]:
    if isinstance(node, ast.FunctionDef):
        first_line = node.decorator_list[0].lineno if node.decorator_list else node.lineno
        return node.name == code.co_name and first_line == code.co_firstlineno
    return isinstance(node, ast.Lambda) and code.co_name == "<lambda>" and node.lineno == code.co_firstlineno


class Source:
    """`definition` is known to be the function's: it compiles to the very code that the function runs."""

    definition: Definition
    _tree: ast.Module

    def __init__(self, function: FunctionType) -> None:
        self._function, code = function, function.__code__
        try:
            with warnings.catch_warnings():  # The import has given them.
                warnings.simplefilter("ignore")
                file = ast.parse("".join(linecache.getlines(code.co_filename, function.__globals__)))
        except (SyntaxError, ValueError):
            file = ast.Module([], [])
        found = [(top, node) for top in file.body for node in ast.walk(top) if _defines(node, code)]
        if not found:
            raise NoSourceError(f"the source of {code.co_name} cannot be found")
        line = found[0][1].lineno
        for top, self.definition in found:
            for _, other in found:  # Of several lambdas on one line, only this one keeps the line.
                other.lineno = line if other is self.definition else line - 1
            # A file's imports change how it compiles, but a notebook compiles each statement alone.
            for self._tree in (ast.Module([top], []), file):
                if self._compiled() == code:
                    return
        raise NoSourceError(f"the source of {code.co_name} is not what Python runs")

    def _compiled(self) -> CodeType | None:
        code = self._function.__code__
        flags = code.co_flags & __future__.annotations.compiler_flag | ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            whole = compile(ast.fix_missing_locations(self._tree), code.co_filename, "exec", flags, dont_inherit=True)
        place = (code.co_name, code.co_firstlineno)
        return next((one for one in _all_code(whole) if (one.co_name, one.co_firstlineno) == place), None)

    def edited(self) -> FunctionType:
        """The function that `definition` now describes."""
        old, code = self._function, self._compiled()
        assert code is not None
        new = FunctionType(code, old.__globals__, old.__name__, old.__defaults__, old.__closure__)
        for name in ("__kwdefaults__", "__annotations__", "__doc__", "__module__", "__qualname__"):
            setattr(new, name, getattr(old, name))
        vars(new).update(vars(old))
        return new
