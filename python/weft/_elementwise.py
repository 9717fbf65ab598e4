"""An elementwise op from C++ source, for any array."""

from collections.abc import Callable, Sequence
from functools import cache
from numbers import Integral, Real

from weft import _built, _definition
from weft._native import _run_built_op
from weft._program import NUMBERS, is_real


def _computed_for(kinds: Sequence[str]) -> str:
    """The output counts too, so that integers may be divided into a float."""
    dtypes = set(kinds).difference(NUMBERS)
    if any(map(is_real, dtypes)):
        return "float64" if "float64" in dtypes else "float32"
    if "float" in kinds:
        return "float64"
    if len(dtypes) == 1 and dtypes != {"boolean"}:
        return dtypes.pop()
    return "uint64" if "uint64" in dtypes else "int64"


@cache
def _number_type(kind: type) -> type[int] | type[float] | None:
    """Python's own type for another library's numbers, such as NumPy's."""
    if issubclass(kind, Integral):
        return int
    return float if issubclass(kind, Real) else None


def as_number(value: object) -> object:
    """An `int` or a `float` for any real number, and else the value itself."""
    kind: type = type(value)
    convert: Callable[..., object] | None = _number_type(kind)
    return value if convert is None else convert(value)


class Elementwise:
    """What `elementwise` returns."""

    def __init__(self, source: str) -> None:
        self._definition = _definition.read(source)
        self._op = _built.op_for(self._definition, _computed_for)

    def __call__(self, *arguments: object, stream: object = None) -> None:
        name, inputs = self._definition.name, self._definition.parameters
        if len(arguments) != inputs + 1:
            raise TypeError(f"weft::{name}: it takes {inputs + 1} arguments, the output last, but got {len(arguments)}")
        _run_built_op(self._op, tuple(map(as_number, arguments)), stream, False)

    def __reduce__(self) -> tuple[object, ...]:
        return elementwise, (self._definition.source,)

    def __repr__(self) -> str:
        return f"weft.elementwise({self._definition.source!r})"


_op_of = cache(Elementwise)


def elementwise(source: str) -> Elementwise:
    """An op that stores the last C++ function of `source` at each element: `op(*inputs, output, stream=None)`.

        hypot = weft.elementwise("template <class T> T length(T x, T y) { return sqrt(x * x + y * y); }")
        hypot(x, 2.0, out)

    An input is an array, which broadcasts to the output's shape, or a number. nvcc builds the op at the first call with
    each set of dtypes, and the result is kept on disk.
    """
    return _op_of(source)
