"""Norms by cuDNN's graph API. It needs the package nvidia-cudnn-frontend, and has no group norm."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import Any

import cudnn
import torch
from cudnn_legacy import UnsupportedError
from torch import Tensor

PLANS = 3  # the first that its heuristics offer
Node = Any
Source = Callable[[Sequence[Tensor], Sequence[Tensor]], Tensor]  # from a call's outputs and inputs


@cache
def handle() -> object:
    return cudnn.create_handle()


class Graph:
    """It is described with one set of a case's tensors, and runs on any. To cuDNN they all have four axes."""

    def __init__(self, outputs: Sequence[Tensor], inputs: Sequence[Tensor]) -> None:
        self.outputs, self.inputs = outputs, inputs
        full = cudnn.data_type.FLOAT
        self.ops = cudnn.pygraph(intermediate_data_type=full, compute_data_type=full, handle=handle())
        self.sources: list[tuple[Node, Source]] = []

    def _tensor(self, shape: Sequence[int], dtype: torch.dtype, source: Source) -> Node:
        n, c, h, w = (*shape, 1, 1, 1)[:4]
        node = self.ops.tensor(dim=[n, c, h, w], stride=[c * h * w, 1, c * w, c], data_type=dtype)
        self.sources.append((node, source))
        return node

    def data(self, place: int) -> Node:
        """An input whose first axis is the samples."""
        return self._tensor(self.inputs[place].shape, self.inputs[place].dtype, lambda _, inputs: inputs[place])

    def vector(self, place: int) -> Node:
        """An input along the channels."""
        return self._tensor((1, *self.inputs[place].shape), self.inputs[place].dtype, lambda _, inputs: inputs[place])

    def signs(self, place: int) -> Node:
        """Where an input is positive, with a bit for each element, as cuDNN's forward call would leave it."""

        @cache
        def packed(y: Tensor) -> Tensor:
            values = 2 ** torch.arange(8, device=y.device, dtype=torch.uint8)
            return ((y.movedim(1, -1) > 0).view(-1, 8) * values).sum(1, dtype=torch.uint8)

        return self._tensor(self.inputs[place].shape, torch.bool, lambda _, inputs: packed(inputs[place]))

    def scalar(self, value: float) -> Node:
        held = torch.full((1, 1, 1, 1), value)
        self.sources.append((self.ops.tensor_like(held), lambda *_: held))
        return self.sources[-1][0]

    def results(self, *nodes: Node) -> None:
        for place, node in enumerate(nodes):
            self._store(node, self.outputs[place].dtype, partial(lambda i, outputs, _: outputs[i], place))

    def saves(self, node: Node, place: int) -> None:
        """The node replaces that input, as weft's statistics do."""
        self._store(node, self.inputs[place].dtype, lambda _, inputs: inputs[place])

    def keeps(self, node: Node, like: Tensor, dtype: torch.dtype) -> None:
        spare = torch.empty_like(like, dtype=dtype)
        self._store(node, dtype, lambda *_: spare)

    def _store(self, node: Node, dtype: torch.dtype, source: Source) -> None:
        node.set_output(True).set_data_type(dtype)
        self.sources.append((node, source))

    def plans(self) -> Iterator[int]:
        self.ops.validate()
        self.ops.build_operation_graph()
        self.ops.create_execution_plans([cudnn.heur_mode.A, cudnn.heur_mode.FALLBACK])
        self.ops.check_support()
        for plan in range(self.ops.get_execution_plan_count()):
            try:
                self.ops.build_plan_at_index(plan)
            except (RuntimeError, cudnn.cudnnGraphNotSupportedError):
                continue
            yield plan

    def run(self, plan: int, workspace: Tensor, outputs: Sequence[Tensor], inputs: Sequence[Tensor]) -> None:
        cudnn.set_stream(handle=handle(), stream=torch.cuda.current_stream().cuda_stream)
        addresses = {node.get_uid(): source(outputs, inputs).data_ptr() for node, source in self.sources}
        self.ops.execute_plan_at_index(addresses, workspace, plan, handle=handle())


