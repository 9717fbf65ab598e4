"""`weft.torch.elementwise`, against the same formulas in PyTorch's ops and fp64."""

import copy
import io
import itertools
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from sources import MEAN, MIXED, SWIGLU
from support import assert_near, compare
from torch.autograd import forward_ad
from torch.testing._internal.two_tensor import TwoTensor

import weft.torch
from weft.torch import _elementwise_kernels as kernels

swiglu, mixed, mean = map(weft.torch.elementwise, (SWIGLU, MIXED, MEAN))


def plain_swiglu(a, b):
    return torch.nn.functional.silu(a) * b


@pytest.fixture(scope="module")
def built_for_the_gpu():
    """It builds side by side what the tests would in turn."""
    x, row = torch.ones(2, 3, device="cuda"), torch.ones(3, device="cuda")
    calls = [
        (SWIGLU, x, (x, row), [0, 1]),
        (SWIGLU, x, (x, x), [1]),
        (SWIGLU, x, (x.bfloat16(), row), [0, 1]),
        (SWIGLU, x, (x, 2.0), [0]),
        (SWIGLU, x, (x, torch.tensor(2.0)), [0, 1]),
        (MIXED, x.double(), (x.double(), 2, x.bool(), 2), [0]),
    ]
    with ThreadPoolExecutor(16) as pool:
        jobs = [pool.submit(kernels.backward, kernels.quoted(source), *rest) for source, *rest in calls]
        jobs += [pool.submit(kernels.forward, kernels.quoted(source), inputs) for source, _, inputs, _ in calls]
        jobs.append(pool.submit(mean, x.byte(), 2))
    for job in jobs:
        job.result()


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def place(request):
    if request.param == "cuda":
        request.getfixturevalue("built_for_the_gpu")
    return request.param


def leaves(place, *shapes):
    return [torch.randn(shape, device=place, requires_grad=True) for shape in shapes]


@pytest.mark.parametrize(
    "shapes", [((300, 70), (70,)), ((4, 6, 9, 5), (6, 1, 1)), ((1000,), ()), ((7, 33), (1, 33)), ((0, 3), (3,))]
)
def test_a_broadcast_input_gets_the_sum_of_its_gradients(place, shapes):
    compare(swiglu, plain_swiglu, [torch.randn(shape, device=place) for shape in shapes])


def test_any_strides_work_and_the_result_has_pytorchs(place):
    images = torch.randn(3, 8, 5, 14, device=place)
    last, scale = images.contiguous(memory_format=torch.channels_last), torch.randn(8, 1, 1, device=place)
    for a, b in (
        (last, scale),
        (scale, last),
        (scale.expand_as(last), last),
        (last, images),
        (images[..., ::2], scale),
    ):
        y = swiglu(a, b)
        assert_near(y, plain_swiglu(a.double(), b))
        assert y.stride() == (a * b).stride()
    column, row = images[0, 0, :, :1], images[0, 0, 0]
    assert_near(swiglu(column, row), plain_swiglu(column.double(), row))
    compare(swiglu, plain_swiglu, [last, scale], dy=images)


def test_only_the_gradients_that_are_needed_are_computed(place, monkeypatch):
    asked = []
    monkeypatch.setattr(kernels, "_op", lambda *key, op=kernels._op: asked.append(key[2:]) or op(*key))
    a, (b,) = torch.randn(1, 4, 5, device=place), leaves(place, (4, 5))
    swiglu(a, b).sum().backward()
    assert_near(b.grad, torch.nn.functional.silu(a[0].double()))
    assert asked == [(), (((1, False),),)]


@pytest.mark.parametrize("number", [2.5, -3, True, np.float32(0.5), np.int64(7)])
def test_an_input_may_be_a_number(place, number):
    compare(lambda a: swiglu(a, number), lambda a: plain_swiglu(a, float(number)), [torch.randn(50, device=place)])


def test_the_source_may_have_helpers_constants_and_parameters_of_fixed_types(place):
    step, keep = 2**60 + 1, torch.tensor([True, False, True], device=place)  # No double holds that step.
    compare(
        lambda x: mixed(x, 4, keep, step),
        lambda x: keep * (x**2 / 2 + x**3 / 4 + x**4 + x.relu() * (step % 10)),
        [torch.randn(40, 3, device=place, dtype=torch.float64)],
    )
    with pytest.raises(ValueError, match="weft::mixed: input 3 is a float, but its parameter is an integer"):
        mixed(torch.ones(3, device=place, dtype=torch.float64), 4, keep, 0.5)


def test_integers_stay_integers(place):
    x = torch.tensor([0, 7, 255], dtype=torch.uint8, device=place)
    y = mean(x, 200)
    assert (y.dtype, y.tolist()) == (torch.uint8, [100, 103, 227])
    for number in (256, -1):
        with pytest.raises(ValueError, match=f"weft::mean: input 1 is {number}, but its parameter holds 0 to 255"):
            mean(x, number)


