"""PyTorch's tracers, transforms and exporters, after `convert` and under `enable`."""

import io

import pytest
import torch
from networks import every_norm
from support import assert_as_pytorch, randomized, step
from torch import func, fx, nn
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx

import weft.torch

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")


@pytest.fixture
def check(weft_device, way):
    """Takes `job(model, example, x)`. A tracer gets the example, and what it records must work for x."""

    def run(job, training=False, dtype=torch.float64):
        model = randomized(every_norm()).to(weft_device, dtype).train(training)
        example, x = torch.randn(2, 3, 4, 3, 5, device=weft_device, dtype=dtype)
        assert_as_pytorch(way, model, lambda one: job(one, example, x))

    return run


def test_fx_keeps_the_norms_whole_so_that_they_follow_eval(check):
    def job(model, example, x):
        traced = fx.symbolic_trace(model)
        modules = [node.target for node in traced.graph.nodes if node.op == "call_module"]
        assert " ".join(modules) == "0 1 2.conv1 2.bn1 2.relu 2.conv2 2.bn2 2.relu 3 4 5 6 7"
        return step(traced, x), step(traced.eval(), x)

    check(job, training=True)


def test_fx_runs_a_norms_hook_once(check):
    def job(model, example, x):
        model[5].register_forward_hook(lambda module, given, y: y * 2)
        model[6] = nn.Identity()
        return fx.symbolic_trace(model)(x)

    check(job)


def test_fx_traces_the_functions(device):
    def norms(x, weight):
        x = weft.torch.batch_norm_add_relu(x, x, None, None, weight, training=True)
        x = weft.torch.instance_norm(weft.torch.group_norm_silu(x, 2, weight))
        return weft.torch.rms_norm(weft.torch.layer_norm(x, [4], weight), [4])

    given = torch.randn(3, 4, 4, device=device), torch.rand(4, device=device) + 1
    torch.testing.assert_close(fx.symbolic_trace(norms)(*given), norms(*given), rtol=1e-3, atol=1e-4)


def test_torchvisions_feature_extractor(weft_device, way):
    torchvision = pytest.importorskip("torchvision")
    extract = pytest.importorskip("torchvision.models.feature_extraction").create_feature_extractor
    x, names = torch.randn(4, 3, 64, 64, device=weft_device).double(), ["bn1", "layer1.0.bn2", "layer1.0.add", "layer2"]
    model = torchvision.models.resnet18().to(weft_device).double()
    assert_as_pytorch(way, model, lambda one: [(features := extract(one, names))(x), features.eval()(x)])


@pytest.mark.parametrize("pre_dispatch", [False, True])
def test_make_fx(check, pre_dispatch):
    def job(model, example, x):
        graph = make_fx(model, pre_dispatch=pre_dispatch)(example)
        assert "weft" not in graph.code
        return graph(x)

    check(job)


@pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning")
def test_jit_trace(check):
    def job(model, example, x):
        saved = io.BytesIO()
        traced = torch.jit.trace(model, example)
        assert "weft::" not in str(traced.inlined_graph)
        torch.jit.save(traced, saved)
        return torch.jit.load(io.BytesIO(saved.getvalue()))(x)

    check(job)


@pytest.mark.parametrize(("strict", "decomposes"), [(False, False), (False, True), (True, False)])
def test_an_exported_program_trains(check, strict, decomposes):
    def job(model, example, x):
        program = torch.export.export(model, (example,), strict=strict)
        assert "ops.weft" not in str(program.graph)
        found = step((program.run_decompositions() if decomposes else program).module(), x)
        assert sum(name.endswith(".grad") for name in found) == len(list(model.parameters()))
        return found

    check(job, training=not decomposes)  # PyTorch has no backward for a decomposed batch norm in training.


def test_a_decomposed_program_updates_the_running_statistics(check):
    def job(model, example, x):
        module = torch.export.export(model[:3], (example,)).run_decompositions().module()
        return module(x), module.state_dict()

    check(job, training=True)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("dynamo", [False, True])
