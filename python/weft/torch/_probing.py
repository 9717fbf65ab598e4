"""Finds out what a module computes, by running its `forward` on a stand-in with small random tensors on the CPU."""

import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm

from weft.torch._recipes import STATISTICS, Kind, Recipe
from weft.torch._variants import variant

_RANKS = (3, 4, 5)
_USUAL_EPS = (1e-5, 1e-6, 1e-3)  # for a class that has it in its code
_PROBED_EPS = 0.37
_TOLERANCE = 2e-4  # of the largest element. Many norms compute in fp32 whatever they are given.
_SIMPLE = (bool, int, float, str, type(None), torch.dtype)
_OF_EVERY_MODULE = frozenset(vars(nn.Module()))


@dataclass(frozen=True)
class Found:
    recipe: Recipe
    ranks: frozenset[int]  # of the inputs for which it holds
    read: frozenset[str]  # the attributes that `forward` looks at


def _is_simple(value: object) -> bool:
    return isinstance(value, _SIMPLE) or (isinstance(value, (tuple, list)) and all(map(_is_simple, value)))


def settings_of(module: nn.Module) -> dict[str, object]:
    """Its own attributes. One that cannot be compared with another module's is given as `...`."""
    return {name: one if _is_simple(one) else ... for name, one in vars(module).items() if name not in _OF_EVERY_MODULE}


def own_tensors(module: nn.Module) -> dict[str, Tensor]:
    return {name: one for name, one in (*module._parameters.items(), *module._buffers.items()) if one is not None}


def eps_names(module: nn.Module) -> list[str]:
    return [name for name, one in vars(module).items() if "eps" in name.lower() and isinstance(one, float)]


def stand_in(
    module: nn.Module,
    of_class: type[nn.Module],
    tensor_for: Callable[[Tensor], Tensor],
    child_for: Callable[[int], nn.Module],
) -> Any:
    """It has the module's attributes, and tensors and children of its own."""
    copy: Any = object.__new__(of_class)
    vars(copy).update({name: one for name, one in vars(module).items() if name != "forward"})
    vars(copy).update({name: deepcopy(one) for name, one in settings_of(module).items() if isinstance(one, list)})
    for table in ("_parameters", "_buffers"):
        vars(copy)[table] = {
            name: None if one is None else tensor_for(one) for name, one in vars(module)[table].items()
        }
    vars(copy)["_modules"] = {name: child_for(place) for place, name in enumerate(module._modules)}
    return copy


class _Marker(nn.Module):
    """It stands for a child. No two commute, so a result shows which ran, in which order, and on what."""

    def __init__(self, place: int) -> None:
        super().__init__()
        self.shift = 0.3 + place

    def forward(self, x: Tensor) -> Tensor:
        return (x + self.shift).sin() + 0.5 * x


def _candidates(module: nn.Module) -> Iterator[Recipe]:
    tensors = own_tensors(module)
    vectors = [name for name in tensors if name not in STATISTICS]
    weight, bias, *_ = *vectors, None, None
    epsilons: Sequence[str | float] = eps_names(module) or _USUAL_EPS
    shape = tensors[weight].shape if weight else getattr(module, "normalized_shape", None)
    if isinstance(module, _BatchNorm):
        yield Recipe("batch", "weight", "bias", "eps", (module.num_features,))
    if "running_mean" in tensors and "running_var" in tensors:
        yield from (Recipe("frozen", weight, bias, eps, tuple(tensors["running_var"].shape)) for eps in epsilons)
    elif isinstance(module, nn.GroupNorm):
        yield Recipe("group", "weight", "bias", "eps", (module.num_channels,))
    elif isinstance(shape, (tuple, list)) and shape:
        size = tuple(shape)
        kinds: tuple[Kind, ...] = ("layer",) if bias else ("rms", "layer")
        for kind, axis, offset, eps in product(
            kinds, (-1, 1)[: 3 - len(size)], (0.0, 1.0)[: 1 + bool(weight)], epsilons
        ):
            recipe = Recipe(kind, weight, bias, eps, size, axis, offset)
            yield from (recipe, replace(recipe, keeps_order=True))


