"""The planner of normalize, as the benchmark's shared library opens it to measure_plans.py and fit_plans.py."""

import ctypes

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.int64]
Reals = NDArray[np.float64]
NO_OPTION = 1 << 30  # no normalize has an option with this number


def pointer_to(array: Rows | Reals | None) -> ctypes.c_void_p:
    return ctypes.c_void_p(None if array is None else array.ctypes.data)


class Planner:
    """It chooses among slabs or two passes; or with `boxes`, among boxes or whichever of those it would take."""

    def __init__(self, path: str, boxes: bool) -> None:
        self._boxes = ctypes.c_bool(boxes)
        self._library = ctypes.CDLL(path)
        self._library.plan_columns.restype = ctypes.c_char_p
        self._library.take_offered_plans.restype = ctypes.c_size_t
        self.columns: list[str] = self._library.plan_columns(self._boxes).decode().split(",")[:-1]

    def force(self, number: int) -> None:
        self._library.force_plan(self._boxes, ctypes.c_size_t(number))

    def offered(self) -> Rows:
        """A row for each option of the last normalize that was forced."""
        values = np.empty(10_000 * len(self.columns), np.int64)
        length = self._library.take_offered_plans(pointer_to(values), ctypes.c_size_t(len(values)))
        return values[:length].reshape(-1, len(self.columns))

    def estimate(self, rows: Rows, constants: Reals | None = None) -> tuple[Reals, Reals]:
        """The model's nanoseconds for each option, and for doing without."""
        rows, times = np.ascontiguousarray(rows), np.empty((len(rows), 2))
        self._library.estimate_plans(
            self._boxes, pointer_to(constants), pointer_to(rows), ctypes.c_size_t(len(rows)), pointer_to(times)
        )
        return times[:, 0], times[:, 1]
