"""Norms in the styles that model libraries write them."""

import torch
from torch import nn
from torch.nn import functional


class RootMeanSquare(nn.Module):
    """It rounds to the input's dtype before the weight, so a wider weight widens the result."""

    def __init__(self, size):
        super().__init__()
        self.gain, self.variance_epsilon = nn.Parameter(torch.ones(size)), 1e-3

    def forward(self, x):
        wide = x.to(torch.promote_types(x.dtype, torch.float32))
        return self.gain * (wide / (wide.square().mean(-1, True) + self.variance_epsilon).sqrt()).to(x.dtype)


class OnePlusWeight(nn.Module):
    """Its result always has the input's dtype."""

    def __init__(self, size):
        super().__init__()
        self.weight, self.eps = nn.Parameter(torch.zeros(size)), 1e-3

    def _unit(self, x):
        return x * (x.square().mean(-1, True) + self.eps) ** -0.5

    def forward(self, x):
        return (self._unit(x.float()) * (self.weight.float() + 1)).type_as(x)


class LayerNormByHand(nn.Module):
    """Over the channels, and with its `eps` in its code."""

    def __init__(self, size):
        super().__init__()
        self.gamma, self.beta = nn.Parameter(torch.ones(size)), nn.Parameter(torch.zeros(size))

    def forward(self, x):
        variance, mean = torch.var_mean(x, 1, correction=0, keepdim=True)
        return (x - mean) * (variance + 1e-6).rsqrt() * self.gamma[:, None, None] + self.beta[:, None, None]


class LayerNorm2d(nn.LayerNorm):
    def forward(self, x):
        return super().forward(x.movedim(1, 3)).movedim(3, 1)


class BatchNormAct(nn.BatchNorm2d):
    def __init__(self, size):
        super().__init__(size)
        self.drop, self.act = nn.Identity(), nn.SiLU(inplace=True)

    def forward(self, x):
        return self.act(self.drop(super().forward(x)))


class GroupNormAct(nn.GroupNorm):
    def __init__(self, size):
        super().__init__(2, size)
        self.act = nn.ReLU()

    def forward(self, x):
        return self.act(functional.group_norm(x, self.num_groups, self.weight, self.bias, self.eps))


class FrozenBatchNorm(nn.Module):
    def __init__(self, size):
        super().__init__()
        self.eps = 1e-3
        for name in ("weight", "bias", "running_mean", "running_var"):
            self.register_buffer(name, torch.rand(size) + (0.5 if name == "running_var" else -0.4))

    def forward(self, x):
        scale = self.weight / (self.running_var + self.eps).sqrt()
        return x * scale[:, None, None] + (self.bias - self.running_mean * scale)[:, None, None]


# Each takes the length of its axis, which is the last for the first two, and else axis 1 of images.
OTHER_NORMS = [RootMeanSquare, OnePlusWeight, LayerNormByHand, LayerNorm2d, BatchNormAct, GroupNormAct, FrozenBatchNorm]