def _step(
    module: nn.Module,
    recipe: Recipe,
    x: Tensor,
    training: bool,
    of_class: type[nn.Module],
    forward: Callable[[Any, Tensor], Any],
) -> list[Tensor] | None:
    """The result, its gradients, and the tensors afterwards, or None if `forward` gives that."""
    random = torch.Generator().manual_seed(1)

    def tensor_for(real: Tensor) -> Tensor:
        if not real.is_floating_point():
            return torch.full(real.shape, 2, device="cpu")
        made = torch.rand(real.shape, generator=random, dtype=torch.float32, device="cpu") + 0.5
        if real is module._buffers.get("running_var"):
            return made * x.square().mean()
        made.view(-1)[::2] *= -8
        made.view(-1)[1::4] *= 8
        return made.requires_grad_(isinstance(real, nn.Parameter))

    probe = stand_in(module, of_class, tensor_for, _Marker)
    vars(probe).update({"training": training} | ({recipe.eps: _PROBED_EPS} if isinstance(recipe.eps, str) else {}))
    before, settings = dict(vars(probe)), repr(settings_of(probe))
    leaf = x.detach().requires_grad_()
    y = forward(probe, given := leaf.clone())
    if y is None:
        return None
    if repr(settings_of(probe)) != settings or any(vars(probe)[name] is not one for name, one in before.items()):
        raise ValueError("it changes an attribute")
    leaves = [leaf, *(one for one in probe._parameters.values() if one is not None)]
    dy = torch.randn(y.shape, generator=random, dtype=y.dtype, device="cpu")
    return [y, *torch.autograd.grad(y, leaves, dy), *own_tensors(probe).values(), given]


def _by_recipe(recipe: Recipe, probe: nn.Module, x: Tensor) -> Tensor | None:
    y = recipe.run(probe, x)
    return None if y is None else nn.Sequential(*probe.children())(y)


def _are_near(ours: Tensor, theirs: Tensor) -> bool:
    return ours.shape == theirs.shape and bool((ours - theirs).abs().max() <= _TOLERANCE * theirs.abs().max())


def _recording(module: nn.Module, read: set[str]) -> type[nn.Module]:
    """A subclass that adds to `read` the name of each attribute that is looked up, and hands out only simple ones."""
    original, settings = type(module), settings_of(module)

    def look_up(self: nn.Module, name: str) -> Any:
        read.add(name)
        if settings.get(name) is ...:
            raise ValueError("it may use anything")
        return original.__getattribute__(self, name)

    return variant(original, __getattribute__=look_up)


def _holds(module: nn.Module, watched: type[nn.Module], recipe: Recipe, rank: int) -> bool:
    """In both modes, in several layouts, and both where `eps` matters and where the elements are large."""
    shape = recipe.shape_of_rank(rank)
    x = torch.randn(shape, generator=torch.Generator().manual_seed(2), dtype=torch.float32, device="cpu") + 0.7
    small = math.sqrt(_PROBED_EPS if isinstance(recipe.eps, str) else recipe.eps) * x
    large = 300 * x
    last = [one.movedim(1, -1).contiguous().movedim(-1, 1) for one in (small, large)]
    swapped = small.transpose(0, 1).contiguous().transpose(0, 1)
    is_checked = False
    for one, training in product((small, large, *last, swapped), (True, False)):
        try:
            ours = _step(module, recipe, one, training, type(module), partial(_by_recipe, recipe))
            theirs = None if ours is None else _step(module, recipe, one, training, watched, watched.forward)
        except Exception:  # It is any class's code, on an input that may not suit it.
            return False
        if ours is None:
            continue
        if theirs is None or not all(map(_are_near, ours, theirs)):
            return False
        if recipe.is_by_rows and ours[0].stride() != theirs[0].stride():
            return False
        is_checked = True
    return is_checked


@contextmanager
def _apart() -> Iterator[None]:
    """From the caller's modes and random numbers. On tensors so small, threads would only wait for each other."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with warnings.catch_warnings(), torch.random.fork_rng([]), torch.inference_mode(False), torch.enable_grad():
            warnings.simplefilter("ignore")
            with torch.autocast("cpu", enabled=False), torch.device("cpu"):
                yield
    finally:
        torch.set_num_threads(threads)


def _first_that_holds(module: nn.Module, holds: Callable[[Recipe, int], bool]) -> tuple[Recipe, list[int]] | None:
    for recipe in _candidates(module):
        if not all(map(recipe.uses, own_tensors(module))):
            continue
        if not (ranks := [rank for rank in _RANKS if rank > len(recipe.size) and holds(recipe, rank)]):
            continue
        # A class that finds its axis by the input's shape may take the other where both have its length.
        others = [replace(recipe, axis=-recipe.axis, keeps_order=order) for order in (False, True)]
        if recipe.is_by_rows and any(holds(other, rank) for other in others for rank in ranks):
            return None
        # Rank 2 comes last, since a norm for images would broadcast it to the square of its channels.
        return recipe, [*ranks, 2] if 3 in ranks and len(recipe.size) == 1 and holds(recipe, 2) else ranks
    return None


def probe(module: nn.Module) -> Found | None:
    """The recipe that, followed by the module's children in turn, gives what its `forward` does."""
    looked_up: set[str] = set()
    with _apart():
        found = _first_that_holds(module, partial(_holds, module, _recording(module, looked_up)))
    read = frozenset(name for name in looked_up - _OF_EVERY_MODULE if not name.startswith("__"))
    if found is None or ... in map(settings_of(module).get, read):
        return None
    return Found(found[0], frozenset(found[1]), read)