@pytest.mark.parametrize("default", [torch.float32, torch.float64])
def test_dtypes_promote_as_in_pytorch(default, request):
    request.addfinalizer(lambda: torch.set_default_dtype(torch.float32))
    torch.set_default_dtype(default)
    dtypes = (torch.bool, torch.uint8, torch.int8, torch.int64, torch.half, torch.bfloat16, torch.float, torch.double)
    tensors = [torch.empty(shape, dtype=dtype, device="meta") for dtype in dtypes for shape in ((), (2,))]
    for a, b in itertools.product(tensors, [*tensors, True, 2, 2.5]):
        assert mean(a, b).dtype == mean(b, a).dtype == torch.result_type(a, b)


def test_under_autocast_each_gradient_has_its_inputs_dtype(place):
    x, weight, scale = leaves(place, (64, 16), (8, 16), (8,))
    with torch.autocast(place, torch.bfloat16):
        gate = torch.nn.functional.linear(x, weight)
        y = swiglu(gate, scale)
    exact = [one.detach().double().requires_grad_() for one in (gate, scale)]
    got = y, *torch.autograd.grad(y.sum(), (gate, scale))
    expected = plain_swiglu(*exact), *torch.autograd.grad(plain_swiglu(*exact).sum(), exact)
    assert [one.dtype for one in got] == [torch.float32, torch.bfloat16, torch.float32]
    for ours, theirs in zip(got, expected, strict=True):
        assert_near(ours, theirs, ours.dtype)


def test_negated_and_zero_tensors_are_taken_by_their_values(place):
    a, b, dy = (torch.randn(shape, dtype=torch.cfloat, device=place).conj().imag for shape in ((6, 4), (4,), (6, 4)))
    assert a.is_neg()
    inputs = a.requires_grad_(), b.requires_grad_()
    results = [(y, *torch.autograd.grad(y, inputs, dy)) for y in (swiglu(*inputs), plain_swiglu(*inputs))]
    torch.testing.assert_close(*results)
    assert not swiglu(a, torch._efficientzerotensor(4, device=place)).any()


def test_autograd_knows_what_backward_needs(place):
    a, b = leaves(place, (3, 4), (4,))
    y = swiglu(a, b)
    assert y._version == 0
    y.mul_(2).sum().backward()  # The result is not saved.
    assert_near(b.grad, 2 * torch.nn.functional.silu(a.double()).sum(0))
    changed = a * 1
    y = swiglu(changed, b)
    changed.add_(1)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()


def test_a_second_derivative_is_an_error_and_not_zero(place):
    a, b = leaves(place, (3, 4), (4,))
    y = swiglu(a, b).sum()
    (gradient,) = torch.autograd.grad(y, a, create_graph=True)
    assert_near(gradient, torch.autograd.grad(plain_swiglu(a, b).sum(), a)[0])
    with pytest.raises(NotImplementedError, match=r"weft::swiglu: .* has no double backward"):
        (y + gradient.square().sum()).backward()


def test_other_derivatives_are_errors_and_not_zero():
    a, b = torch.randn(3), torch.randn(3)
    with forward_ad.dual_level():
        assert_near(swiglu(a, b), plain_swiglu(a, b))
        with pytest.raises(NotImplementedError, match="no forward-mode derivative"):
            swiglu(forward_ad.make_dual(a, b), b)
    with pytest.raises(NotImplementedError, match=r"no derivative under torch\.func"):
        torch.func.jvp(swiglu, (a, b), (a, b))
    with pytest.raises(NotImplementedError, match=r"no derivative under torch\.func"):
        torch.func.grad(lambda x: swiglu(x, b).sum())(a)


@pytest.mark.parametrize(
    ("inputs", "kind", "message"),
    [
        ((torch.ones(2),), TypeError, "it takes 2 inputs, but got 1"),
        ((1.0, 2), TypeError, "at least one input must be a tensor"),
        ((torch.ones(2), None), TypeError, "input 1 is a NoneType, not a tensor or a real number"),
        ((torch.ones(2), 1j), TypeError, "input 1 is a complex, not"),
        ((torch.ones(2), 2**63), ValueError, "input 1 is an integer that int64 cannot hold"),
        ((torch.ones(2, dtype=torch.cfloat).conj(), 1), TypeError, "input 0 has dtype torch.complex64"),
        ((torch.ones(2).to_sparse(), 1), TypeError, "input 0 is sparse or nested"),
        ((torch.ones(3, 4), torch.ones(3)), ValueError, r"input 1 with shape \(3,\) does not broadcast .* \(3, 4\)"),
        ((torch.ones(2), torch.ones(2, device="meta")), ValueError, "input 1 is on meta, but input 0 is on cpu"),
        ((torch.ones([1] * 9), 1), ValueError, "input 0: rank 9"),
    ],
)
def test_bad_input_is_named(inputs, kind, message):
    with pytest.raises(kind, match=f"weft::swiglu: {message}"):
        swiglu(*inputs)


class Gate(torch.nn.Module):
    def __init__(self, op):
        super().__init__()
        self.op, self.scale = op, torch.nn.Parameter(torch.linspace(-1, 1, 6))

    def forward(self, x):
        return self.op(self.op(self.op(x.sin(), self.scale), 2.5) + 1, 3)