def test_onnx_export(check, way, dynamo, tmp_path):
    pytest.importorskip("onnxscript")
    reference = pytest.importorskip("onnx.reference")

    def job(model, example, x):
        if not dynamo or way == "enable" or x.is_cuda:
            model[6] = nn.Identity()  # PyTorch exports RMS norm only with dynamo, and where it has no fused kernel.
        torch.onnx.export(model, (example,), tmp_path / "model.onnx", input_names=["x"], dynamo=dynamo, verbose=False)
        (y,) = reference.ReferenceEvaluator(str(tmp_path / "model.onnx")).run(None, {"x": x.cpu().numpy()})
        return torch.from_numpy(y)

    check(job, dtype=torch.float32)


def test_vmap(check):
    def job(model, example, x):
        unbatched = func.vmap(lambda scale: model(x) * scale)(x[0, 0, 0])
        return func.vmap(model)(torch.stack((example, x))), unbatched

    check(job)


def test_gradients_for_each_sample(check):
    def job(model, example, x):
        def loss(parameters, sample):
            return func.functional_call(model, parameters, sample[None]).sin().sum()

        return func.vmap(func.grad(loss), (None, 0))(dict(model.named_parameters()), x)

    check(job)


def test_forward_mode(check):
    def job(model, example, x):
        with forward_ad.dual_level():
            dual = forward_ad.unpack_dual(model(forward_ad.make_dual(x, example)))
        return func.jvp(model, (x,), (example,)), tuple(dual)

    check(job)


def test_functionalize(check):
    check(lambda model, example, x: func.functionalize(model)(x))


def test_vmap_of_an_eager_graphs_backward(check):
    def job(model, example, x):
        x = x.clone().requires_grad_()
        y = model(x)
        return func.vmap(lambda dy: torch.autograd.grad(y, x, dy, retain_graph=True))(torch.stack((example, -x.data)))

    check(job, training=True)


@pytest.mark.parametrize("transform", [func.vmap, lambda f: func.grad(lambda x: f(x).sin().sum())])
def test_a_compiled_transform(weft_device, transform):
    torch.compiler.reset()
    x, weight = torch.randn(2, 3, 4, 5, device=weft_device), torch.randn(5, device=weft_device)
    ours, theirs = (transform(lambda x, of=of: of.layer_norm(x, [5], weight)) for of in (weft.torch, nn.functional))
    torch.testing.assert_close(torch.compile(ours, fullgraph=True, backend="aot_eager")(x), theirs(x))


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("_norm", lambda x, w: (x, w, w, None, None, None, None, None, 2, 0, 1, 0.0, 1e-5)),
        ("_norm", lambda x, w: (x, w, None, x * 2, None, None, None, None, 3, 0, 1, 0.0, 1e-5)),
        ("_norm", lambda x, w: (x, w, None, None, None, None, None, None, 4, 2, 2, 0.0, 1e-5)),
        (
            "_updating_norm",
            lambda x, w: (
                x,
                w,
                w,
                x * 2,
                w.data * 0,
                w.data.abs(),
                None,
                x.new_zeros((), dtype=int),
                0,
                1,
                0,
                0.1,
                1e-5,
            ),
        ),
    ],
)
def test_the_operators_pass_pytorchs_own_check(weft_device, name, arguments):
    x, weight = (torch.randn(shape, device=weft_device, requires_grad=True) for shape in ((3, 4, 4), 4))
    given = [
        one.detach().requires_grad_(one.requires_grad) if torch.is_tensor(one) else one for one in arguments(x, weight)
    ]
    checks = ("test_schema", "test_autograd_registration", "test_faketensor")
    found = torch.library.opcheck(
        getattr(torch.ops.weft, name), (*given, "", 0.0, 0.0, torch.contiguous_format, True), test_utils=checks
    )
    assert set(found.values()) == {"SUCCESS"}
