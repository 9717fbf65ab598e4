"""weft.torch's modules in the place of PyTorch's."""

import copy
import pickle

import pytest
import torch
from functorch.compile import make_boxed_func
from support import assert_near, assert_same_step, randomized, runs_weft, step, weft_nodes
from torch import nn
from torch._dynamo.backends.common import aot_autograd

import weft.torch

MODULES = [
    ("BatchNorm1d", (6,), {}, (9, 6)),
    ("BatchNorm1d", (6,), {"affine": False}, (3, 6, 7)),
    ("BatchNorm2d", (6,), {"momentum": None}, (3, 6, 4, 5)),
    ("BatchNorm2d", (6,), {"track_running_stats": False}, (3, 6, 4, 5)),
    ("BatchNorm3d", (6,), {"eps": 0.1, "momentum": 0.7}, (3, 6, 2, 4, 5)),
    ("SyncBatchNorm", (6,), {}, (3, 6, 4)),
    ("InstanceNorm1d", (6,), {}, (6, 7)),
    ("InstanceNorm2d", (6,), {"affine": True, "track_running_stats": True}, (3, 6, 4, 5)),
    ("InstanceNorm3d", (6,), {"affine": True}, (3, 6, 2, 4, 5)),
    ("LayerNorm", ((4, 5),), {}, (3, 4, 5)),
    ("LayerNorm", (8,), {"bias": False}, (8,)),
    ("RMSNorm", (8,), {}, (3, 4, 8)),
    ("GroupNorm", (2, 6), {}, (3, 6, 7)),
]
each_module = pytest.mark.parametrize(("name", "args", "kwargs", "shape"), MODULES)


def pair(name, args, kwargs, device):
    theirs = randomized(getattr(nn, name)(*args, **kwargs)).to(device)
    ours = getattr(weft.torch, name)(*args, **kwargs).to(device)
    ours.load_state_dict(theirs.state_dict())
    return ours, theirs


@each_module
def test_training_and_then_eval(device, name, args, kwargs, shape):
    ours, theirs = pair(name, args, kwargs, device)
    assert isinstance(ours, type(theirs))
    for training in (True, True, True, False):
        assert_same_step(ours.train(training), theirs.train(training), torch.randn(shape, device=device) + 2)
    assert weft_nodes(ours(torch.randn(shape, device=device, requires_grad=True))) == (runs_weft(device), 0)
    x = torch.randn(shape, device=device)
    with torch.inference_mode():
        assert_near(ours(x), theirs(x))


@each_module
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_a_model_in_half_precision(device, name, args, kwargs, shape, dtype):
    ours, theirs = pair(name, args, kwargs, device)
    x = torch.randn(shape, device=device, dtype=dtype)
    got, expected = step(ours.to(dtype), x), step(theirs.to(dtype).double(), x.double())
    for key, value in got.items():
        assert value.dtype in (dtype, torch.int64)
        assert_near(value, expected[key], dtype)


@each_module
def test_pickling_and_deepcopy(name, args, kwargs, shape):
    ours, theirs = pair(name, args, kwargs, "cpu")
    twin = copy.deepcopy(pickle.loads(pickle.dumps(ours)))
    assert type(twin) is type(ours)
    assert_same_step(twin, theirs, torch.randn(shape))


@each_module
def test_compile_makes_one_graph(weft_device, name, args, kwargs, shape):
    torch.compiler.reset()
    ours, theirs = pair(name, args, kwargs, weft_device)
    graphs = []
    ours.compile(
        fullgraph=True,
        backend=aot_autograd(fw_compiler=lambda graph, _: graphs.append(graph.code) or make_boxed_func(graph)),
    )
    for training in (True, True, False):
        assert_same_step(ours.train(training), theirs.train(training), torch.randn(shape, device=weft_device))
    assert graphs
    assert all("torch.ops.weft._" in code for code in graphs)


@each_module
def test_meta_tensors_get_the_shape(name, args, kwargs, shape):
    ours = getattr(weft.torch, name)(*args, **kwargs).to("meta")
    assert ours(torch.empty(shape, device="meta")).shape == shape


