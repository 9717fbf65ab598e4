"""Which spellings of a norm, an add and a ReLU are fused, and that nothing else about a `forward` changes."""

import copy
import random
import traceback
import types

import pytest
import torch
from support import assert_same_step, node_names, randomized, weft_nodes
from torch import nn
from torch.nn import functional

import weft.torch

pytestmark = pytest.mark.usefixtures("on_host", "reasons")


class Base(nn.Module):
    def __init__(self):
        super().__init__()
        self.bn, self.other, self.linear = nn.BatchNorm1d(4), nn.BatchNorm1d(4), nn.Linear(4, 4, bias=False)
        self.norms, self.relu = nn.ModuleList([nn.BatchNorm1d(4), nn.BatchNorm1d(4)]), nn.ReLU(inplace=True)
        self.gate, self.alpha, self.rng = None, 2.0, random.Random(1)

    @property
    def named_norm(self):
        return self.bn

    def stem(self, x):
        return self.relu(self.bn(x))


def pair(forward, base=Base):
    theirs = randomized(type("Around", (base,), {"forward": forward})()).double()
    return weft.torch.convert(copy.deepcopy(theirs), fuse=True), theirs


def rows():
    return torch.randn(9, 4, dtype=torch.float64)


def assert_same(ours, theirs, relus):
    """`relus` are those that stay apart."""
    for training in (True, False):
        assert_same_step(ours.train(training), theirs.train(training), rows())
    assert weft_nodes(ours(rows().requires_grad_()))[1] == relus


def with_branches(self, x):
    out = self.bn(self.linear(x))
    if self.gate is not None:
        out = self.gate(out)
    if self.alpha > 1:
        x = self.other(x)
    out += x
    out = self.relu(out)
    return out


def renamed(self, x):
    y = self.bn(x)
    total = functional.pad(x[:, ::2], (1, 1)) + y
    return self.linear(torch.relu(total)) * 2


def in_a_loop(self, x):
    for norm in self.norms:
        y = norm(x)
        x = y.relu()
    return x


def among_anything(self, x):
    self.last = x.shape
    with torch.no_grad():
        scale = x.mean()
    try:
        return self.bn(x).relu() * scale + torch.ones(4) if x.sum() < 1e9 and isinstance(x, torch.Tensor) else x
    finally:
        self.calls = getattr(self, "calls", 0) + 1


@pytest.mark.parametrize(
    "forward",
    [
        lambda self, x: functional.relu(self.bn(x), inplace=True),
        lambda self, x: torch.relu(x + self.bn(x)),
        lambda self, x: torch.add(self.bn(x), x).relu(),
        lambda self, x: x.add(self.bn(x)).relu(),
        lambda self, x: self.bn(x).add_(x).relu_(),
        lambda self, x: (self.other(x) + self.bn(x)).relu(),
        lambda self, x: (self.bn(x) + (self.linear(x) if self.gate is None else self.absent(x))).relu(),
        lambda self, x: self.bn(self.bn(x).relu()).relu(),
        lambda self, x: self.norms[1](x).relu(),
        lambda self, x: self.named_norm(x).relu(),
        lambda self, x: self.stem(x),
        [lambda self, x: self.bn(x), lambda self, x: self.bn(x).relu() * 2][1],
        with_branches,
        renamed,
        in_a_loop,
        among_anything,
    ],
)
def test_these_are_fused(forward):
    assert_same(*pair(forward), relus=0)


ACTIVATIONS = [nn.ReLU6(), nn.SiLU(inplace=True), nn.GELU(), nn.Hardswish(), nn.LeakyReLU(0.3)]
NORMS = [nn.BatchNorm1d(4), nn.GroupNorm(2, 4), nn.InstanceNorm1d(4, affine=True), nn.InstanceNorm1d(4, 0.1, 0.2, 1, 1)]


def through_identities(self, x):
    y = self.other(self.bn(x))
    y = self.other(y)
    return self.relu(y)


def assert_one_op(theirs, is_fused=True):
    ours, x = weft.torch.convert(copy.deepcopy(theirs), fuse=True), 4 * torch.randn(3, 4, 5, dtype=torch.float64)
    for training in (False, True):
        assert_same_step(ours.train(training), theirs.train(training), x)
    names = node_names(ours(x.requires_grad_()))
    apart = [name for name in names if name.startswith(("Relu", "Silu", "Gelu", "Hard", "Leaky"))]
    assert (names.count("weft::NormBackward"), len(apart)) == (1, 0 if is_fused else 1)


@pytest.mark.parametrize("in_sequence", [False, True])
@pytest.mark.parametrize("activation", ACTIVATIONS, ids=str)
@pytest.mark.parametrize("norm", NORMS, ids=["batch", "group", "instance", "tracking"])
def test_each_norm_takes_in_each_activation_through_identities(norm, activation, in_sequence):
    theirs = type("Around", (Base,), {"forward": through_identities})()
    theirs.bn, theirs.other, theirs.relu = copy.deepcopy(norm), nn.Identity(), activation
    assert_one_op(randomized(nn.Sequential(theirs.bn, theirs.other, activation) if in_sequence else theirs).double())


