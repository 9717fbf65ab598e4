"""What the benchmarks of models share."""

from collections.abc import Iterator
from contextlib import contextmanager

import weft.torch


@contextmanager
def under(variant: str) -> Iterator[None]:
    if variant == "enable":
        weft.torch.enable()
    yield
    weft.torch.disable()