@pytest.mark.parametrize("frozen", ["weight", "bias"])
@pytest.mark.parametrize(("name", "args"), [("BatchNorm1d", (6,)), ("LayerNorm", (6,)), ("GroupNorm", (2, 6))])
def test_a_frozen_parameter_gets_no_gradient(device, name, args, frozen):
    ours, theirs = pair(name, args, {}, device)
    for module in (ours, theirs):
        getattr(module, frozen).requires_grad_(False)
    assert_same_step(ours, theirs, torch.randn(9, 6, device=device))
    assert getattr(ours, frozen).grad is None


@pytest.mark.parametrize("momentum", [0.1, None])
def test_an_empty_batch_leaves_the_running_statistics(device, momentum):
    ours = weft.torch.BatchNorm2d(3, momentum=momentum).to(device)
    ours(torch.empty(0, 3, 2, 2, device=device))
    assert (ours.running_mean.tolist(), ours.running_var.tolist()) == ([0] * 3, [1] * 3)


@pytest.mark.parametrize("relu", [False, True])
@pytest.mark.parametrize("training", [False, True])
def test_a_call_takes_a_residual_and_relu(device, relu, training):
    ours, theirs = (one.train(training) for one in pair("BatchNorm1d", (6,), {}, device))
    x, residual = (one.requires_grad_() for one in torch.randn(2, 9, 6, device=device).unbind())
    got, expected = ours(x, residual=residual, relu=relu), theirs(x) + residual
    expected = expected.relu() if relu else expected
    assert_near(got, expected)
    for ours_one, theirs_one in zip(
        *(torch.autograd.grad(y.sin().sum(), (x, residual)) for y in (got, expected)), strict=True
    ):
        assert_near(ours_one, theirs_one)


def test_pytorchs_conversion_cannot_drop_a_relu_in_silence():
    replaced = nn.SyncBatchNorm.convert_sync_batchnorm(weft.torch.BatchNorm1d(6))
    with pytest.raises(TypeError, match="relu"):
        replaced(torch.randn(9, 6), relu=True)
    assert type(weft.torch.SyncBatchNorm.convert_sync_batchnorm(nn.BatchNorm1d(6))) is weft.torch.SyncBatchNorm


@pytest.mark.gpu
@pytest.mark.parametrize("momentum", [0.1, None])
@pytest.mark.parametrize("shape", [(8, 16, 8, 8), (64, 64, 56, 56)])
def test_a_cuda_graph_replays_a_training_step(shape, momentum):
    ours, theirs = pair("BatchNorm2d", (shape[1],), {"momentum": momentum}, "cuda")
    x, dy = (torch.randn(shape, device="cuda").contiguous(memory_format=torch.channels_last) for _ in range(2))
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = ours(x.requires_grad_())
        (dx,) = torch.autograd.grad(y, x, dy)
    for _ in range(2):
        fresh = x.detach().normal_(1, 2).clone().requires_grad_()
        graph.replay()
        expected = theirs(fresh)
        assert_near(y, expected)
        assert_near(dx, torch.autograd.grad(expected, fresh, dy)[0])
        assert_near(ours.running_var, theirs.running_var)


@pytest.mark.gpu
def test_a_cumulative_average_does_not_wait_for_the_gpu():
    ours, theirs = pair("BatchNorm1d", (6,), {"momentum": None}, "cuda")
    batches = torch.randn(3, 9, 6, device="cuda").unbind()
    torch.cuda.set_sync_debug_mode("error")
    try:
        for x in batches:
            ours(x)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    for x in batches:
        theirs(x)
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


@pytest.mark.parametrize("compiles", [False, True])
def test_a_batch_norm_finds_a_weight_that_a_parametrization_has_moved(weft_device, compiles):
    found = []
    for kind in (weft.torch.BatchNorm1d, nn.BatchNorm1d):
        norm = kind(4, device=weft_device)
        nn.utils.parametrize.register_parametrization(norm, "weight", nn.Softplus())
        x = torch.arange(12.0, device=weft_device).view(3, 4).sin()
        y = (torch.compile(norm, backend="aot_eager", fullgraph=True) if compiles else norm)(x)
        found.append([y, *torch.autograd.grad(y.exp().sum(), [*norm.parameters()]), *norm.buffers()])
    torch.testing.assert_close(*found)