def batch_norm(g: Graph, fused: bool) -> None:
    y, mean, invstd, *running = g.ops.batchnorm(
        input=g.data(0),
        scale=g.vector(1),
        bias=g.vector(2),
        in_running_mean=g.vector(3),
        in_running_var=g.vector(4),
        epsilon=g.scalar(1e-5),
        momentum=g.scalar(0.1),
    )
    for node in (mean, invstd, *running):
        g.keeps(node, g.inputs[1], torch.float32)
    if fused:
        y = g.ops.relu(input=g.ops.add(a=y, b=g.data(7)))
        g.keeps(g.ops.cmp_gt(input=y, comparison=g.scalar(0.0)), g.inputs[0], torch.bool)
    g.results(y)


def batch_norm_backward(g: Graph, fused: bool) -> None:
    dy = g.ops.mul(a=g.data(7), b=g.signs(8)) if fused else g.data(7)
    found = g.ops.batchnorm_backward(
        grad=dy, input=g.data(0), scale=g.vector(1), mean=g.vector(5), inv_variance=g.vector(6)
    )
    g.results(*found, *([dy] if fused else []))


def layer_norm(g: Graph) -> None:
    y, mean, invstd = g.ops.layernorm(
        norm_forward_phase=cudnn.norm_forward_phase.TRAINING,
        input=g.data(0),
        scale=g.vector(1),
        bias=g.vector(2),
        epsilon=g.scalar(1e-5),
    )
    g.results(y)
    g.saves(mean, 3)
    g.saves(invstd, 4)


def rms_norm(g: Graph, adds: bool) -> None:
    x = g.ops.add(a=g.data(0), b=g.data(5)) if adds else g.data(0)
    y, invstd = g.ops.rmsnorm(
        norm_forward_phase=cudnn.norm_forward_phase.TRAINING, input=x, scale=g.vector(1), epsilon=g.scalar(1e-5)
    )
    g.results(y, *([x] if adds else []))
    g.saves(invstd, 4)


def row_norm_backward(g: Graph, centered: bool) -> None:
    common = {"grad": g.data(5), "input": g.data(0), "scale": g.vector(1), "inv_variance": g.data(4)}
    if centered:
        g.results(*g.ops.layernorm_backward(mean=g.data(3), **common))
    else:
        g.results(*g.ops.rmsnorm_backward(has_dbias=False, **common)[:2])


OPS: dict[str, Callable[[Graph], None]] = {
    "bn_train": partial(batch_norm, fused=False),
    "fused_train": partial(batch_norm, fused=True),
    "bn_backward": partial(batch_norm_backward, fused=False),
    "fused_backward": partial(batch_norm_backward, fused=True),
    "layer_norm": layer_norm,
    "rms_norm": partial(rms_norm, adds=False),
    "add_rms_norm": partial(rms_norm, adds=True),
    "layer_norm_backward": partial(row_norm_backward, centered=True),
    "rms_norm_backward": partial(row_norm_backward, centered=False),
}


def ways(op: str, outputs: Sequence[Tensor], inputs: Sequence[Tensor]) -> list[Callable[..., None]]:
    """One for each of its best plans. There are none unless the channels are adjacent."""
    if op not in OPS or inputs[0].dim() > 4 or inputs[0].stride(1) != 1:
        return []
    graph = Graph(outputs, inputs)
    try:
        OPS[op](graph)
        plans = [plan for _, plan in zip(range(PLANS), graph.plans(), strict=False)]
    except (RuntimeError, cudnn.cudnnGraphNotSupportedError) as refusal:
        raise UnsupportedError(str(refusal)) from refusal
    sizes = [max(1, graph.ops.get_workspace_size_plan_at_index(plan)) for plan in plans]
    workspace = torch.empty(max(sizes, default=0), dtype=torch.uint8, device="cuda")
    return [partial(graph.run, plan, workspace) for plan in plans]
