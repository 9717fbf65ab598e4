"""What may run while a norm waits for its add and its activation.

Only the syntax here is known to be safe, and only on harmless values. So the code is rewritten to show each value that
it uses to `Helper.past`, which runs the norm first if the value is any other.
"""

import ast
import copy
from collections.abc import Callable, Iterable

# Of a tensor, of `torch` or of `torch.nn.functional`. None of them writes to its arguments.
_SAFE_ATTRIBUTES = {
    *("shape", "size", "dim", "ndim", "dtype", "device", "view", "view_as", "reshape", "flatten", "permute"),
    *("transpose", "squeeze", "unsqueeze", "expand", "expand_as", "contiguous", "clone", "detach", "float", "to"),
    *("type_as", "mean", "sum", "cat", "pad", "interpolate", "avg_pool2d", "max_pool2d"),
}
_OPERATIONS = (
    ast.BinOp,
    ast.UnaryOp,
    ast.BoolOp,
    ast.IfExp,
    ast.Compare,
    ast.Subscript,
    ast.Slice,
    ast.Tuple,
    ast.List,
)

# Makes a call of one of the helper's methods, at the place of a node.
Help = Callable[..., ast.expr]


class UnknownError(Exception):
    """The code is not known to be safe."""


def read(name: str) -> ast.Name:
    return ast.Name(name, ast.Load())


def assignment(name: str, value: ast.expr, place: ast.AST) -> ast.stmt:
    return ast.copy_location(ast.Assign([ast.Name(name, ast.Store())], value), place)


def target_of(statement: ast.stmt) -> str | None:
    """The variable, if the statement only assigns to one."""
    if isinstance(statement, ast.Assign) and len(statement.targets) == 1 and isinstance(statement.targets[0], ast.Name):
        return statement.targets[0].id
    return None


def count_uses(name: str, nodes: Iterable[ast.AST]) -> int:
    """Of the variable's value: all but plain assignments to it."""
    count = 0
    for node in (inner for outer in nodes for inner in ast.walk(outer)):
        if isinstance(node, ast.AugAssign):
            count += isinstance(node.target, ast.Name) and node.target.id == name
        count += isinstance(node, ast.Name) and node.id == name and not isinstance(node.ctx, ast.Store)
    return count


class Between:
    """For a norm that waits in the variable `holder`. It changes no node that it is given."""

    def __init__(self, holder: str, is_stored: Callable[[ast.expr], bool], help_at: Help) -> None:
        """`is_stored` tells an attribute of the module whose reading runs no code of the user's."""
        self._holder, self._is_stored, self._help_at = holder, is_stored, help_at

    def expression(self, node: ast.expr, is_used: bool = True) -> ast.expr:
        """A value is not used if it is only passed on, or compared by identity."""
        if isinstance(node, ast.Constant):
            return node
        if (isinstance(node, ast.Name) and node.id != self._holder) or self._is_stored(node):
            return self._help_at(node, "past", read(self._holder), node) if is_used else node
        is_known = (
            isinstance(node, _OPERATIONS)
            or (isinstance(node, ast.Attribute) and node.attr in _SAFE_ATTRIBUTES)
            or (isinstance(node, ast.Call) and all(one.arg not in (None, "out") for one in node.keywords))
        )
        if not is_known:
            raise UnknownError
        compares_identity = isinstance(node, ast.Compare) and all(isinstance(op, ast.Is | ast.IsNot) for op in node.ops)
        result = copy.copy(node)
        for field, part in ast.iter_fields(node):
            parts = [self._part(one, not compares_identity) for one in (part if isinstance(part, list) else [part])]
            setattr(result, field, parts if isinstance(part, list) else parts[0])
        return result

    def _part(self, part: object, is_used: bool) -> object:
        if isinstance(part, ast.keyword):
            return ast.keyword(part.arg, self.expression(part.value))
        return self.expression(part, is_used) if isinstance(part, ast.expr) else part

    def statement(self, node: ast.stmt) -> ast.stmt:
        if isinstance(node, ast.Assign) and (name := target_of(node)) not in (None, self._holder):
            return assignment(str(name), self.expression(node.value, is_used=False), node)
        if isinstance(node, ast.If):
            branches = self._branch(node.body), self._branch(node.orelse)
            return ast.copy_location(ast.If(self.expression(node.test), *branches), node)
        raise UnknownError

    def _branch(self, body: list[ast.stmt]) -> list[ast.stmt]:
        """One that is not known to be safe begins by running the norm."""
        try:
            return [self.statement(one) for one in body]
        except UnknownError:
            value = self._help_at(body[0], "value", read(self._holder))
            return [assignment(self._holder, value, body[0]), *body]
