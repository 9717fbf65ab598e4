"""convert and revert, on a whole network."""

import copy
import pickle

import pytest
import torch
from functorch.compile import make_boxed_func
from networks import every_norm, residual_network
from other_norms import BatchNormAct, FrozenBatchNorm, RootMeanSquare
from support import assert_same_step, converted, randomized, runs_weft, weft_nodes
from torch import nn
from torch._dynamo.backends.common import aot_autograd

import weft.torch


def images(device="cpu"):
    return torch.randn(5, 1, 8, 8, device=device, dtype=torch.float64)


@pytest.fixture
def network():
    return randomized(residual_network()).double()


@pytest.mark.parametrize(("fuse", "relus"), [(False, 5), (True, 0)])
def test_a_residual_network_keeps_its_results_and_its_keys(device, network, fuse, relus, reasons):
    ours = converted(network.to(device), fuse)
    for training in (True, True, False):
        assert_same_step(ours.train(training), network.train(training), images(device))
    assert weft_nodes(ours(images(device))) == ((7, relus) if runs_weft(device) else (0, 5))
    assert all(isinstance(one, type(other)) for one, other in zip(ours.modules(), network.modules(), strict=True))
    assert ("4.widen.1 is not fused" in reasons.text) == fuse
    assert reasons.text.count("is not") == fuse
    assert reasons.messages[-1] == f"weft.torch.convert: 7 norms swapped, {5 * fuse} of them fused, 0 left"
    network.load_state_dict(ours.state_dict())
    ours.load_state_dict(network.state_dict())


def test_an_optimizer_made_before_still_holds_the_parameters(network):
    before = list(network.parameters())
    assert weft.torch.convert(network, fuse=True) is network
    assert all(one is other for one, other in zip(before, network.parameters(), strict=True))


@pytest.mark.parametrize("again", [copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model)), converted])
def test_a_copy_is_still_fused(on_host, network, again):
    ours = again(converted(network))
    assert_same_step(ours, network, images())
    assert weft_nodes(ours(images())) == (7, 0)


def test_a_slice_of_a_fused_sequence_ends_where_it_should(on_host, network):
    assert_same_step(converted(network)[:2], network[:2], images())


def test_pytorchs_sync_conversion_keeps_the_relus(on_host, network):
    ours = nn.SyncBatchNorm.convert_sync_batchnorm(converted(network))
    assert_same_step(ours, network, images())
    assert weft_nodes(ours(images())) == (1, 5)
    assert weft_nodes(weft.torch.convert(ours)(images())) == (7, 0)


def test_later_hooks_and_activations_are_honoured(on_host, network):
    ours, seen = converted(network), []
    for model in (ours, network):
        model[1].register_forward_hook(lambda module, given, result: seen.append(float(result.detach().min())))
        model[3].relu = nn.SiLU()
    assert_same_step(ours, network, images())
    assert seen[0] == pytest.approx(seen[1])
    assert seen[0] < 0


@pytest.mark.parametrize("lazy", [nn.LazyBatchNorm2d, nn.LazyInstanceNorm2d])
def test_a_lazy_norm_is_wefts_once_it_has_its_shape(weft_device, lazy):
    def make():
        return nn.Sequential(lazy(affine=True, track_running_stats=False), nn.ReLU()).to(weft_device, torch.float64)

    ours, x = weft.torch.convert(make(), fuse=True), images(weft_device)
    torch.testing.assert_close(ours(x), make()(x))
    assert weft_nodes(ours(x)) == (1, 0)
    undone = weft.torch.revert(weft.torch.convert(make()))
    undone(x)
    assert type(undone[0]) is lazy.cls_to_become


@pytest.mark.parametrize(
    ("model", "level"),
    [
        (nn.LayerNorm(3), "INFO"),
        (nn.Linear(3, 3), "WARNING"),
        (nn.Sequential(nn.LayerNorm(3), type("Odd", (nn.LayerNorm,), {"forward": torch.sin})(3)), "WARNING"),
    ],
)
def test_one_line_is_logged_and_it_warns_if_a_norm_is_left_or_none_is_found(model, level, reasons):
    converted(model)
    assert [one.levelname for one in reasons.records if one.levelname != "DEBUG"] == [level]


