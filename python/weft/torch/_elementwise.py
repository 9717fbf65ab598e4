"""An elementwise op from C++ source as PyTorch sees it: two operators, their autograd, and a short way for eager calls.

The operators take the source itself, so a compiled or exported graph says which function it runs, and PyTorch's caches
tell two functions of one name apart.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, NoReturn

import torch
from torch import Tensor, fx
from torch.autograd import forward_ad
from torch.compiler import is_compiling
from torch.overrides import has_torch_function

from weft import _definition
from weft._elementwise import as_number
from weft.torch import _elementwise_kernels as kernels
from weft.torch._checks import BadTypeError
from weft.torch._elementwise_kernels import Inputs
from weft.torch._operators import PLAIN

_NUMBERS = (float, int, torch.SymFloat, torch.SymInt, torch.SymBool)
_PLAIN_INPUTS = frozenset((*PLAIN, float, int, bool))


def _letter(one: Any) -> str:
    if isinstance(one, (float, torch.SymFloat)):
        return "f"
    if isinstance(one, (bool, torch.SymBool)):
        return "b"
    return "i" if isinstance(one, (int, torch.SymInt)) else "t"


def _split(inputs: Inputs) -> tuple[str, list[Any], list[Any], list[Any]]:
    """As the operators take them: a letter for each input's kind, the tensors, the floats, and the integers and bools.

    A list of `Scalar` would be shorter, but an exported program cannot be saved with one.
    """
    letters = [_letter(one) for one in inputs]
    lettered = list(zip(letters, inputs, strict=True))
    return (
        "".join(letters),
        [one for letter, one in lettered if letter == "t"],
        [one for letter, one in lettered if letter == "f"],
        [int(one) if letter == "b" else one for letter, one in lettered if letter in "ib"],
    )


def _joined(letters: str, tensors: Sequence[Tensor], floats: Sequence[float], integers: Sequence[int]) -> list[Any]:
    whole = iter(integers)
    remaining: dict[str, Iterator[Any]] = {"t": iter(tensors), "f": iter(floats), "i": whole, "b": map(bool, whole)}
    return [next(remaining[letter]) for letter in letters]


def _is_unwatched(inputs: Inputs) -> bool:
    """Whether no subclass, mode, tracer or transform needs to see an operator. The dispatcher would double the time."""
    return not (
        is_compiling()
        or not _PLAIN_INPUTS.issuperset(map(type, inputs))
        or has_torch_function(inputs)
        or torch._C._len_torch_dispatch_stack()
        or torch._C._are_functorch_transforms_active()
        or torch._C._is_tracing()
    )


def _is_recorded(inputs: Inputs) -> bool:
    if forward_ad._current_level >= 0:
        return True
    return torch.is_grad_enabled() and any([isinstance(one, Tensor) and one.requires_grad for one in inputs])


def _refuse(source: str, what: str) -> NoReturn:
    name = kernels.definition_of(source).name
    raise NotImplementedError(f"weft::{name}: an op from weft.torch.elementwise has no {what}")


def _forward_below_autograd(source: str, inputs: Inputs) -> Tensor:
    with torch._C._AutoDispatchBelowAutograd():
        y: Tensor = torch.ops.weft._elementwise.default(source, *_split(inputs))
    return y


def _backward_below_autograd(source: str, dy: Tensor, inputs: Inputs, wanted: Sequence[int]) -> list[Tensor]:
    with torch._C._AutoDispatchBelowAutograd():
        gradients: list[Tensor] = torch.ops.weft._elementwise_backward.default(source, wanted, dy, *_split(inputs))
    return gradients


class WeftElementwise(torch.autograd.Function):
    """Its node saves the inputs, and not the result."""

    @staticmethod
    def forward(ctx: Any, run: Any, source: str, *inputs: Any) -> Any:
        ctx.source = source
        ctx.numbers = [None if isinstance(one, Tensor) else one for one in inputs]
        ctx.save_for_backward(*[one if isinstance(one, Tensor) else None for one in inputs])
        return run(source, inputs)

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        inputs = [number if one is None else one for one, number in zip(ctx.saved_tensors, ctx.numbers, strict=True)]
        needed = ctx.needs_input_grad[2:]
        wanted = [place for place, is_needed in enumerate(needed) if is_needed]
        if _is_unwatched((dy, *inputs)) and not _is_recorded((dy, *inputs)):
            found = iter(kernels.backward(ctx.source, dy, inputs, wanted))
        else:
            found = iter(torch.ops.weft._elementwise_backward.default(ctx.source, wanted, dy, *_split(inputs)))
        return None, None, *[next(found) if is_needed else None for is_needed in needed]

    @staticmethod
    def jvp(ctx: Any, *tangents: Any) -> NoReturn:
        _refuse(ctx.source, "forward-mode derivative")


class WeftElementwiseGradient(torch.autograd.Function):
    """Under `create_graph` the gradients depend on the inputs, so that to differentiate them is an error and not 0.

    `once_differentiable` would see only whether they depend on `dy`.
    """

    @staticmethod
    def forward(ctx: Any, source: str, wanted: Sequence[int], dy: Tensor, *inputs: Any) -> tuple[Tensor, ...]:
        ctx.source = source
        return tuple(_backward_below_autograd(source, dy, inputs, wanted))

    @staticmethod
    def backward(ctx: Any, *gradients: Any) -> NoReturn:
        _refuse(ctx.source, "double backward")

    @staticmethod
    def jvp(ctx: Any, *tangents: Any) -> NoReturn:
        _refuse(ctx.source, "forward-mode derivative")


def _record_forward(source: str, *parts: Any) -> Any:
    inputs = _joined(*parts)
    if not _is_recorded(inputs):
        return _forward_below_autograd(source, inputs)
    if torch._C._are_functorch_transforms_active():
        _refuse(source, "derivative under torch.func")
    return WeftElementwise.apply(_forward_below_autograd, source, *inputs)


def _record_backward(source: str, wanted: Sequence[int], dy: Tensor, *parts: Any) -> list[Tensor]:
    inputs = _joined(*parts)
    if not _is_recorded((dy, *inputs)):
        return _backward_below_autograd(source, dy, inputs, wanted)
    return list(WeftElementwiseGradient.apply(source, wanted, dy, *inputs))


def _register(library: torch.library.Library, schema: str, record: Any, run: Any, allocate: Any) -> None:
    name = library.define(schema, tags=(torch.Tag.pt2_compliant_tag, torch.Tag.needs_exact_strides))
    library.impl(name, record, "Autograd")
    library.impl(name, run, "CompositeExplicitAutograd")
    torch.library.register_fake(f"weft::{name}", allocate, lib=library)


_INPUTS = "str letters, Tensor[] tensors, float[] floats, SymInt[] integers"
_library = torch.library.Library("weft", "FRAGMENT")
_register(
    _library,
    f"_elementwise(str source, {_INPUTS}) -> Tensor",
    _record_forward,
    lambda source, *parts: kernels.forward(source, _joined(*parts)),
    lambda source, *parts: kernels.empty_result(source, _joined(*parts)),
)
_register(
    _library,
    f"_elementwise_backward(str source, int[] wanted, Tensor dy, {_INPUTS}) -> Tensor[]",
    _record_backward,
    lambda source, wanted, dy, *parts: kernels.backward(source, dy, _joined(*parts), wanted),
    lambda source, wanted, dy, *parts: kernels.empty_gradients(_joined(*parts), wanted),
)


class Elementwise:
    """What `elementwise` returns."""

    def __init__(self, source: str) -> None:
        definition = _definition.read(source)
        self._source, self._name, self._parameters = kernels.quoted(source), definition.name, definition.parameters

    def __call__(self, *inputs: Tensor | float) -> Tensor:
        if len(inputs) != self._parameters:
            raise BadTypeError(f"weft::{self._name}: it takes {self._parameters} inputs, but got {len(inputs)}")
        y: Tensor
        if not _is_unwatched(inputs):
            y = torch.ops.weft._elementwise.default(self._source, *_split(self._checked(inputs)))
        elif _is_recorded(inputs):
            y = WeftElementwise.apply(kernels.forward, self._source, *inputs)
        else:
            y = kernels.forward(self._source, inputs)
        return y

    def _checked(self, inputs: Inputs) -> Inputs:
        known = (Tensor, fx.Proxy, *_NUMBERS)
        values = [one if isinstance(one, known) else as_number(one) for one in inputs]
        for place, one in enumerate(values):
            if not isinstance(one, known):
                kind = type(one).__name__
                raise BadTypeError(f"weft::{self._name}: input {place} is a {kind}, not a tensor or a real number")
        if all(isinstance(one, _NUMBERS) for one in values):
            raise BadTypeError(f"weft::{self._name}: at least one input must be a tensor")
        return values

    def __reduce__(self) -> tuple[object, ...]:
        return elementwise, (kernels.definition_of(self._source).source,)

    def __repr__(self) -> str:
        return f"weft.torch.elementwise({kernels.definition_of(self._source).source!r})"


_op_of = cache(Elementwise)


def elementwise(source: str) -> Elementwise:
    """A differentiable op that gives the last C++ function of `source` at each element: `y = op(*inputs)`.

        swiglu = weft.torch.elementwise("template <class T> T swiglu(T a, T b) { return a / (1 + exp(-a)) * b; }")
        y = swiglu(a, b)

    Inputs are tensors and numbers, which broadcast and promote as in PyTorch's own ops. nvcc builds each pass at its
    first call with each set of dtypes, and the result is kept on disk.
    """
    return _op_of(source)
