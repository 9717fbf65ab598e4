"""The array functions see what a PyTorch tensor is beyond its memory."""

import pytest
import torch
from torch.testing._internal.two_tensor import TwoTensor

import weft

pytestmark = pytest.mark.parametrize("place", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])


def test_a_negated_tensor_is_read_and_written_by_its_values(place):
    negated, out = torch.tensor([1j, 2j], device=place).conj().imag, torch.zeros(2, device=place)
    weft.copy(negated, out)
    assert out.tolist() == [-1, -2]
    weft.layer_norm(negated, out, eps=0)
    assert out.tolist() == [1, -1]
    weft.add(negated, out, negated)
    assert negated.is_neg()
    assert negated.tolist() == [0, -3]


def test_a_zero_with_no_memory_is_an_input_only(place):
    zero, out = torch._efficientzerotensor(4, device=place)[1:], torch.full((3,), 5.0, device=place)
    with pytest.raises(ValueError, match="weft::copy: output: the tensor is a zero with no memory"):
        weft.copy(out, zero)
    weft.copy(zero, out)
    assert out.tolist() == [0, 0, 0]


def test_a_subclass_without_elements_is_refused(place):
    x = torch.ones(4, device=place)
    with pytest.raises(TypeError, match=r"weft::copy: input: .*TwoTensor is a tensor subclass"):
        weft.copy(TwoTensor(x, x)[1:], x[1:])


def test_autograd_sees_a_write(place):
    x, scale = torch.ones(2, device=place, requires_grad=True), torch.tensor([3.0, 5], device=place)
    y = x * scale
    weft.multiply(scale, scale, scale)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()


def test_only_what_was_written_gets_a_new_version(place):
    x, y, weight, mean, var = (torch.rand(shape, device=place) for shape in ((5, 3), (5, 3), 3, 3, 3))
    with pytest.raises(ValueError, match="weight"):
        weft.batch_norm_train(x, y, weight=x, running_mean=mean, running_var=var)
    weft.batch_norm_train(x, y[:], weight=weight, running_mean=mean, running_var=var)
    assert [one._version for one in (x, y, weight, mean, var)] == [0, 1, 0, 1, 1]
    with torch.inference_mode():
        out = torch.empty_like(x)
        weft.copy(x, out)
    assert torch.equal(out, x)
