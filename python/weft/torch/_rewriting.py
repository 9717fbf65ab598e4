"""Edits a method so that a norm whose result goes only to an activation, perhaps after an add, waits for them.

Nothing is traced, and no other code moves. `y = self.bn(x); y += r; y = self.relu(y)` becomes

    y = helper.start(self.bn, x); y = helper.add("y += r", y, r); y = helper.activate(self.relu, y)

and the helper, of _pending.py, decides at each call.
"""

import ast
import copy
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from types import CodeType
from typing import Any

from weft.torch._between import Between, UnknownError, assignment, count_uses, read, target_of
from weft.torch._narrowing import layers_after
from weft.torch._source import Definition

NO_ACTIVATION = "its result does not go only to an activation of weft's, or to an add and then one"
MAY_CHANGE = "its input or its statistics may change before the add or the activation"
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp)


@dataclass(frozen=True)
class Roles:
    """What a method's callees were at conversion, by `callee_name`. It only says where it is worth looking."""

    norms: frozenset[str]
    activations: frozenset[str]
    identities: frozenset[str]
    adds: frozenset[str]
    properties: frozenset[str]  # the module's attributes that are computed


def callee_name(node: ast.expr) -> str:
    """`self.bn` for that, and for `self.bn[i]` too."""
    return callee_name(node.value) if isinstance(node, ast.Subscript) else ast.unparse(node)


def _plain_arguments(node: ast.expr, count: int) -> list[ast.expr] | None:
    if not isinstance(node, ast.Call) or node.keywords or len(node.args) != count:
        return None
    return None if any(isinstance(one, ast.Starred) for one in node.args) else node.args


def _evaluated_first(node: ast.expr) -> Iterator[ast.expr]:
    """The node, the operand with which its evaluation begins, and so on. Looking up a name does not count."""
    yield node
    if isinstance(node, ast.Call):
        root = node.func
        while isinstance(root, ast.Attribute):
            root = root.value
        first = node.args[:1] if isinstance(root, ast.Name) else [root]
    elif isinstance(node, ast.BinOp):
        first = [node.left]
    else:
        first = node.elts[:1] if isinstance(node, ast.Tuple) else []
    for one in first:
        yield from _evaluated_first(one)