def test_a_hook_on_every_module_sees_each_norm_and_relu(on_host, network):
    ours, seen = converted(network), []
    with nn.modules.module.register_module_forward_hook(lambda module, *_: seen.append(type(module).__name__)):
        for model in (ours, network):
            model(images())
    assert seen[: len(seen) // 2] == seen[len(seen) // 2 :]


@pytest.mark.parametrize("dynamic", [False, True])
def test_a_fused_network_compiles_to_one_graph(weft_device, network, dynamic):
    backend = "inductor" if weft_device == "cuda" else "aot_eager"  # For the CPU, Inductor takes most of a minute.
    torch.compiler.reset()
    ours = converted(network.to(weft_device))
    ours.compile(fullgraph=True, dynamic=dynamic, backend=backend)
    for _ in range(2):
        assert_same_step(ours, network, images(weft_device))
    if not dynamic:
        x = images(weft_device)
        with torch.inference_mode():
            torch.testing.assert_close(ours.eval()(x), network.eval()(x))


def compiled_ops(model, x):
    """The operators of the graphs that a compiler gets, forward and backward."""
    found = []

    def record(graph, _):
        found.append([str(node.target) for node in graph.graph.nodes if node.op == "call_function"])
        return make_boxed_func(graph)

    torch.compiler.reset()
    y = torch.compile(model, fullgraph=True, backend=aot_autograd(fw_compiler=record))(x)
    y.sum().backward()
    return found


@pytest.mark.parametrize("casts", [False, True])
@pytest.mark.parametrize("training", [False, True])
def test_the_compiler_gets_the_same_graphs_after_convert(weft_device, training, casts):
    others = [nn.GroupNorm(2, 4), nn.SiLU(), nn.Conv2d(4, 4, 1), BatchNormAct(4), FrozenBatchNorm(4), RootMeanSquare(5)]
    theirs = nn.Sequential(*every_norm(), *others).to(weft_device).train(training)
    x = torch.randn(2, 4, 3, 5, device=weft_device).contiguous(memory_format=torch.channels_last)
    with torch.autocast(weft_device, torch.bfloat16, casts):
        expected = compiled_ops(theirs, x)
        assert len(expected) == 2
        assert compiled_ops(converted(theirs), x) == expected


def test_a_call_that_asks_for_fusion_is_wefts_when_compiled(weft_device):
    norm, x = weft.torch.BatchNorm2d(1).to(weft_device, torch.float64), images(weft_device)
    forward, backward = compiled_ops(lambda x: norm(x, residual=x, relu=True), x)
    assert any("auto_functionalized" in name for name in forward)
    assert "weft._norm_backward.default" in backward


def test_pytorchs_norms_compile_to_one_graph_too(network):
    torch.compiler.reset()
    network[1].momentum = None
    ours = converted(network[:4])
    ours.compile(fullgraph=True, backend="aot_eager")
    for _ in range(2):
        assert_same_step(ours, network[:4], images())


def test_compiled_autograd_runs_the_backward(weft_device, network):
    torch.compiler.reset()
    ours, x = converted(network.to(weft_device)), images(weft_device)
    loss = ours(x).square().sum()
    with torch._dynamo.config.patch(compiled_autograd=True):
        torch.compile(lambda: loss.backward(), backend="eager")()
    network(x).square().sum().backward()
    torch.testing.assert_close(*([one.grad for one in model.parameters()] for model in (ours, network)))


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_revert_gives_back_the_classes_that_exact_tools_need(device, network):
    ours = converted(network.to(device))
    parameters = list(ours.parameters())
    assert weft.torch.revert(ours) is ours
    assert [type(one) for one in ours.modules()] == [type(one) for one in network.modules()]
    assert all(one is other for one, other in zip(parameters, ours.parameters(), strict=True))
    assert b"weft" not in pickle.dumps(ours)
    x = images(device)
    expected = network.eval()(x)
    torch.testing.assert_close(torch.jit.script(ours.eval())(x), expected)
    torch.testing.assert_close(torch.ao.quantization.fuse_modules(ours, ["0", "1", "2"])(x), expected)
