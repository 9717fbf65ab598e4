"""Uses weft and another GPU library in one fresh process. Usage: neighbours.py LIBRARY weft|other [own_op]

The second argument says which of the two touches the GPU first, and with the third, weft runs a user's op in PyTorch.
Starting a library gives three functions: one puts a NumPy array on the GPU, one fetches it back, and one checks the
library's own kernels.
"""

import ctypes
import sys

import numpy as np

import weft


def check(status):
    assert status == 0, f"a driver call gave {status}"


class DriverArray:
    """Memory of the current context, with nothing but the driver."""

    cuda = None

    def __init__(self, values):
        DriverArray.cuda = self.cuda or ctypes.CDLL("libcuda.so.1")
        self.values, self.address = values.copy(), ctypes.c_uint64()
        check(self.cuda.cuMemAlloc_v2(ctypes.byref(self.address), ctypes.c_size_t(values.nbytes)))
        check(
            self.cuda.cuMemcpyHtoD_v2(self.address, ctypes.c_void_p(values.ctypes.data), ctypes.c_size_t(values.nbytes))
        )
        self.__cuda_array_interface__ = {"shape": values.shape, "typestr": "<f4", "data": (self.address.value, False)}

    def get(self):
        to = ctypes.c_void_p(self.values.ctypes.data)
        check(self.cuda.cuMemcpyDtoH_v2(to, self.address, ctypes.c_size_t(self.values.nbytes)))
        return self.values


def current_context():
    context = ctypes.c_void_p()
    check(ctypes.CDLL("libcuda.so.1").cuCtxGetCurrent(ctypes.byref(context)))
    return context.value


def use_primary_context():
    cuda, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
    check(cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0))
    check(cuda.cuCtxSetCurrent(context))


def check_weft(put, get):
    """These take a cluster, and teams that meet in scratch memory."""
    for shape in ((4096, 64), (60_000, 64)):
        values = np.random.default_rng(0).normal(3, 2, shape).astype(np.float32)
        x = put(values)
        context = current_context()
        weft.batch_norm_train(x, x)
        assert current_context() == context
        exact = values.astype(np.float64)
        np.testing.assert_allclose(get(x), (exact - exact.mean(0)) / np.sqrt(exact.var(0) + 1e-5), atol=1e-4)


def check_own_op(device="cuda"):
    """The gradient of mean(3 x^2) is 6 x / 5000^2."""
    import torch

    import weft.torch

    square3 = weft.torch.elementwise("template <class T> T square3(T x) { return 3 * x * x; }")
    x = torch.full((5000, 5000), 3.0, device=device, requires_grad=True)
    y = square3(x)
    y.mean().backward()
    assert bool((y == 27).all())
    torch.testing.assert_close(x.grad, torch.full_like(x, 7.2e-07), rtol=1e-6, atol=0)


def start_torch():
    import torch

    def own_work():
        x = torch.arange(1000.0, device="cuda")
        print(x[:3])
        assert x.sum().item() == 499_500

    return lambda values: torch.from_numpy(values).cuda(), lambda x: x.cpu().numpy(), own_work


def start_cupy():
    import cupy

    def own_work():
        assert int(cupy.arange(1000).sum()) == 499_500

    return cupy.asarray, cupy.asnumpy, own_work


def start_pycuda():
    """It makes a context of its own."""
    import pycuda.autoinit  # noqa: F401
    from pycuda import gpuarray

    def own_work():
        assert (2 * gpuarray.to_gpu(np.arange(1000, dtype=np.float32))).get().sum() == 999_000

    return gpuarray.to_gpu, lambda x: x.get(), own_work


def start_taichi():
    """Its arrays have neither protocol, so weft gets memory from whichever context Taichi leaves current."""
    import taichi

    taichi.init(arch=taichi.cuda, enable_fallback=False, offline_cache=False)

    @taichi.kernel
    def count(x: taichi.types.ndarray()):
        for i in x:
            x[i] = i

    def own_work():
        x = taichi.ndarray(taichi.f32, 1000)
        count(x)
        assert x.to_numpy().sum() == 499_500

    return DriverArray, DriverArray.get, own_work


def start_driver():
    """A library with a context of its own, where PyCUDA is not installed."""
    cuda, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
    check(cuda.cuInit(0))
    check(cuda.cuCtxCreate_v2(ctypes.byref(context), 0, 0))

    def own_work():
        assert current_context() == context.value
        assert DriverArray(np.arange(1000, dtype=np.float32)).get().sum() == 499_500

    return DriverArray, DriverArray.get, own_work


def main(library, first, own_op=None):
    if first == "weft" and own_op:
        check_own_op()
    elif first == "weft":
        # Before anything is allocated, and before any context exists.
        nothing = {"shape": (0,), "typestr": "<f4", "data": (0, False)}
        empty = type("Empty", (), {"__cuda_array_interface__": nothing})()
        weft.relu(empty, empty)
        use_primary_context()
        check_weft(DriverArray, DriverArray.get)
    put, get, own_work = globals()[f"start_{library}"]()
    for _ in range(2):  # Each round allocates after the other's kernels have run.
        own_work()
        if own_op:
            check_own_op()
        else:
            check_weft(put, get)
    own_work()
    print("both work")


if __name__ == "__main__":
    main(*sys.argv[1:])
