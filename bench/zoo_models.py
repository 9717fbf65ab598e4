"""The models of zoo.py, with random weights."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any

import timm
import torch
import torchvision
import transformers
from torch import Tensor, nn
from torch.nn import functional
from torchvision.models.detection.backbone_utils import resnet_fpn_backbone

VOCABULARY = 1000


@dataclass(frozen=True)
class Entry:
    make: Callable[[], nn.Module]
    shape: tuple[int, ...]  # of a training batch. With two axes it holds tokens.
    layout: torch.memory_format = torch.contiguous_format

    def channels_last(self) -> "Entry":
        return replace(self, layout=torch.channels_last)


def _unit(inputs: int, outputs: int, window: int, stride: int = 1) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, window, stride, padding=window // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.SiLU(inplace=True))


class _CrossStage(nn.Module):
    """Half of the channels go through residual blocks, and every step's result is joined to the rest."""

    def __init__(self, width: int, blocks: int) -> None:
        super().__init__()
        half = width // 2
        self.down, self.split = _unit(half, width, 3, 2), _unit(width, width, 1)
        self.blocks = nn.ModuleList(nn.Sequential(_unit(half, half, 3), _unit(half, half, 3)) for _ in range(blocks))
        self.join = _unit(width + blocks * half, width, 1)

    def forward(self, x: Tensor) -> Any:
        kept, y = self.split(self.down(x)).chunk(2, dim=1)
        steps = [kept, y]
        for block in self.blocks:
            y = y + block(y)
            steps.append(y)
        return self.join(torch.cat(steps, dim=1))


def _detector_backbone() -> nn.Module:
    """In the style of YOLO's."""
    return nn.Sequential(_unit(3, 32, 3, 2), *map(_CrossStage, (64, 128, 256, 512), (1, 2, 2, 1)))


def _preactivated(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.GroupNorm(32, inputs), nn.SiLU(), nn.Conv2d(inputs, outputs, 3, padding=1))


class _DenoisingBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.first, self.second = _preactivated(inputs, outputs), _preactivated(outputs, outputs)
        self.shift = nn.Linear(64, outputs)
        self.shortcut = nn.Conv2d(inputs, outputs, 1) if inputs != outputs else nn.Identity()

    def forward(self, x: Tensor, step: Tensor) -> Any:
        hidden = self.first(x) + self.shift(step).view(1, -1, 1, 1)
        return self.second(hidden) + self.shortcut(x)


class _Denoiser(nn.Module):
    """A diffusion model's U-Net, without attention."""

    def __init__(self) -> None:
        super().__init__()
        self.step = nn.Parameter(torch.randn(1, 64))
        self.first, self.last = nn.Conv2d(4, 128, 3, padding=1), _preactivated(128, 4)
        self.encoder = nn.ModuleList(map(_DenoisingBlock, (128, 128, 256), (128, 256, 512)))
        self.bottom = _DenoisingBlock(512, 512)
        self.decoder = nn.ModuleList(map(_DenoisingBlock, (1024, 768, 384), (512, 256, 128)))

    def forward(self, x: Tensor) -> Any:
        y, levels = self.first(x), []
        for block in self.encoder:
            y = block(y, self.step)
            levels.append(y)
            y = functional.avg_pool2d(y, 2)
        y = self.bottom(y, self.step)
        for block in self.decoder:
            y = block(torch.cat((functional.interpolate(y, scale_factor=2), levels.pop()), dim=1), self.step)
        return self.last(y)


def _volume_stage(inputs: int, outputs: int, stride: int) -> nn.Module:
    stage = nn.Sequential()
    for channels, step in ((inputs, stride), (outputs, 1)):
        stage.append(nn.Conv3d(channels, outputs, 3, step, padding=1, bias=False))
        stage.append(nn.InstanceNorm3d(outputs, affine=True)).append(nn.LeakyReLU(inplace=True))
    return stage


