"""Each activation after each norm that takes one, and the mask after add and ReLU."""

import pytest
import torch
from support import assert_near, compare, runs_weft, weft_nodes
from torch import fx, nn
from torch.nn import functional

import weft
import weft.torch

ACTIVATIONS = ["relu", "silu", "leaky_relu", "relu6", "gelu", "hardswish"]
LAYOUTS = [torch.contiguous_format, torch.channels_last]
# Each takes a module of functions, x, weight, bias, two running statistics, and keywords.
NORMS = {
    "training": lambda of, x, w, b, m, v, **last: of.batch_norm(x, m, v, w, b, True, **last),
    "eval": lambda of, x, w, b, m, v, **last: of.batch_norm(x, m, v, w, b, False, **last),
    "group": lambda of, x, w, b, *_, **last: of.group_norm(x, 2, w, b, **last),
    "instance": lambda of, x, w, b, *_, **last: of.instance_norm(x, None, None, w, b, **last),
    "tracking instance": lambda of, x, w, b, m, v, **last: of.instance_norm(x, m, v, w, b, **last),
    "instance in eval": lambda of, x, w, b, m, v, **last: of.instance_norm(x, m, v, w, b, False, **last),
}


def activated(y, name):
    return functional.leaky_relu(y, 0.2) if name == "leaky_relu" else getattr(functional, name)(y)


def pair(norm, name):
    return (
        lambda *given: NORMS[norm](weft.torch, *given, activation=name, negative_slope=0.2),
        lambda *given: activated(NORMS[norm](functional, *given), name),
    )


def inputs(device, dtype=torch.float32, layout=torch.contiguous_format):
    x = torch.randn(4, 8, 5, 6, device=device, dtype=dtype).contiguous(memory_format=layout)
    return [x, *(3 * torch.randn(2, 8, device=device, dtype=dtype))]


def statistics(device, dtype=torch.float32):
    return torch.rand(2, 8, device=device, dtype=dtype) + 0.5


def penalty(function):
    def of(*leaves):
        return torch.autograd.grad(function(*leaves).sin().sum(), leaves[0], create_graph=True)[0]

    return of


@pytest.mark.parametrize("name", ACTIVATIONS)
@pytest.mark.parametrize("norm", NORMS)
def test_results_and_gradients(device, norm, name):
    for layout in LAYOUTS:
        compare(*pair(norm, name), inputs(device, layout=layout), statistics(device))


@pytest.mark.parametrize("name", ACTIVATIONS)
@pytest.mark.parametrize("norm", ["training", "eval", "group", "instance"])
def test_it_is_one_node_with_a_double_backward(weft_device, norm, name):
    dtype = torch.float32 if name == "hardswish" else torch.float64  # On a GPU, PyTorch's 1/6 has only 24 bits.
    given, state = inputs(weft_device, dtype), statistics(weft_device, dtype)
    ours, theirs = pair(norm, name)
    assert ours(given[0].clone().requires_grad_(), *given[1:], *state.clone()).grad_fn.name() == "weft::NormBackward"
    compare(penalty(ours), penalty(theirs), given, state)


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_the_kinks_are_pytorchs(weft_device, name):
    x = torch.tensor([[-3.0], [0.0], [3.0], [6.0]], device=weft_device)
    mean, var = torch.zeros(1, device=weft_device), torch.full((1,), 0.75, device=weft_device)
    compare(
        lambda x: weft.torch.batch_norm(x, mean, var, eps=0.25, activation=name, negative_slope=0.2),
        lambda x: activated(x, name),
        [x],
    )


@pytest.mark.parametrize(
    "make", [lambda of: of.BatchNorm2d(8), lambda of: of.GroupNorm(2, 8), lambda of: of.InstanceNorm2d(8, affine=True)]
)
def test_modules_take_one_in_eager_traced_and_compiled_calls(device, make):
    class Block(nn.Module):
        def __init__(self):
            super().__init__()
            self.norm = make(weft.torch)

        def forward(self, x):
            return self.norm(x, activation="leaky_relu", negative_slope=0.2)

    block, theirs = Block().to(device), make(nn).to(device).double()
    torch.compiler.reset()
    for ours in (block, fx.symbolic_trace(block), torch.compile(block, backend="aot_eager", fullgraph=True)):
        compare(ours, lambda x: activated(theirs(x), "leaky_relu"), inputs(device)[:1])