def results_of(model, x):
    y = model(x)
    return y, *torch.autograd.grad(y.square().sum(), (x, *model.parameters()))


@pytest.mark.parametrize("dynamic", [False, True])
def test_it_compiles_as_one_graph(place, dynamic):
    torch.compiler.reset()
    ours, theirs = torch.compile(Gate(swiglu).to(place), fullgraph=True, dynamic=dynamic), Gate(plain_swiglu).to(place)
    for rows in (5, 9) if dynamic else (5,):
        x = torch.randn(6, rows, device=place).t().requires_grad_()
        for got, expected in zip(results_of(ours, x), results_of(theirs, x), strict=True):
            assert_near(got, expected)


def test_a_compiled_function_follows_its_op_and_its_numbers():
    torch.compiler.reset()
    call = torch.compile(lambda op, x, number: op(x, number), fullgraph=True, backend="aot_eager")
    x, pixels = torch.randn(4), torch.tensor([10], dtype=torch.uint8)
    for number in (2, 3, 4, 0.5, 1.5, True):
        assert_near(call(swiglu, x, number), plain_swiglu(x, number))
    assert call(mean, pixels, 20).item() == 15


def test_the_operator_keeps_pytorchs_rules(place):
    a, b = leaves(place, (5, 3), (5,))
    torch.library.opcheck(
        torch.ops.weft._elementwise.default,
        (kernels.quoted(SWIGLU), "tt", [a.detach().t().requires_grad_(), b], [], []),
    )


def test_a_model_can_be_copied_pickled_traced_and_exported():
    model, (x,) = Gate(swiglu), leaves("cpu", (4, 6))
    file = io.BytesIO()
    torch.export.save(torch.export.export(model, (x,)), file)
    file.seek(0)
    exported = torch.export.load(file).module()
    for other in (copy.deepcopy(model), pickle.loads(pickle.dumps(model)), torch.fx.symbolic_trace(model), exported):
        torch.testing.assert_close(results_of(other, x), results_of(model, x), rtol=0, atol=0)


def test_a_node_prints_as_one_line_as_inductors_comments_need():
    for node in torch.fx.symbolic_trace(Gate(swiglu)).graph.nodes:
        assert len(node.format_node().splitlines()) == 1


def test_a_subclass_sees_the_operator():
    a, b = torch.randn(5), torch.randn(5)
    y = swiglu(TwoTensor(a, b), b)
    assert_near(y.a, plain_swiglu(a, b))
    assert_near(y.b, plain_swiglu(b, b))


@pytest.mark.gpu
@pytest.mark.usefixtures("built_for_the_gpu")
class TestOnTheGpu:
    def test_a_cpu_tensor_of_rank_0_may_join_and_gets_its_gradient(self):
        compare(swiglu, plain_swiglu, [torch.rand(40, 9, device="cuda"), torch.tensor(1.5)])
        with pytest.raises(ValueError, match="input 1 is on cpu, but input 0 is on cuda:0"):
            swiglu(torch.ones(2, device="cuda"), torch.ones(2))

    def test_both_passes_run_on_the_current_stream(self):
        def passes(op, a, b):
            y = op(a, b)
            return y, *torch.autograd.grad(y, (a, b), a.detach())

        with torch.cuda.stream(torch.cuda.Stream()):
            a, b = leaves("cuda", (5000, 64), (64,))
            passes(swiglu, a, b)  # Loading a kernel would wait for everything.
            a.detach().fill_(1)
            torch.cuda._sleep(200_000_000)
            a.detach().fill_(2)
            for got, expected in zip(passes(swiglu, a, b), passes(plain_swiglu, a, b), strict=True):
                assert_near(got, expected)

    def test_it_runs_on_the_tensors_device(self):
        if torch.cuda.device_count() < 2:
            pytest.skip("there is one GPU")
        compare(swiglu, plain_swiglu, [torch.randn(shape, device="cuda:1") for shape in ((300, 70), (70,))])
        assert torch.cuda.current_device() == 0

    def test_both_passes_replay_in_a_cuda_graph(self):
        stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
        with torch.cuda.stream(stream):
            model, (x,) = Gate(swiglu).cuda(), leaves("cuda", (50_000, 6))
            results_of(model, x)
        with torch.cuda.graph(graph, stream=stream):
            captured = results_of(model, x)
        for _ in range(2):
            x.detach().normal_()
            graph.replay()
            for got, expected in zip(
                captured, results_of(Gate(plain_swiglu).cuda(), x.detach().requires_grad_()), strict=True
            ):
                assert_near(got, expected)

    def test_the_compiler_may_capture_it(self):
        torch.compiler.reset()
        ours, theirs = (
            torch.compile(Gate(swiglu).cuda(), fullgraph=True, mode="reduce-overhead"),
            Gate(plain_swiglu).cuda(),
        )
        for _ in range(4):  # It warms up, records, and then replays.
            torch.compiler.cudagraph_mark_step_begin()
            (x,) = leaves("cuda", (100, 6))
            for got, expected in zip(results_of(ours, x), results_of(theirs, x), strict=True):
                assert_near(got, expected)