class _Segmenter(nn.Module):
    """A U-Net for volumes. Each level holds the one below it."""

    def __init__(self, widths: tuple[int, ...], stride: int) -> None:
        super().__init__()
        (inputs, own), *lower = pairwise(widths)
        self.encode, self.below = _volume_stage(inputs, own, stride), None
        if lower:
            self.below = nn.Sequential(_Segmenter(widths[1:], 2), nn.ConvTranspose3d(widths[2], own, 2, stride=2))
            self.decode = _volume_stage(2 * own, own, 1)

    def forward(self, x: Tensor) -> Any:
        y = self.encode(x)
        return y if self.below is None else self.decode(torch.cat((self.below(y), y), dim=1))


class _MessagePassing(nn.Module):
    """A graph network on samples whose nodes each hear from the one before."""

    def __init__(self, width: int, depth: int) -> None:
        super().__init__()
        self.updates = nn.ModuleList(nn.Linear(width, width) for _ in range(depth))
        self.norms = nn.ModuleList(nn.BatchNorm1d(width) for _ in range(depth))

    def forward(self, x: Tensor) -> Tensor:
        state = x.flatten(end_dim=1)
        senders = torch.arange(len(state), device=x.device)
        receivers = senders.view(len(x), -1).roll(1, dims=1).flatten()
        for update, norm in zip(self.updates, self.norms, strict=True):
            heard = state.index_add(0, receivers, state.index_select(0, senders))
            state = functional.relu(norm(update(heard)))
        return state


def _language_model(kind: str, **settings: object) -> nn.Module:
    model: nn.Module = transformers.AutoModel.from_config(transformers.AutoConfig.for_model(kind, **settings))
    return model


_decoder = partial(
    _language_model,
    vocab_size=VOCABULARY,
    num_hidden_layers=4,
    hidden_size=2048,
    intermediate_size=5632,
    head_dim=128,
    num_attention_heads=16,
    num_key_value_heads=8,
    use_cache=False,
)
_IMAGE = 3, 224, 224
_resnet = Entry(torchvision.models.resnet50, (128, *_IMAGE))
_denoiser = Entry(_Denoiser, (32, 4, 64, 64))
_detector = Entry(_detector_backbone, (32, 3, 640, 640))

MODELS = {
    "llama": Entry(partial(_decoder, "llama"), (8, 1024)),
    "gemma3": Entry(partial(_decoder, "gemma3_text"), (8, 1024)),
    "gpt2": Entry(partial(_language_model, "gpt2", use_cache=False), (16, 512)),
    "bert": Entry(partial(_language_model, "bert"), (64, 128)),
    "swin_t": Entry(partial(timm.create_model, "swin_tiny_patch4_window7_224"), (64, *_IMAGE)),
    "convnext_t_last": Entry(partial(timm.create_model, "convnext_tiny"), (64, *_IMAGE)).channels_last(),
    "efficientnet_b0": Entry(partial(timm.create_model, "efficientnet_b0"), (128, *_IMAGE)),
    "resnet50": _resnet,
    "resnet50_last": _resnet.channels_last(),
    "densenet121_last": Entry(torchvision.models.densenet121, (64, *_IMAGE)).channels_last(),
    "mobilenet_v2": Entry(torchvision.models.mobilenet_v2, (128, *_IMAGE)),
    "frozen_fpn": Entry(partial(resnet_fpn_backbone, backbone_name="resnet50", weights=None), (4, 3, 800, 800)),
    "yolo": _detector,
    "yolo_last": _detector.channels_last(),
    "diffusion": _denoiser,
    "diffusion_last": _denoiser.channels_last(),
    "unet3d": Entry(lambda: nn.Sequential(_Segmenter((4, 32, 64, 128), 1), nn.Conv3d(32, 4, 1)), (2, 4, 96, 96, 96)),
    "gnn": Entry(partial(_MessagePassing, 300, 5), (4096, 26, 300)),
}
