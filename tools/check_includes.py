"""Checks that an include goes only down the layers of include/weft, or stays within its own."""

import re
import sys
from pathlib import Path

HEADERS = Path(__file__).parent.parent / "include" / "weft"
# From the bottom up. A folder that is not listed is an error.
LAYERS = (
    ("*.hpp", "*.h", "engine/values/*"),
    ("engine/core/*",),
    ("engine/plan/*",),
    ("engine/device/*",),
    ("engine/host/*",),
    ("engine/map/*",),
    ("engine/reduce/*",),
    ("engine/normalize/*",),
    ("*.cuh",),
)


def faults() -> list[str]:
    layer_of = {path: n for n, patterns in enumerate(LAYERS) for one in patterns for path in HEADERS.glob(one)}
    found = []
    for path in sorted(HEADERS.rglob("*.*")):
        if path not in layer_of:
            found.append(f"{path} is in no layer")
            continue
        for name in re.findall(r'^#include [<"](.*)[>"]', path.read_text(), re.MULTILINE):
            target = HEADERS.parent / name
            if target.exists() and layer_of.get(target, len(LAYERS)) > layer_of[path]:
                found.append(f"{path} includes {name}, which is in a higher layer")
            elif path.suffix != ".cuh" and name.endswith(".cuh"):
                found.append(f"{path} is for any compiler, but includes {name}, which needs nvcc")
            elif (path.parent / name).exists():
                found.append(f"{path} includes {name} by a relative path")
    return found


if __name__ == "__main__":
    sys.exit("\n".join(faults()) or None)