class Rewriter(ast.NodeTransformer):
    """`fused` then has the callees that wait, and `reasons` why others do not."""

    def __init__(self, definition: Definition, code: CodeType, roles: Roles, helper: str) -> None:
        self.fused: set[str] = set()
        self.reasons: dict[str, str] = {}
        self._definition, self._roles, self._helper = definition, roles, helper
        self._self, self._locals = code.co_varnames[0], set(code.co_varnames) - set(code.co_cellvars)
        self._temporaries = 0
        self._norm = ""  # the last that `_source` found
        if isinstance(definition, ast.Lambda):
            definition.body = self.visit(definition.body)
            self._name_users([ast.Return(definition.body)])
        else:
            definition.body = [self.visit(one) for one in definition.body]
            self._fuse_statements(definition.body)
            self._name_users(definition.body)
        self._give_way_if_stale()

    def _help(self, place: ast.AST, method: str, *arguments: ast.expr | str) -> ast.Call:
        function = ast.Attribute(ast.Attribute(read(self._self), self._helper, ast.Load()), method, ast.Load())
        given = [ast.Constant(one) if isinstance(one, str) else one for one in arguments]
        return ast.fix_missing_locations(ast.copy_location(ast.Call(function, given, []), place))

    def _is_stored(self, node: ast.expr) -> bool:
        is_own = isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name) and node.value.id == self._self
        return is_own and node.attr not in self._roles.properties  # type: ignore[attr-defined]

    def _between(self, holder: str) -> Between:
        return Between(holder, self._is_stored, self._help)

    # Expressions. `holder` is the variable in which a norm waits, or None to look for the call of a norm.

    def _source(self, node: ast.expr, holder: str | None) -> ast.expr | None:
        given = _plain_arguments(node, 1)
        if isinstance(node, ast.Call) and given and callee_name(node.func) in self._roles.identities:
            y = self._source(given[0], holder)
            return None if y is None else self._help(node, "through", node.func, y)
        if holder is not None:
            return node if isinstance(node, ast.Name) and node.id == holder else None
        if not isinstance(node, ast.Call) or not given or callee_name(node.func) not in self._roles.norms:
            return None
        self._norm = callee_name(node.func)
        return self._help(node, "start", node.func, given[0])

    def _sum(self, node: ast.expr, holder: str | None) -> ast.expr | None:
        function: list[ast.expr] = []
        forms: tuple[str, str | None] = ("y + r", "r + y")
        method = node.func if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) else None
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
            first, second = node.left, node.right
        elif isinstance(node, ast.Call) and callee_name(node.func) in self._roles.adds and _plain_arguments(node, 2):
            (first, second), function = node.args, [node.func]
        elif method is not None and method.attr in ("add", "add_") and (given := _plain_arguments(node, 1)):
            first, second = method.value, given[0]
            forms = ("y.add(r)", "r.add(y)") if method.attr == "add" else ("y.add_(r)", None)
        else:
            return None
        # Of two norms the later is the one to wait, since then nothing comes between.
        if forms[1] is not None and (y := self._source(second, holder)) is not None:
            residual = first if holder is None else self._between(holder).expression(first, is_used=False)
            return self._help(node, "add", forms[1], residual, y, *function)
        if (y := self._source(first, holder)) is None:
            return None
        self._temporaries += 1
        name = holder or f"_weft_{self._temporaries}"
        residual = self._between(name).expression(second, is_used=False)
        if holder is None and residual is not second:
            y = ast.NamedExpr(ast.Name(name, ast.Store()), y)
        return self._help(node, "add", forms[0], y, residual, *function)

    def _activation(self, node: ast.expr, holder: str | None, may_add: bool = True) -> ast.expr | None:
        def operand(one: ast.expr) -> ast.expr | None:
            return self._source(one, holder) or (self._sum(one, holder) if may_add else None)

        if not isinstance(node, ast.Call):
            return None
        if callee_name(node.func) in self._roles.activations:
            rest = [*node.args[1:], *(one.value for one in node.keywords)]  # such as `inplace`, or a slope
            if not node.args or not all(isinstance(one, ast.Constant) for one in rest):
                return None
            if (y := operand(node.args[0])) is not None:
                result = self._help(node, "activate", node.func, y, *node.args[1:])
                result.keywords = node.keywords
                return result
        elif isinstance(node.func, ast.Attribute) and node.func.attr in ("relu", "relu_"):
            y = None if node.args or node.keywords else operand(node.func.value)
            return None if y is None else self._help(node, "relu_method", node.func.attr, y)
        return None

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, (*_SCOPES, ast.GeneratorExp)):
            return node
        node = self.generic_visit(node)
        if not isinstance(node, ast.Call):
            return node
        if (name := callee_name(node.func)) in self._roles.norms:
            self.reasons.setdefault(name, NO_ACTIVATION)
        try:
            result = self._activation(node, None)
        except UnknownError:
            self.reasons[self._norm] = MAY_CHANGE
            return node
        if result is not None:
            self.fused.add(self._norm)
        return result or node

    # Statements.

    def _fuse_statements(self, block: list[ast.stmt]) -> None:
        """Not within `try`, where a handler could come upon a norm that waits."""
        for start in reversed(range(len(block))):
            statement = block[start]
            if isinstance(statement, ast.If | ast.For | ast.While | ast.With):
                self._fuse_statements(statement.body)
                self._fuse_statements(getattr(statement, "orelse", []))
            elif isinstance(statement, ast.Assign) and target_of(statement) in self._locals:
                with suppress(UnknownError):
                    self._fuse_from(block, start, statement)

    def _fuse_from(self, block: list[ast.stmt], start: int, first: ast.Assign) -> None:
        value = self._source(first.value, None)
        has_added = value is None
        if (value := value or self._sum(first.value, None)) is None:
            return
        norm, holder = self._norm, str(target_of(first))
        edited = [assignment(holder, value, first)]
        for place in range(start + 1, len(block)):
            statement, uses = block[place], count_uses(holder, block[place : place + 1])
            is_last_use = uses == 1 and not self._is_read_later(holder, block, start, place)
            if is_last_use and (last := self._consumer(statement, holder, not has_added)) is not None:
                block[start : place + 1] = [*edited, last]
                self.fused.add(norm)
                return
            if not has_added and (added := self._add_statement(block, start, place, holder)) is not None:
                has_added, holder = True, str(target_of(added))
                edited.append(added)
                continue
            if (passed := self._identity_statement(block, start, place, holder)) is not None:
                holder = str(target_of(passed))
                edited.append(passed)
                continue
            if uses == 0:
                self.reasons[norm] = MAY_CHANGE
            edited.append(self._between(holder).statement(statement))
            self.reasons[norm] = NO_ACTIVATION

    def _add_statement(self, block: list[ast.stmt], start: int, place: int, holder: str) -> ast.stmt | None:
        node = block[place]
        if isinstance(node, ast.AugAssign) and isinstance(node.op, ast.Add) and self._source(node.target, holder):
            residual = self._between(holder).expression(node.value, is_used=False)
            return assignment(holder, self._help(node, "add", "y += r", read(holder), residual), node)
        if not isinstance(node, ast.Assign) or (name := target_of(node)) not in self._locals:
            return None
        value = None if self._is_read_later(holder, block, start, place) else self._sum(node.value, holder)
        return None if value is None else assignment(str(name), value, node)

    def _identity_statement(self, block: list[ast.stmt], start: int, place: int, holder: str) -> ast.stmt | None:
        node = block[place]
        if not isinstance(node, ast.Assign) or (name := target_of(node)) not in self._locals:
            return None
        is_last_use = count_uses(holder, [node]) == 1 and not self._is_read_later(holder, block, start, place)
        value = self._source(node.value, holder) if is_last_use and isinstance(node.value, ast.Call) else None
        return None if value is None else assignment(str(name), value, node)

    def _consumer(self, statement: ast.stmt, holder: str, may_add: bool) -> ast.stmt | None:
        if not isinstance(statement, ast.Assign | ast.Return) or statement.value is None:
            return None
        for node in _evaluated_first(statement.value):
            if (result := self._activation(node, holder, may_add)) is not None:
                return copy.deepcopy(statement, {id(node): result})
        return None

    def _name_users(self, block: list[ast.stmt]) -> None:
        """Tells each fused activation the layers that alone will use its result."""

        def layer_of(node: ast.expr) -> str | None:
            return node.attr if isinstance(node, ast.Attribute) and self._is_stored(node) else None

        def is_read_later(name: str, place: int) -> bool:
            return name not in self._locals or self._is_read_later(name, block, place - 1, place)

        fused = {f"{self._self}.{self._helper}.{method}" for method in ("activate", "relu_method")}
        for place, statement in enumerate(block):
            if isinstance(statement, ast.If | ast.For | ast.While | ast.With):
                self._name_users(statement.body)
                self._name_users(getattr(statement, "orelse", []))
            if not isinstance(statement, ast.Assign | ast.AugAssign | ast.Return):
                continue
            for call in [one for one in ast.walk(statement) if isinstance(one, ast.Call)]:
                if ast.unparse(call.func) not in fused:
                    continue
                if names := tuple(layers_after(call, block, place, layer_of, is_read_later)):
                    users = ast.Tuple([ast.Constant(name) for name in names], ast.Load())
                    call.args[1] = self._help(call, "before", read(self._self), users, call.args[1])

    def _is_read_later(self, name: str, block: list[ast.stmt], start: int, place: int) -> bool:
        """Whether anything after `block[place]` could read the value that the variable had before it."""
        for index, statement in enumerate(block[place:]):
            if index > 0 and count_uses(name, [statement]):
                return True
            if target_of(statement) == name or isinstance(statement, ast.Return):
                return False
            if any(isinstance(one, ast.Break | ast.Continue) for one in ast.walk(statement)):
                break
        if block is self._definition.body:
            return count_uses(name, block[place + 1 :]) > 0
        return count_uses(name, [self._definition]) > count_uses(name, block[start + 1 : place + 1])

    def _give_way_if_stale(self) -> None:
        """The method begins by handing the call to the user's, if that is no longer the one that it was made from."""
        node, given = self._definition, self._definition.args
        arguments: list[ast.expr] = [read(one.arg) for one in (*given.posonlyargs, *given.args)]
        arguments += [ast.Starred(read(given.vararg.arg), ast.Load())] if given.vararg else []
        keywords = [ast.keyword(one.arg, read(one.arg)) for one in given.kwonlyargs]
        keywords += [ast.keyword(None, read(given.kwarg.arg))] if given.kwarg else []
        place = node.body if isinstance(node, ast.Lambda) else node.body[0]
        test, call = self._help(place, "is_stale"), ast.Call(self._help(place, "current"), arguments, keywords)
        if isinstance(node, ast.Lambda):
            node.body = ast.copy_location(ast.IfExp(test, call, node.body), place)
        else:
            node.body.insert(0, ast.copy_location(ast.If(test, [ast.Return(call)], []), place))
