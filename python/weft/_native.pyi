from collections.abc import Sequence
from typing import Any, Literal, Protocol, TypeAlias

class _DLPackArray(Protocol):
    def __dlpack__(self, *args: Any, **kwargs: Any) -> Any: ...

class _CudaArray(Protocol):
    @property
    def __cuda_array_interface__(self) -> Any: ...

_Array: TypeAlias = _DLPackArray | _CudaArray

__version__: str

def add(a: _Array, b: _Array, output: _Array, *, stream: object = None) -> None: ...
def batch_norm_apply(
    input: _Array,
    output: _Array,
    *,
    weight: _Array | None = None,
    bias: _Array | None = None,
    running_mean: _Array | None = None,
    running_var: _Array | None = None,
    save_mean: _Array | None = None,
    save_invstd: _Array | None = None,
    momentum: float = 0.1,
    eps: float = 1e-05,
    channel_axis: int = 1,
    residual: _Array | None = None,
    activation: Literal["relu"] | None = None,
    stream: object = None,
) -> None: ...
def batch_norm_apply_gradient(
    grad_output: _Array,
    input: _Array,
    totals: _Array,
    *,
    weight: _Array | None = None,
    running_mean: _Array | None = None,
    running_var: _Array | None = None,
    save_mean: _Array | None = None,
    save_invstd: _Array | None = None,
    grad_input: _Array | None = None,
    grad_weight: _Array | None = None,
    grad_bias: _Array | None = None,
    training: bool = True,
    eps: float = 1e-05,
    channel_axis: int = 1,
    bias: _Array | None = None,
    output: _Array | None = None,
    grad_residual: _Array | None = None,
    activation: Literal["relu"] | None = None,
    stream: object = None,
) -> None: ...
def batch_norm_backward(
    grad_output: _Array,
    input: _Array,
    *,
    weight: _Array | None = None,
    running_mean: _Array | None = None,
    running_var: _Array | None = None,
    save_mean: _Array | None = None,
    save_invstd: _Array | None = None,
    grad_input: _Array | None = None,
    grad_weight: _Array | None = None,
    grad_bias: _Array | None = None,
    training: bool = True,
    eps: float = 1e-05,
    channel_axis: int = 1,
    bias: _Array | None = None,
    output: _Array | None = None,
    grad_residual: _Array | None = None,
    activation: Literal["relu"] | None = None,
    stream: object = None,
) -> None: ...
def batch_norm_eval(
    input: _Array,
    output: _Array,
    *,
    weight: _Array | None = None,
    bias: _Array | None = None,
    running_mean: _Array | None = None,
    running_var: _Array | None = None,
    eps: float = 1e-05,
    channel_axis: int = 1,
    residual: _Array | None = None,
    activation: Literal["relu"] | None = None,
    stream: object = None,
) -> None: ...
def batch_norm_local_gradient_sums(
    grad_output: _Array,
    input: _Array,
    local: _Array,
    *,
    weight: _Array | None = None,
    running_mean: _Array | None = None,
    running_var: _Array | None = None,
    save_mean: _Array | None = None,
    save_invstd: _Array | None = None,
    grad_input: _Array | None = None,
    grad_weight: _Array | None = None,
    grad_bias: _Array | None = None,
    training: bool = True,
    eps: float = 1e-05,
    channel_axis: int = 1,
    bias: _Array | None = None,
    output: _Array | None = None,
    grad_residual: _Array | None = None,
    activation: Literal["relu"] | None = None,
    stream: object = None,
) -> None: ...
def batch_norm_local_statistics(
    input: _Array,
    output: _Array,
    local: _Array,
    *,
    weight: _Array | None = None,
    bias: _Array | None = None,
    running_mean: _Array | None = None,
    running_var: _Array | None = None,
    save_mean: _Array | None = None,
    save_invstd: _Array | None = None,
    momentum: float = 0.1,
    eps: float = 1e-05,
    channel_axis: int = 1,
    residual: _Array | None = None,
    activation: Literal["relu"] | None = None,
    stream: object = None,
) -> None: ...
def batch_norm_merge_statistics(
    input: _Array,
    output: _Array,
    gathered: _Array,
    *,
    weight: _Array | None = None,
    bias: _Array | None = None,
    running_mean: _Array | None = None,
    running_var: _Array | None = None,
    save_mean: _Array | None = None,
    save_invstd: _Array | None = None,
    momentum: float = 0.1,
    eps: float = 1e-05,
    channel_axis: int = 1,
    residual: _Array | None = None,
    activation: Literal["relu"] | None = None,
    stream: object = None,
) -> None: ...
def batch_norm_train(
    input: _Array,
    output: _Array,
    *,
    weight: _Array | None = None,
    bias: _Array | None = None,
    running_mean: _Array | None = None,
    running_var: _Array | None = None,
    save_mean: _Array | None = None,
    save_invstd: _Array | None = None,
    momentum: float = 0.1,
    eps: float = 1e-05,
    channel_axis: int = 1,
    residual: _Array | None = None,
    activation: Literal["relu"] | None = None,
    stream: object = None,
) -> None: ...
def copy(input: _Array, output: _Array, *, stream: object = None) -> None: ...
def divide(a: _Array, b: _Array, output: _Array, *, stream: object = None) -> None: ...
def gpu_available() -> bool: ...
def group_norm(
    input: _Array,
    output: _Array,
    *,
    weight: _Array | None = None,
    bias: _Array | None = None,
    save_mean: _Array | None = None,
    save_invstd: _Array | None = None,
    eps: float = 1e-05,
    groups: int = 1,
    channel_axis: int = 1,
    activation: Literal["silu"] | None = None,
    stream: object = None,
) -> None: ...
def group_norm_backward(
    grad_output: _Array,
    input: _Array,
    *,
    weight: _Array | None = None,
    save_mean: _Array | None = None,
    save_invstd: _Array | None = None,
    grad_input: _Array | None = None,
    grad_weight: _Array | None = None,
    grad_bias: _Array | None = None,
    groups: int = 1,
    channel_axis: int = 1,
    bias: _Array | None = None,
    activation: Literal["silu"] | None = None,
    stream: object = None,
) -> None: ...
def instance_norm(
    input: _Array,
    output: _Array,
    *,
    weight: _Array | None = None,
    bias: _Array | None = None,
    save_mean: _Array | None = None,
    save_invstd: _Array | None = None,
    eps: float = 1e-05,
    channel_axis: int = 1,
    stream: object = None,
) -> None: ...
def instance_norm_backward(
    grad_output: _Array,
    input: _Array,
    *,
    weight: _Array | None = None,
    save_mean: _Array | None = None,
    save_invstd: _Array | None = None,
    grad_input: _Array | None = None,
    grad_weight: _Array | None = None,
    grad_bias: _Array | None = None,
    channel_axis: int = 1,
    stream: object = None,
) -> None: ...
def layer_norm(
    input: _Array,
    output: _Array,
    *,
    weight: _Array | None = None,
    bias: _Array | None = None,
    save_mean: _Array | None = None,
    save_invstd: _Array | None = None,
    eps: float = 1e-05,
    normalized_axes: int = 1,
    stream: object = None,
) -> None: ...
def layer_norm_backward(
    grad_output: _Array,
    input: _Array,
    *,
    weight: _Array | None = None,
    save_mean: _Array | None = None,
    save_invstd: _Array | None = None,
    grad_input: _Array | None = None,
    grad_weight: _Array | None = None,
    grad_bias: _Array | None = None,
    normalized_axes: int = 1,
    stream: object = None,
) -> None: ...
def mean(
    input: _Array,
    output: _Array,
    *,
    axes: Sequence[int] | None = None,
    stream: object = None,
) -> None: ...
def multiply(a: _Array, b: _Array, output: _Array, *, stream: object = None) -> None: ...
def relu(input: _Array, output: _Array, *, stream: object = None) -> None: ...
def rms_norm(
    input: _Array,
    output: _Array,
    *,
    weight: _Array | None = None,
    save_invstd: _Array | None = None,
    eps: float = 1e-05,
    normalized_axes: int = 1,
    stream: object = None,
) -> None: ...
def rms_norm_backward(
    grad_output: _Array,
    input: _Array,
    *,
    weight: _Array | None = None,
    save_invstd: _Array | None = None,
    grad_input: _Array | None = None,
    grad_weight: _Array | None = None,
    normalized_axes: int = 1,
    stream: object = None,
) -> None: ...
def subtract(a: _Array, b: _Array, output: _Array, *, stream: object = None) -> None: ...
def sum(
    input: _Array,
    output: _Array,
    *,
    axes: Sequence[int] | None = None,
    stream: object = None,
) -> None: ...
def _kernel_table(tensor_type: type, /) -> object: ...