@pytest.mark.parametrize(
    ("forward", "is_fused"),
    [
        (lambda self, x: functional.silu(self.bn(x), inplace=True), True),
        (lambda self, x: functional.leaky_relu(self.bn(x), 0.2), True),
        (lambda self, x: functional.leaky_relu(self.bn(x), negative_slope=0.2), True),
        (lambda self, x: functional.leaky_relu_(self.bn(x)), True),
        (lambda self, x: functional.gelu(self.bn(x)), True),
        (lambda self, x: functional.gelu(self.bn(x), approximate="tanh"), False),
        (lambda self, x: functional.leaky_relu(self.bn(x), self.alpha), False),
        (lambda self, x: functional.silu(self.bn(x) + x), False),
    ],
)
def test_an_activations_arguments_count(forward, is_fused):
    assert_one_op(pair(forward)[1], is_fused)


@pytest.mark.parametrize(
    "meddle",
    [
        lambda model: setattr(model, "other", nn.Softsign()),
        lambda model: model.other.register_forward_hook(lambda module, given, result: result - 1),
        lambda model: setattr(model, "relu", nn.GELU("tanh")),
        lambda model: setattr(model.relu, "max_val", 1.0),
    ],
)
def test_an_identity_or_an_activation_that_changes_later_is_honoured(meddle):
    theirs = randomized(type("Around", (Base,), {"forward": through_identities})()).double()
    theirs.other, theirs.relu = nn.Identity(), nn.ReLU6()
    ours = weft.torch.convert(copy.deepcopy(theirs), fuse=True)
    for model in (ours, theirs):
        meddle(model)
    assert_same_step(ours, theirs, rows())


def added_to_the_other(self, x):
    x = self.linear(x)
    kept = x
    x += self.bn(2 * x)
    return x.relu() + kept


def used_twice(self, x):
    y = self.bn(x)
    return y.relu() * y


def used_later(self, x):
    y = self.bn(x)
    z = y.relu()
    return z * y


def used_in_the_next_round(self, x):
    y = x
    for _ in range(2):
        before = y
        y = self.bn(x)
        x = y.relu()
        x = x + before
    return x


def captured(self, x):
    y = self.bn(x)
    z = y.relu()
    return z + (lambda: y)()


def mode_changed(self, x):
    y = self.bn(x)
    self.bn.eval()
    return y.relu()


@pytest.mark.parametrize(
    ("reason", "forward"),
    [
        ("does not go only to an activation", added_to_the_other),
        ("does not go only to an activation", used_twice),
        ("does not go only to an activation", used_later),
        ("does not go only to an activation", used_in_the_next_round),
        ("does not go only to an activation", captured),
        ("does not go only to an activation", lambda self, x: torch.add(self.bn(x), x, alpha=2).relu()),
        ("may change before the add", lambda self, x: (self.bn(x) + x.sin()).relu()),
        ("may change before the add", lambda self, x: (self.bn(x) + self.bn.running_mean.expand_as(x)).relu()),
        ("may change before the add", mode_changed),
        ("uses locals", lambda self, x: self.bn(locals()["x"]).relu()),
        ("cannot be found", eval("lambda self, x: self.bn(x).relu()")),
    ],
)
def test_these_are_left_and_named(reason, forward, caplog):
    ours, theirs = pair(forward, type("Plain", (nn.Module,), {"__init__": plain_init}))
    assert any("bn is not fused" in line and reason in line for line in caplog.text.splitlines())
    assert_same(ours, theirs, weft_nodes(theirs.eval()(rows()))[1] if forward is not mode_changed else 1)


def plain_init(self):
    nn.Module.__init__(self)
    self.bn, self.linear = nn.BatchNorm1d(4), nn.Linear(4, 4, bias=False)


def through_a_child(self, x):
    y = self.bn(x)
    skip = self.other(x)
    return (y + skip).relu()


@pytest.mark.parametrize(
    "meddle",
    [
        lambda model: setattr(model, "other", nn.Hardtanh(inplace=True)),
        lambda model: setattr(model, "other", model.bn),
        lambda model: model.other.register_forward_pre_hook(lambda _, given: given[0].mul_(2)),
        lambda model: setattr(model.other, "running_mean", model.bn.running_mean),
    ],
)
def test_a_norm_does_not_wait_for_what_could_disturb_it(meddle):
    ours, theirs = pair(through_a_child)
    x = rows()
    for model in (ours, theirs):
        meddle(model)
    with torch.no_grad():
        torch.testing.assert_close(ours(x.clone()), theirs(x.clone()))
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


