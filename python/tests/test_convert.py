"""convert: what it swaps, what it fuses, and what it must leave."""

import copy
import pickle

import pytest
import torch
from networks import residual_network
from support import assert_same_step, randomized, weft_nodes
from torch import nn
from torch.nn import functional

import weft.torch


def converted(theirs, fuse=True):
    return weft.torch.convert(copy.deepcopy(theirs), fuse=fuse)


def images(device="cpu"):
    return torch.randn(5, 1, 8, 8, device=device, dtype=torch.float64)


@pytest.fixture
def network():
    return randomized(residual_network()).double()


@pytest.mark.parametrize(("fuse", "relus"), [(False, 5), (True, 0)])
def test_a_residual_network_keeps_its_results_and_its_keys(device, network, fuse, relus, caplog):
    ours = converted(network.to(device), fuse)
    for training in (True, True, False):
        assert_same_step(ours.train(training), network.train(training), images(device))
    assert weft_nodes(ours(images(device))) == (7, relus)
    assert all(isinstance(one, type(other)) for one, other in zip(ours.modules(), network.modules(), strict=True))
    assert ("4.widen.1 is not fused" in caplog.text) == fuse
    assert caplog.text.count("is not") == fuse
    network.load_state_dict(ours.state_dict())
    ours.load_state_dict(network.state_dict())


def test_an_optimizer_made_before_still_holds_the_parameters(network):
    before = list(network.parameters())
    assert weft.torch.convert(network, fuse=True) is network
    assert all(one is other for one, other in zip(before, network.parameters(), strict=True))


@pytest.mark.parametrize("again", [copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model)), converted])
def test_a_copy_is_still_fused(network, again):
    ours = again(converted(network))
    assert_same_step(ours, network, images())
    assert weft_nodes(ours(images())) == (7, 0)


def test_a_slice_of_a_fused_sequence_ends_where_it_should(network):
    assert_same_step(converted(network)[:2], network[:2], images())


def test_pytorchs_sync_conversion_keeps_the_relus(network):
    ours = nn.SyncBatchNorm.convert_sync_batchnorm(converted(network))
    assert_same_step(ours, network, images())
    assert weft_nodes(ours(images())) == (1, 5)
    assert weft_nodes(weft.torch.convert(ours)(images())) == (7, 0)


def test_later_hooks_and_activations_are_honoured(network):
    ours, seen = converted(network), []
    for model in (ours, network):
        model[1].register_forward_hook(lambda module, given, result: seen.append(float(result.detach().min())))
        model[3].relu = nn.SiLU()
    assert_same_step(ours, network, images())
    assert seen[0] == pytest.approx(seen[1])
    assert seen[0] < 0


@pytest.mark.parametrize("dynamic", [False, True])
def test_a_fused_network_compiles_to_one_graph(device, network, dynamic):
    torch.compiler.reset()
    ours = converted(network.to(device))
    ours.compile(fullgraph=True, dynamic=dynamic, backend="aot_eager" if dynamic else "inductor")
    for _ in range(2):
        assert_same_step(ours, network, images(device))


def around(forward):
    """A module with two norms, which `forward` calls."""

    class Around(nn.Module):
        def __init__(self):
            super().__init__()
            self.bn, self.other, self.linear = nn.BatchNorm1d(4), nn.BatchNorm1d(4), nn.Linear(4, 4, bias=False)

    Around.forward = forward
    return randomized(Around()).double()


def added_to_the_other(self, x):
    x = self.linear(x)
    kept = x
    x += self.bn(2 * x)
    return x.relu() + kept


def with_a_store(self, x):
    self.last = x
    return self.bn(x).relu()


def without_gradients(self, x):
    with torch.no_grad():
        scale = x.mean()
    return self.bn(x).relu() * scale


def used_twice(self, x):
    y = self.bn(x)
    return y.relu() * y


def dropped(module, x):
    return x * (2 if module.training else 3)


@pytest.mark.parametrize(
    "forward",
    [
        lambda self, x: functional.relu(self.bn(x), inplace=True),
        lambda self, x: torch.relu(x + self.bn(x)),
        lambda self, x: self.bn(x).add_(x).relu_(),
        lambda self, x: (self.other(x) + self.bn(x)).relu(),
        lambda self, x: (self.bn(self.linear(x)) + x.mean(0)).relu(),
        lambda self, x: (x.shape[1] + self.bn(x)).relu(),
        lambda self, x: self.bn(self.bn(x).relu()).relu(),
    ],
)
def test_other_spellings_are_fused(forward, caplog):
    theirs = around(forward)
    ours = converted(theirs)
    assert "bn is not fused" not in caplog.text
    assert type(ours).forward is not forward
    assert_same_step(ours, theirs, torch.randn(9, 4, dtype=torch.float64))


@pytest.mark.parametrize(
    ("reason", "forward"),
    [
        ("does not go only to a ReLU", used_twice),
        ("does not go only to a ReLU", added_to_the_other),
        ("does not go only to a ReLU", lambda self, x: torch.add(self.bn(x), x, alpha=2).relu()),
        ("may change before the add", lambda self, x: (self.bn(x) + x.sin()).relu()),
        ("stores something", with_a_store),
        ("has a with", without_gradients),
        ("uses training", lambda self, x: dropped(self, self.bn(x).relu())),
        ("uses isinstance", lambda self, x: self.bn(x).relu() if isinstance(x, torch.Tensor) else x),
        ("exactly one argument", lambda self, x, mask=None: self.bn(x).relu() if mask is None else x),
        ("cannot trace", lambda self, x: self.bn(x).relu() if x.sum() < 1e9 else x),
        ("makes a tensor", lambda self, x: self.bn(x).relu() + torch.ones(4)),
    ],
)
def test_what_is_not_safe_is_left_and_named(reason, forward, caplog):
    theirs = around(forward)
    ours = converted(theirs)
    assert any("bn is not fused" in line and reason in line for line in caplog.text.splitlines())
    for training in (True, False):
        assert_same_step(ours.train(training), theirs.train(training), torch.randn(9, 4, dtype=torch.float64))


def test_a_subclass_is_left_and_named(caplog):
    class Mine(nn.LayerNorm):
        pass

    assert type(converted(nn.Sequential(Mine(3)))[0]) is Mine
    assert "0 is not swapped: Mine is a subclass" in caplog.text
