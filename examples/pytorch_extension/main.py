"""Runs the extension's operators beside PyTorch's own. Usage: main.py LIBRARY gpu|host"""

import sys
from collections.abc import Callable, Sequence

import skimage.data
import torch
from torch import Tensor
from torch.nn import functional

ops = torch.ops.weft_example
Op = Callable[..., Tensor]
TOLERANCE = {torch.float64: 1e-10, torch.float32: 2e-5, torch.float16: 2e-3, torch.bfloat16: 2e-2}


def compare(name: str, ours: Op, theirs: Op, inputs: Sequence[Tensor], state: Sequence[Tensor] = ()) -> None:
    """Checks the result, each input's gradient and the updated state against PyTorch's in fp64."""
    dy = torch.randn_like(inputs[0], memory_format=torch.contiguous_format)

    def run(op: Op, convert: Op) -> list[Tensor]:
        leaves = [convert(x).requires_grad_() for x in inputs]
        updated = [convert(x) for x in state]
        y = op(*leaves, *updated)
        return [y.detach(), *torch.autograd.grad(y, leaves, convert(dy)), *updated]

    dtype = inputs[0].dtype
    for got, expected in zip(run(ours, torch.clone), run(theirs, lambda x: x.double().clone()), strict=True):
        slack = TOLERANCE[dtype] * float(expected.abs().max())
        torch.testing.assert_close(got.double(), expected, rtol=0, atol=slack)
    print(f"  {name}, {dtype}: agrees with PyTorch in fp64")


def activations(device: str) -> Tensor:
    """scikit-image's sample photographs, through a convolution."""
    photographs = [skimage.data.astronaut(), skimage.data.chelsea(), skimage.data.coffee(), skimage.data.rocket()]
    batch = torch.stack([torch.from_numpy(image[:299, :299]).permute(2, 0, 1) for image in photographs]) / 255
    with torch.no_grad():
        result: Tensor = torch.nn.Conv2d(3, 24, 7, stride=2)(batch)
    return result.to(device)


def torch_batch_norm(x: Tensor, weight: Tensor, bias: Tensor, mean: Tensor, var: Tensor) -> Tensor:
    return functional.batch_norm(x, mean, var, weight, bias, training=True)


def run_all(device: str) -> None:
    torch.manual_seed(0)
    features = activations(device)
    for dtype in TOLERANCE:
        a = torch.randn(700, 300, device=device, dtype=dtype).t()
        compare("broadcast_sum", ops.broadcast_sum, torch.add, [a, a[0].clone()])
        compare("square3", ops.square3, lambda x: 3 * x * x, [a])
        weight, bias, mean, var = torch.rand(4, 24, device=device, dtype=torch.promote_types(dtype, torch.float32))
        for layout in (torch.contiguous_format, torch.channels_last):
            x = features.to(dtype).contiguous(memory_format=layout)
            compare(f"batch_norm, {layout}", ops.batch_norm, torch_batch_norm, [x, weight, bias], [mean, var])

    x = torch.full((5000, 5000), 3.0, device=device, requires_grad=True)
    # After `autograd.grad`, PyTorch's own thread may still hold the result at exit, and then aborts the process.
    ops.square3(x).mean().backward()
    torch.testing.assert_close(x.grad, torch.full_like(x, 7.2e-07), rtol=1e-6, atol=0)
    print("  the gradient of mean(3 x^2) at x = 3 is 7.2e-07")


def main(library: str, executor: str) -> int:
    torch.ops.load_library(library)
    if executor == "host":
        run_all("cpu")
    elif torch.cuda.is_available():
        with torch.cuda.stream(torch.cuda.Stream()):  # The operators follow PyTorch's current stream.
            run_all("cuda")
    else:
        print("this PyTorch has no GPU")
        return 77
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
