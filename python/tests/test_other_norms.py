"""`convert` takes another library's norm by what it computes, and leaves whatever only looks like one."""

import copy
import io
import pickle

import pytest
import torch
from other_norms import OTHER_NORMS, BatchNormAct, GroupNormAct, LayerNorm2d, OnePlusWeight, RootMeanSquare
from support import assert_near, assert_same_step, converted, node_names, randomized, runs_weft, weft_nodes
from torch import distributed, nn
from torch.utils.checkpoint import CheckpointPolicy, checkpoint, create_selective_checkpoint_contexts

import weft.torch

each_norm = pytest.mark.parametrize("norm", OTHER_NORMS)


def images(device="cpu", layout=torch.channels_last):
    """Both axes that a norm may take have one length, so only the values tell them apart."""
    return (torch.randn(3, 6, 5, 6, device=device) + 0.5).contiguous(memory_format=layout)


def pair(norm, device="cpu"):
    theirs = randomized(norm(6)).to(device)
    return converted(theirs), theirs


def is_on_weft(module, x):
    return weft_nodes(module(x.clone().requires_grad_()))[0] == 1


@each_norm
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_it_runs_on_weft_and_keeps_its_results(device, norm, layout):
    (ours, theirs), x = pair(norm, device), images(device, layout)
    for training in (True, True, False):
        assert_same_step(ours.train(training), theirs.train(training), x)
    assert isinstance(ours, norm)
    assert repr(ours) == repr(theirs)
    # weft's group norm keeps channels-last, as PyTorch's does only on the CPU.
    assert ours(x).stride() == (x if norm is GroupNormAct else theirs(x)).stride()
    # A result in its input's order, with the reduced axis not the fastest, is left to the class.
    is_strided = (norm in OTHER_NORMS[:2]) == (layout == torch.channels_last) and norm in OTHER_NORMS[:3]
    assert is_on_weft(ours, x) == (runs_weft(device) and not is_strided)


