"""DTensor, FSDP2 and the synchronized stages in a process group of one rank: NCCL on a GPU, and else Gloo."""

import copy

import pytest
import torch
from networks import FIVE_NORMS, every_norm
from support import assert_as_pytorch, assert_same_step, randomized, weft_nodes
from torch import distributed, nn
from torch.distributed import _functional_collectives
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor.parallel import SequenceParallel, parallelize_module

import weft.torch

each_row_norm = pytest.mark.parametrize("name", ["layer", "rms"])


@pytest.fixture
def mesh(weft_device, monkeypatch):
    for library in ("GLOO", "NCCL"):
        monkeypatch.setenv(f"{library}_SOCKET_IFNAME", "lo")
    backend = "nccl" if weft_device == "cuda" else "gloo"
    distributed.init_process_group(backend, store=distributed.HashStore(), rank=0, world_size=1)
    yield init_device_mesh(weft_device, (1,))
    distributed.destroy_process_group()


@each_row_norm
def test_sequence_parallel(mesh, way, name):
    if (mesh.device_type, way, name) == ("cpu", "enable", "rms"):
        pytest.skip("on the CPU, PyTorch's RMS norm has no kernel to compare with")
    x = torch.randn(3, 4, 6, device=mesh.device_type)

    def job(norm):
        y = parallelize_module(norm, mesh, SequenceParallel())(x).full_tensor()
        y.sin().sum().backward()
        return y, norm.weight.grad.full_tensor()

    assert_as_pytorch(way, randomized(FIVE_NORMS[name](6)).to(x.device), job)


@each_row_norm
def test_a_slice_of_a_collectives_result(mesh, way, name):
    x = torch.randn(3, 4, 6, device=mesh.device_type)
    norm = randomized(FIVE_NORMS[name](6)).to(x.device)
    assert_as_pytorch(way, norm, lambda one: one(_functional_collectives.all_reduce(x, "sum", mesh)[1:]) + 0)


def sharded(model, mesh):
    for part in (model[2], model):
        fully_shard(part, mesh=mesh)
    return model


def sharded_step(model, x):
    y = model(x)
    counts = weft_nodes(y)
    y.sin().sum().backward()
    return counts, (y, [one.grad.full_tensor() for one in model.parameters()], list(model.buffers()))


def test_fully_shard(mesh, way):
    x = torch.randn(3, 4, 3, 5, device=mesh.device_type, dtype=torch.float64)
    assert_as_pytorch(way, randomized(every_norm()).to(x), lambda one: sharded_step(sharded(one, mesh), x)[1])


@pytest.mark.parametrize("converts_first", [False, True])
def test_a_sharded_model_converts_and_reverts(mesh, converts_first):
    x = torch.randn(3, 4, 3, 5, device=mesh.device_type, dtype=torch.float64)
    theirs = randomized(every_norm()).to(x)
    ours = weft.torch.convert(copy.deepcopy(theirs), fuse=True) if converts_first else copy.deepcopy(theirs)
    ours, theirs = sharded(ours, mesh), sharded(theirs, mesh)
    for change, nodes in ((lambda model: weft.torch.convert(model, fuse=True), (7, 0)), (weft.torch.revert, (0, 3))):
        counts, got = sharded_step(change(ours), x)
        assert counts == nodes
        torch.testing.assert_close(got, sharded_step(theirs, x)[1])


class AlwaysSharing(weft.torch.SyncBatchNorm):
    """A rank that is alone would skip the collectives."""

    def _sharing_group(self):
        return distributed.group.WORLD.group_name


@pytest.mark.parametrize("momentum", [0.1, None])
def test_sync_batch_norm_gathers_into_one_tensor(mesh, momentum):
    theirs = randomized(nn.BatchNorm2d(6, momentum=momentum)).to(mesh.device_type)
    ours = AlwaysSharing(6, momentum=momentum).to(mesh.device_type)
    ours.load_state_dict(theirs.state_dict())
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        for _ in range(2):
            assert_same_step(ours, theirs, torch.randn(3, 6, 4, 5, device=mesh.device_type))
    collectives = [event.name for event in profile.events() if event.name.startswith("c10d::")]
    assert collectives == ["c10d::_allgather_base_", "c10d::allreduce_"] * 2
