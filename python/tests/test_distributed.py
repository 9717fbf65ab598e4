"""Real processes over Gloo, against one process on the joined batch."""

import copy
import datetime

import pytest
import torch
from networks import residual_network
from support import assert_near, randomized
from torch import distributed, nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor.parallel import SequenceParallel, parallelize_module
from torch.nn import functional

import weft.torch
from weft.torch import _operators

RANKS = 2


def check_sync_batch_norm(rank, device, sizes, group=None, compiled=False, activation=None, **settings):
    theirs = randomized(nn.BatchNorm1d(3, **settings)).to(device)
    ours = weft.torch.SyncBatchNorm.convert_sync_batchnorm(copy.deepcopy(theirs), group)
    if compiled:
        ours.compile(fullgraph=True, backend="aot_eager")
    for _ in range(2):
        x, residual, dy = torch.randn(3, sum(sizes), 3, 5, device=device).unbind()
        whole = [one.clone().requires_grad_() for one in (x, residual)]
        own = [one.split(sizes)[rank].clone().requires_grad_() for one in (x, residual)]
        normed = theirs(whole[0])
        expected = getattr(functional, activation)(normed) + whole[1] if activation else (normed + whole[1]).relu()
        expected.backward(dy)
        y = ours(own[0], activation=activation) + own[1] if activation else ours(own[0], residual=own[1], relu=True)
        y.backward(dy.split(sizes)[rank])
        for got, joined in ((y, expected), (own[0].grad, whole[0].grad), (own[1].grad, whole[1].grad)):
            assert_near(got, joined.split(sizes)[rank])
    for name in ("running_mean", "running_var"):
        assert_near(getattr(ours, name), getattr(theirs, name))
    for one, other in zip(ours.parameters(), theirs.parameters(), strict=True):
        distributed.all_reduce(one.grad)
        assert_near(one.grad, other.grad)


def check_data_parallel(rank, device):
    theirs = randomized(residual_network()).double().to(device)
    ours = weft.torch.convert(copy.deepcopy(theirs), fuse=True)
    x = torch.randn(RANKS, 4, 1, 8, 8, dtype=torch.float64, device=device)
    parallel = nn.parallel.DistributedDataParallel(ours)
    for _ in range(2):
        parallel(x[rank]).square().sum().backward()
        for part in x:
            (theirs(part).square().sum() / RANKS).backward()
    for one, other in zip(ours.parameters(), theirs.parameters(), strict=True):
        assert_near(one.grad, other.grad, torch.float64)


def check_sequence_parallel():
    mesh = init_device_mesh("cpu", (RANKS,))
    for theirs in (randomized(nn.LayerNorm(6)), randomized(nn.RMSNorm(6))):
        ours = parallelize_module(weft.torch.convert(copy.deepcopy(theirs)), mesh, SequenceParallel())
        x = torch.randn(3, 4, 6)
        y, expected = ours(x.chunk(RANKS, 1)[mesh.get_rank()]).full_tensor(), theirs(x)
        for result in (y, expected):
            result.sin().sum().backward()
        assert_near(y, expected)
        assert_near(ours.weight.grad.full_tensor(), theirs.weight.grad)


def run_rank(rank, device, folder):
    patience = datetime.timedelta(seconds=120)
    distributed.init_process_group("gloo", f"file://{folder}/store", patience, RANKS, rank)
    torch.manual_seed(0)
    check_sync_batch_norm(rank, device, [1, 6])
    check_sync_batch_norm(rank, device, [0, 4], momentum=None)
    check_sync_batch_norm(rank, device, [3, 2], group=distributed.new_group([0, 1]))
    check_sync_batch_norm(rank, device, [3, 2], compiled=True)
    check_sync_batch_norm(rank, device, [2, 3], activation="gelu")
    _operators.on_host = True
    check_data_parallel(rank, device)
    if device == "cpu":  # Gloo lacks the collectives that this needs on a GPU.
        check_sequence_parallel()

    alone = [distributed.new_group([one]) for one in range(RANKS)][rank]
    x = torch.tensor([[1.0], [3.0 + rank]], device=device, requires_grad=True)
    assert_near(weft.torch.SyncBatchNorm(1, process_group=alone).to(device)(x), x.new_tensor([[-1], [1]]))
    with pytest.raises(RuntimeError, match="no double backward"):
        torch.autograd.grad(weft.torch.SyncBatchNorm(1).to(device)(x).sum(), x, create_graph=True)
    distributed.destroy_process_group()


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_two_processes(device, tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    torch.multiprocessing.spawn(run_rank, (device, tmp_path), RANKS)
