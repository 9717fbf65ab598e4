"""A small residual network, written as torchvision's are."""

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