@each_norm
@pytest.mark.parametrize("casts", [False, True])
@pytest.mark.parametrize("own", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("given", [torch.float32, torch.bfloat16])
def test_it_keeps_its_results_dtype_or_its_error(weft_device, norm, given, own, casts):
    ours, theirs = (one.to(own) for one in pair(norm, weft_device))
    x = images(weft_device, torch.contiguous_format if norm in OTHER_NORMS[:2] else torch.channels_last).to(given)
    with torch.autocast(weft_device, torch.bfloat16, casts):
        try:
            expected = theirs(x)
        except RuntimeError:
            with pytest.raises(RuntimeError):
                ours(x)
            return
        got = ours(x)
        assert is_on_weft(ours, x) or {given, expected.dtype} != {own}
    assert got.dtype == expected.dtype
    assert_near(got, expected, torch.bfloat16 if torch.bfloat16 in (given, own) else torch.float32)


def saved_and_loaded(model):
    torch.save(model, file := io.BytesIO())
    file.seek(0)
    return torch.load(file, weights_only=False)


@each_norm
@pytest.mark.parametrize("again", [copy.deepcopy, saved_and_loaded, converted])
def test_copies_checkpoints_and_revert(on_host, norm, again):
    ours, theirs = pair(norm)
    ours, x = again(ours), images(layout=torch.contiguous_format if norm in OTHER_NORMS[:2] else torch.channels_last)
    theirs.load_state_dict(ours.state_dict())
    ours.load_state_dict(theirs.state_dict())
    assert_same_step(ours, theirs, x)
    assert is_on_weft(ours, x)
    assert type(weft.torch.revert(ours)) is norm
    assert b"weft" not in pickle.dumps(ours)


def test_its_own_activation_is_taken_in_unless_something_could_tell(on_host):
    ours, theirs = pair(BatchNormAct)
    assert "SiluBackward0" not in node_names(converted(theirs)(images()))
    for meddle in (
        lambda model: model.act.register_forward_pre_hook(lambda _, given: given[0] - 1),
        lambda model: setattr(model, "act", nn.Tanh()),
        lambda model: setattr(model, "drop", nn.Softsign()),
    ):
        meddle(ours), meddle(theirs)
        assert_same_step(ours, theirs, images())
        assert is_on_weft(copy.deepcopy(ours), images())


class Scaled(RootMeanSquare):
    scale = 1.0

    def __init__(self, size):
        super().__init__(size)
        self.register_parameter("bias", None)
        self.powers, self.after = [1], None

    def forward(self, x, gate=1):
        y = (super().forward(x) * self.scale * gate) ** self.powers[0]
        y = y if self.after is None else self.after(y)
        return y if self.bias is None else y + self.bias


@pytest.mark.parametrize(
    "meddle",
    [
        lambda model: setattr(model, "variance_epsilon", 0.5),
        lambda model: setattr(model, "scale", 3.0),
        lambda model: setattr(model, "after", torch.sin),
        lambda model: setattr(model, "after", nn.Tanh()),
        lambda model: model.powers.insert(0, 2),
        lambda model: setattr(model, "bias", nn.Parameter(torch.ones(6))),
        lambda model: torch.nn.utils.parametrize.register_parametrization(model, "gain", nn.Softplus()),
    ],
)
@pytest.mark.parametrize("is_later", [False, True])
def test_a_change_to_the_module_is_honoured(on_host, meddle, is_later):
    (ours, theirs), x = pair(Scaled), torch.randn(4, 6)
    assert is_on_weft(ours, x)
    meddle(theirs)
    if is_later:
        meddle(ours)
    assert_same_step(ours if is_later else converted(theirs), theirs, x)


class Shifted(nn.LayerNorm):
    """The operator alone gives its result, by channels or by rows."""

    def __init__(self, size, axis):
        super().__init__(size)
        self.axis, self.shift, self.after = axis, 0.0, None

    def forward(self, x):
        y = super().forward(x.movedim(self.axis, -1)).movedim(-1, self.axis) + self.shift
        return y if self.after is None else self.after(y)


@pytest.mark.parametrize(
    "meddle",
    [
        lambda model: None,
        lambda model: setattr(model, "eps", 0.5),
        lambda model: setattr(model, "shift", 3.0),
        lambda model: setattr(model, "shift", torch.ones_like(model.bias)),
        lambda model: setattr(model, "after", nn.Tanh()),
        lambda model: setattr(model, "bias", None),
        lambda model: setattr(model, "weight", nn.Parameter(model.bias + 1)),
        lambda model: torch.nn.utils.parametrize.register_parametrization(model, "weight", nn.Softplus()),
    ],
)
@pytest.mark.parametrize("axis", [1, -1])
@pytest.mark.parametrize("rank", [2, 3, 4, 5])
def test_a_change_after_calls_on_weft_is_honoured(weft_device, meddle, axis, rank):
    (ours, theirs), x = pair(lambda size: Shifted(size, axis), weft_device), torch.randn((6,) * rank).to(weft_device)
    assert is_on_weft(ours, x)
    assert is_on_weft(ours, x)
    meddle(ours), meddle(theirs)
    assert_same_step(ours, theirs, x)


def test_other_arguments_shapes_and_a_new_forward_go_to_the_class(on_host, monkeypatch):
    (ours, theirs), x = pair(Scaled), torch.randn(4, 6)
    for call in (lambda m: m(x, 2), lambda m: m(x, gate=2), lambda m: m(x[:, :1]), lambda m: m(x[0])):
        torch.testing.assert_close(call(ours), call(theirs))
    monkeypatch.setattr(Scaled, "forward", lambda self, x: -x)
    torch.testing.assert_close(ours(x), -x)


def unit(x, eps):
    return x * (x.square().mean(-1, True) + eps).rsqrt()


def counting(self, x):
    self.calls = getattr(self, "calls", 0) + 1
    return unit(x, self.eps) * self.weight


def noting(self, x):
    self.ranks.append(x.dim())
    return unit(x, self.eps) * self.weight


def by_shape(self, x):
    axis = 1 if x.shape[1] == len(self.weight) else -1
    return (unit(x.movedim(axis, -1), self.eps) * self.weight).movedim(-1, axis)


def by_flag(self, x):
    return unit(x, self.eps) * self.weight * (1 if self.flag else 2)


@pytest.mark.parametrize(
    "forward",
    [
        lambda self, x: x / (x.square().mean(-1, True).sqrt() + self.eps) * self.weight,
        lambda self, x: (x - x.mean(-1, True)) / (x.var(-1, keepdim=True) + self.eps).sqrt() * self.weight,
        lambda self, x: x * (x.square().mean(-1, True) + self.eps).rsqrt().detach() * self.weight,
        lambda self, x: unit(x, 2 * self.eps) * self.weight,
        lambda self, x: unit(x.clamp(-100, 100), self.eps) * self.weight,
        lambda self, x: unit(x, self.eps) * self.weight.abs(),
        lambda self, x: unit(x, self.eps) * self.weight.clamp(max=2),
        lambda self, x: unit(x, self.eps) * self.weight * (1 if self.training else 2),
        lambda self, x: torch.dropout(unit(x, self.eps) * self.weight, 0.1, self.training),
        lambda self, x: x.copy_(unit(x.clone(), self.eps) * self.weight),
        lambda self, x: (unit(x, self.eps) * self.weight, x),
        lambda self, x: unit(self.seen.setdefault("x", x), self.eps) * self.weight,
        counting,
        noting,
        by_shape,
        by_flag,
    ],
)
def test_a_look_alike_is_left_whatever_its_name(forward, reasons):
    module = type("LlamaRMSNorm", (OnePlusWeight,), {"forward": forward})(6)
    module.ranks, module.seen = [], {}
    if forward is by_flag:
        module.register_buffer("flag", torch.tensor(0))
    before, state = type(module), torch.get_rng_state()
    weft.torch.convert(nn.Sequential(module, nn.LayerNorm(6)))
    assert type(module) is before
    assert reasons.messages == [
        "0 is not swapped: LlamaRMSNorm computes none of weft's norms",
        "weft.torch.convert: 1 norms swapped, 0 of them fused, 1 left",
    ]
    assert torch.equal(torch.get_rng_state(), state)
    assert (hasattr(module, "calls"), module.ranks, module.seen) == (False, [], {})


class Sharded(RootMeanSquare):
    def forward(self, x):
        if distributed.is_initialized():
            distributed.all_reduce(x)
        return super().forward(x)


def test_a_norm_that_may_talk_to_other_ranks_is_left(reasons):
    assert type(converted(Sharded(6))) is Sharded
    assert "Sharded may use torch.distributed" in reasons.text


def test_a_model_on_the_meta_device_is_converted_in_any_mode(on_host):
    with torch.device("meta"), torch.inference_mode(), torch.autocast("cpu"):
        ours = weft.torch.convert(LayerNorm2d(7))
    theirs = randomized(LayerNorm2d(7))
    ours.load_state_dict(copy.deepcopy(theirs.state_dict()), assign=True)
    x = torch.randn(2, 7, 3, 3)
    assert_same_step(ours, theirs, x)
    assert is_on_weft(ours, x)


def with_saved_ops(model, x):
    def contexts():
        return create_selective_checkpoint_contexts(lambda *_, **__: CheckpointPolicy.MUST_SAVE)

    x = x.clone().requires_grad_()
    return torch.autograd.grad(checkpoint(model, x, use_reentrant=False, context_fn=contexts).sin().sum(), x)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize(
    "job",
    [
        lambda model, x: torch.export.export(model, (x,)).module()(x),
        lambda model, x: torch.jit.trace(model, x)(x[:2]),
        lambda model, x: torch.fx.symbolic_trace(nn.Sequential(model))(x),
        lambda model, x: torch.vmap(torch.func.grad(lambda one: model(one).sin().sum()))(x),
        with_saved_ops,
    ],
)
def test_pytorchs_tools_take_it(weft_device, job):
    ours, theirs = pair(type("Fresh", (OnePlusWeight,), {}), weft_device)  # The tool makes its class's first call.
    x = torch.randn(3, 4, 6, device=weft_device)
    torch.testing.assert_close(job(ours, x), job(theirs, x))


class LogGain(OnePlusWeight):
    def forward(self, x):
        return unit(x, self.eps) * self.weight.exp()


@weft.torch.register_norm(LogGain)
def log_gain_on_weft(self, x):
    return weft.torch.rms_norm(x, x.shape[-1:], self.weight.exp(), self.eps)


def test_a_registered_class_runs_the_users_function(weft_device, reasons):
    (ours, theirs), x = pair(LogGain, weft_device), torch.randn(4, 6, device=weft_device)
    assert "1 norms swapped" in reasons.text
    for model in (ours, saved_and_loaded(ours)):
        assert_same_step(model, theirs, x)
        assert is_on_weft(model, x)
    assert not is_on_weft(theirs, x)
    assert type(weft.torch.revert(ours)) is LogGain


def test_only_a_modules_class_can_be_registered():
    with pytest.raises(TypeError, match="takes a subclass of"):
        weft.torch.register_norm(LogGain(3))
