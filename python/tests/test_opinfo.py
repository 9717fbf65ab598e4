"""PyTorch's own samples for its norms, under `enable` and through weft.torch's functions."""

import pytest
import torch
from support import TOLERANCE, enabled
from torch.utils._pytree import tree_leaves, tree_map_only

import weft.torch

FUNCTIONS = [f"nn.functional.{name}_norm" for name in ("batch", "layer", "rms", "group", "instance")]
KERNELS = ["native_batch_norm", "_native_batch_norm_legit", "native_layer_norm"]


@pytest.fixture(scope="module")
def database():
    pytest.importorskip("expecttest")
    from torch.testing._internal.common_methods_invocations import op_db

    return op_db


def outcome(function, sample, dtype):
    """The output, its gradients, and the arguments afterwards. The inputs keep their values in a wider dtype."""

    def copied(one):
        twin = torch.empty_strided(one.shape, one.stride(), dtype=dtype, device=one.device)
        return twin.copy_(one.detach()).requires_grad_(one.requires_grad)

    args, kwargs = tree_map_only(torch.Tensor, copied, ((sample.input, *sample.args), sample.kwargs))
    tensors = [one for one in tree_leaves((args, kwargs)) if torch.is_tensor(one)]
    y = tree_leaves(function(*args, **kwargs))[0]
    dy = torch.arange(y.numel(), device=y.device).mul(7).remainder(11).sub(5).div(4).view(y.shape).to(dtype)
    leaves = [one for one in tensors if one.requires_grad]
    return [y, *torch.autograd.grad(y, leaves, dy, allow_unused=True, materialize_grads=True), *tensors]


def assert_no_worse(got, theirs, exact, dtype):
    """Many samples have groups of one or two, which magnify rounding for PyTorch too."""
    for ours, other, right in zip(got, theirs, exact, strict=True):
        assert (ours.shape, ours.dtype) == (other.shape, other.dtype)
        if right.numel() and right.isfinite().all():
            slack = TOLERANCE[dtype] * max(right.abs().max(), 1) + 4 * (other - right).abs().max()
            assert (ours - right).abs().max() <= slack


@pytest.mark.parametrize("name", FUNCTIONS + KERNELS)
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32])
def test_the_samples(database, weft_device, name, dtype):
    taken = 0
    for info in (one for one in database if one.name == name and (weft_device == "cuda" or not one.variant_test_name)):
        for given in info.sample_inputs(weft_device, dtype, requires_grad=True):
            for sample in (given, given.noncontiguous()):
                if weft_device == "cpu" and sample.input.numel() == 0:
                    continue  # On the CPU, PyTorch's RMS norm has no backward kernel to fall back on.
                theirs, exact = outcome(info, sample, dtype), outcome(info, sample, torch.float64)
                with enabled() as calls:
                    got = outcome(info, sample, dtype)
                taken += calls()
                assert_no_worse(got, theirs, exact, dtype)
                assert weft_device == "cpu" or got[0].stride() == theirs[0].stride()
                if name in FUNCTIONS and sample.kwargs.get("eps", 0) >= 0:
                    ours = getattr(weft.torch, name.rpartition(".")[2])
                    # With cuDNN, PyTorch loses the update of running statistics that are not contiguous.
                    count = None if sample is given else 1 + sum(one.is_leaf and one.requires_grad for one in theirs)
                    assert_no_worse(outcome(ours, sample, dtype)[:count], theirs[:count], exact[:count], dtype)
    assert taken >= 10


@pytest.mark.parametrize("name", FUNCTIONS + KERNELS)
def test_the_samples_that_must_fail(database, weft_device, name):
    info = next(one for one in database if one.name == name)
    if info.error_inputs_func is None:
        pytest.skip("PyTorch has none")
    for case in info.error_inputs(weft_device):
        sample = case.sample_input
        with enabled(), pytest.raises(case.error_type, match=case.error_regex):
            info(sample.input, *sample.args, **sample.kwargs)
