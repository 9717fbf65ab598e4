"""A small residual network, written as torchvision's are, and one with every norm."""

from torch import nn


class Block(nn.Module):
    def __init__(self, channels, wider):
        super().__init__()
        self.conv1, self.bn1 = nn.Conv2d(channels, wider, 3, padding=1, bias=False), nn.BatchNorm2d(wider)
        self.conv2, self.bn2 = nn.Conv2d(wider, wider, 3, padding=1, bias=False), nn.BatchNorm2d(wider)
        self.relu = nn.ReLU(inplace=True)
        self.widen = None
        if wider != channels:
            self.widen = nn.Sequential(nn.Conv2d(channels, wider, 1, bias=False), nn.BatchNorm2d(wider))

    def forward(self, x):
        out = self.bn2(self.conv2(self.relu(self.bn1(self.conv1(x)))))
        out += x if self.widen is None else self.widen(x)
        return self.relu(out)


def residual_network():
    """It has six batch norms, five ReLUs and a layer norm."""
    stem = [nn.Conv2d(1, 8, 3, padding=1, bias=False), nn.BatchNorm2d(8), nn.ReLU()]
    head = [nn.AdaptiveAvgPool2d(2), nn.Flatten(), nn.LayerNorm(64), nn.Linear(64, 10)]
    return nn.Sequential(*stem, Block(8, 8), Block(8, 16), *head)


def every_norm():
    """It takes images of (4, 3, 5), and has a fused norm of each form."""
    sample_norms = [nn.GroupNorm(2, 4), nn.InstanceNorm2d(4, affine=True), nn.LayerNorm(5), nn.RMSNorm(5, 1e-5)]
    return nn.Sequential(nn.BatchNorm2d(4), nn.ReLU(), Block(4, 4), *sample_norms, nn.Linear(5, 5))


# Each takes the number of channels, which for layer and RMS norm are on the last axis.
FIVE_NORMS = {
    "batch": nn.BatchNorm1d,
    "layer": nn.LayerNorm,
    "rms": nn.RMSNorm,
    "group": lambda channels: nn.GroupNorm(1, channels),
    "instance": lambda channels: nn.InstanceNorm1d(channels, affine=True),
}