@pytest.mark.parametrize("residual", [lambda x: x.mean(0), lambda x: x.shape[1], lambda x: x.float()])
def test_a_residual_of_another_kind_is_added_apart(residual):
    ours, theirs = pair(lambda self, x, skip: (self.bn(x) + skip).relu())
    x = rows()
    torch.testing.assert_close(ours(x, residual(x)), theirs(x, residual(x)))


def test_attributes_are_read_at_each_call():
    ours, theirs = pair(lambda self, x: x + self.alpha * self.bn(x).relu())
    ours.alpha = theirs.alpha = 5.0
    assert_same(ours, theirs, relus=0)
    ours, theirs = pair(with_branches)
    ours.gate, theirs.gate = nn.Softsign(), nn.Softsign()
    assert_same(ours, theirs, relus=1)


elsewhere = types.ModuleType("elsewhere")
exec("def drop(module, x): return torch.dropout(x, 0.5, module.training)", vars(elsewhere))
elsewhere.torch = torch


def test_another_modules_function_sees_eval():
    ours, theirs = pair(lambda self, x: elsewhere.drop(self, self.bn(x).relu()))
    assert_same_step(ours.eval(), theirs.eval(), rows())
    assert weft_nodes(ours(rows())) == (1, 0)


@pytest.mark.parametrize(
    "forward",
    [
        lambda self, x: self.bn(x).relu() * self.rng.betavariate(2, 2),
        lambda self, x: self.bn(x).relu() * torch.empty(1).uniform_().item(),
    ],
)
def test_a_random_number_is_new_at_each_call(forward):
    x, found = rows(), []
    for model in pair(forward):
        torch.manual_seed(1)
        found.append([model(x), model(x)])
    torch.testing.assert_close(*found)
    assert not torch.equal(*found[0])
    assert weft_nodes(found[0][0]) == (1, 0)


def with_arguments(self, x, /, skip=None, *more, scale=1.0, **named):
    y = self.bn(x)
    if skip is None:
        skip = x
    return self.relu(y + skip) * scale * (1 + len(more) + len(named))


def test_forward_may_take_any_arguments():
    ours, theirs = pair(with_arguments)
    x, skip = rows(), rows()
    for args, kwargs in [((), {}), ((skip, 1), {}), ((), {"skip": skip, "scale": 3.0, "extra": 0})]:
        y = ours(x, *args, **kwargs)
        torch.testing.assert_close(y, theirs(x, *args, **kwargs))
        assert weft_nodes(y) == (1, 0)
    type(theirs).forward = lambda self, *args, **kwargs: (args, kwargs)
    assert ours(1, 2, 3, scale=4, extra=5) == ((1, 2, 3), {"scale": 4, "extra": 5})


def test_a_reloaded_method_takes_over():
    def forward(self, x):
        return self.bn(x).relu()

    ours, _ = pair(forward)
    forward.__code__ = (lambda self, x: -x).__code__
    assert ours(3) == -3


def test_a_base_classs_forward_is_fused_under_super():
    class Parent(Base):
        def forward(self, x):
            return self.relu(self.bn(x))

    class Child(Parent):
        def forward(self, x):
            return self.other(super().forward(x)).relu()

    theirs = randomized(Child()).double()
    assert_same(weft.torch.convert(copy.deepcopy(theirs), fuse=True), theirs, relus=0)


@pytest.mark.parametrize("name", ["bn", "relu", ""])
@pytest.mark.parametrize("in_sequence", [False, True])
def test_a_forward_set_on_an_instance_is_called(name, in_sequence):
    models = [randomized(type("Around", (Base,), {"forward": with_branches})()).double()]
    if in_sequence:
        models = [nn.Sequential()]
        models[0].bn, models[0].relu = nn.BatchNorm1d(4).double(), nn.ReLU()
    models.append(copy.deepcopy(models[0]))
    for model in models:
        part = model.get_submodule(name)
        part.forward = lambda x, inner=part.forward: inner(x) - 1
    ours, theirs = weft.torch.convert(models[0], fuse=True), models[1]
    assert_same_step(ours, theirs, rows())


def test_a_source_that_has_changed_is_not_used(tmp_path, caplog):
    path, scope = tmp_path / "model.py", {}
    exec(compile("def forward(self, x):\n    return self.other(x).relu() * 2\n", path, "exec"), scope)
    path.write_text("def forward(self, x):\n    return self.other(x).relu() * 3\n")
    assert_same(*pair(scope["forward"]), relus=1)
    assert "is not what Python runs" in caplog.text


@pytest.mark.parametrize(("child", "line"), [("bn", "out = self.bn(self.linear(x))"), ("other", "x = self.other(x)")])
def test_a_traceback_shows_the_users_line(child, line):
    ours, _ = pair(with_branches)
    setattr(ours, child, weft.torch.BatchNorm1d(5).double())
    with pytest.raises(ValueError, match="has shape") as raised:
        ours(rows())
    frames = [(one.filename, one.name, one.line) for one in traceback.extract_tb(raised.tb)]
    assert (__file__, "with_branches", line) in frames
