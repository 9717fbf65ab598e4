"""Arrays of several GPU libraries in one call, and the order between their streams."""

import numpy as np
import pytest
import torch
from support import all_cached_memory

import weft

pytestmark = pytest.mark.gpu
SLOW = 200_000_000  # cycles


class Described:
    """Has only `__cuda_array_interface__`."""

    def __init__(self, tensor, stream=None):
        self.tensor = tensor
        self.__cuda_array_interface__ = {**tensor.__cuda_array_interface__, "version": 3, "stream": stream}


def zeros():
    x, total = torch.zeros(1024, device="cuda"), torch.zeros((), device="cuda")
    weft.sum(x, total)  # Loading a kernel would wait for everything.
    x.fill_(0).clone()
    torch.cuda._sleep(1)
    torch.cuda.synchronize()
    return x, total


def test_it_runs_on_the_current_stream_of_pytorch():
    x, total = zeros()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(SLOW)
        x.fill_(3)
        weft.sum(x, total)
        assert total.item() == 3072


def test_another_stream_is_ordered_both_ways():
    x, total = zeros()
    other = torch.cuda.Stream()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(SLOW)
        x.fill_(3)
        with torch.cuda.stream(other):
            torch.cuda._sleep(SLOW // 2)
        weft.sum(x, total, stream=other)
        assert total.item() == 3072
        with torch.cuda.stream(other):
            torch.cuda._sleep(SLOW)
        weft.sum(x[:10], total, stream=other.cuda_stream)
        assert total.item() == 30


def test_the_stream_of_a_cuda_array_interface_is_awaited():
    x, total = zeros()
    producer = torch.cuda.Stream()
    with torch.cuda.stream(producer):
        torch.cuda._sleep(SLOW)
        x.fill_(3)
    with torch.cuda.stream(torch.cuda.Stream()):
        weft.sum(Described(x[::2], producer.cuda_stream), total)
        assert total.item() == 1536


def test_cupy_on_its_own_stream_writes_to_pytorch():
    cupy = pytest.importorskip("cupy")
    x, total = zeros()
    with cupy.cuda.Stream(non_blocking=True) as stream:
        ones = cupy.ones(1024, cupy.float32)
        with torch.cuda.stream(torch.cuda.ExternalStream(stream.ptr)):
            torch.cuda._sleep(SLOW)
        ones *= 3
        weft.add(ones[::-1], x, x)
        weft.sum(x, total, stream=stream)
    assert total.item() == 3072


def test_a_jax_array_is_kept_until_the_kernel_is_done(monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    jnp = pytest.importorskip("jax.numpy")
    _, total = zeros()
    jnp.full(1024, 5, jnp.float32).block_until_ready()
    stream = torch.cuda.Stream()
    with torch.cuda.stream(stream):
        torch.cuda._sleep(SLOW)
        weft.sum(jnp.full(1024, 3, jnp.float32), total, stream=stream)
        others = [jnp.full(1024, 5, jnp.float32).block_until_ready() for _ in range(8)]
        assert total.item() == 3072
    assert float(others[0].sum()) == 5120


def test_scratch_comes_from_pytorch_on_its_own_stream():
    x, total, other = torch.ones(2**24, device="cuda"), torch.zeros((), device="cuda"), torch.cuda.Stream()

    def allocations():
        return [torch.cuda.memory_stats()[f"allocation.all.{kind}"] for kind in ("allocated", "freed")]

    before = allocations()
    weft.sum(x, total)
    assert allocations() == [count + 1 for count in before]
    assert total.item() == 2**24
    weft.mean(x, total, stream=other)
    assert allocations() == [count + 1 for count in before]
    assert total.item() == 1


def test_a_failed_allocation_in_pytorch_writes_nothing():
    x, mean, var = torch.rand(2, 2**22, device="cuda"), *torch.ones(2, 2**22, device="cuda")
    y, _held = torch.zeros_like(x), all_cached_memory()
    torch.cuda.set_per_process_memory_fraction(0.0)
    try:
        with pytest.raises(torch.OutOfMemoryError, match=r"weft::batch_norm_eval: allocating scratch .* out of memory"):
            weft.batch_norm_eval(x, y, running_mean=mean, running_var=var)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert not y.any()
    weft.batch_norm_eval(x, y, running_mean=mean, running_var=var, eps=0)
    assert torch.equal(y, x - 1)


def test_host_and_gpu_arrays_do_not_mix():
    x, _ = zeros()
    with pytest.raises(ValueError, match="weft::add: b: the tensor is on the CPU"):
        weft.add(x, np.ones(1024, np.float32), x)
    with pytest.raises(ValueError, match="weft::add: b: the tensor is on CUDA device 0"):
        weft.add(np.ones(1024, np.float32), x, x)