def test_instance_norm_takes_one_without_a_batch(device):
    x = torch.randn(8, 30, device=device)
    assert_near(weft.torch.InstanceNorm1d(8)(x, activation="gelu"), functional.gelu(nn.InstanceNorm1d(8)(x)))


def test_after_a_residual_any_other_than_relu_is_a_step_of_its_own(device):
    ours, theirs = weft.torch.BatchNorm2d(8).to(device), nn.BatchNorm2d(8).to(device).double()
    y = compare(
        lambda x: ours(x, residual=x.flip(0), activation="silu"),
        lambda x: functional.silu(theirs(x) + x.flip(0)),
        inputs(device)[:1],
    )
    assert weft_nodes(y)[0] == runs_weft(device)


@pytest.mark.parametrize(
    ("words", "last"),
    [
        ("'tanh'", {"activation": "tanh"}),
        ("negative_slope is nan", {"activation": "leaky_relu", "negative_slope": float("nan")}),
        ("relu=True, but", {"activation": "gelu", "relu": True}),
    ],
)
def test_a_bad_one_leaves_the_statistics(device, words, last):
    norm = weft.torch.BatchNorm2d(8).to(device)
    with pytest.raises(ValueError, match=words):
        norm(inputs(device)[0], **last)
    assert not norm.running_mean.any()
    assert norm.num_batches_tracked == 0


def add_relu(of):
    if of is functional:
        return lambda x, w, b: (functional.batch_norm(x, None, None, w, b, True) + x.flip(0)).relu()
    return lambda x, w, b: weft.torch.batch_norm_add_relu(x, x.flip(0), None, None, w, b, True)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_add_and_relu_saves_bits_in_the_place_of_its_output(weft_device, layout):
    saved = []

    def pack(tensor):
        saved.append(tensor)
        return tensor.contiguous()  # Backward then gets another layout than forward had.

    def ours(*given):
        with torch.autograd.graph.saved_tensors_hooks(pack, lambda tensor: tensor):
            return add_relu(weft.torch)(*given)

    y = compare(ours, add_relu(functional), inputs(weft_device, layout=layout))
    assert [one.numel() for one in saved if one.dtype == torch.uint8] == [weft.batch_norm_mask_bytes(y.detach())]
    assert sum(one.shape == y.shape for one in saved) == 1
    compare(penalty(ours), penalty(add_relu(functional)), inputs(weft_device, torch.float64, layout))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_mask_has_a_shape_rule_for_any_batch(weft_device, layout):
    torch.compiler.reset()
    ours = torch.compile(add_relu(weft.torch), backend="aot_eager", fullgraph=True, dynamic=True)
    x, *weights = inputs(weft_device, layout=layout)
    compare(ours, add_relu(functional), [x, *weights])
    with torch.compiler.set_stance("fail_on_recompile"):
        compare(ours, add_relu(functional), [x[:3], *weights])


def test_arrays_take_a_slope_and_a_mask(weft_device):
    x = torch.tensor([[-3.0], [3.0]], device=weft_device)
    y, dx, (mean, invstd) = torch.empty_like(x), torch.empty_like(x), torch.empty(2, 1, device=weft_device)
    weft.instance_norm(x.view(1, 1, 2), y.view(1, 1, 2), eps=0, activation="leaky_relu", negative_slope=0.25)
    assert_near(y, x.new_tensor([[-0.25], [1]]))
    mask = torch.empty(weft.batch_norm_mask_bytes(y), dtype=torch.uint8, device=weft_device)
    shared = {"save_mean": mean, "save_invstd": invstd, "activation": "relu", "mask": mask}
    weft.batch_norm_train(x, y, residual=-x, **shared)
    weft.batch_norm_backward(torch.ones_like(x), x, grad_residual=dx, **shared)
    assert dx.tolist() == [[1], [0]]
