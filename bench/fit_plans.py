"""Fits the constants of the planner's model to the times that measure_plans.py wrote. It needs no GPU.

What counts is the regret: how much slower the plan that the model picks is than the best that was timed. One in
five of the random cases is held out. The others are fitted, and so are the benchmark's, at the same weight.
"""

import argparse
import csv
import gzip
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from planner import Planner, Reals
from scipy.optimize import minimize

MODELS = Path(__file__).parent.parent / "detail" / "plan" / "normalize"
CONSTANT = re.compile(r"^(  double (\w+) = )([0-9.e+-]+);", re.MULTILINE)
SOFTNESS = 0.015  # plans whose estimates are this close count as equally likely, so that the regret has a gradient
ACCURACY_WEIGHT = 0.3  # of the estimates' own error, which ties them to nanoseconds
STAY_WEIGHT = 2e-4  # of the distance from the present constants, which holds those that the cases hardly exercise
REACH = 3  # the logarithm of the most that one fit scales a constant by, so that no trial step overflows
Mask = NDArray[np.bool_]


class Times:
    """A row for each case. Its first column is the time without any option, and the others are options or padding."""

    def __init__(self, paths: Sequence[Path], planner: Planner) -> None:
        lines = []
        for path in paths:
            with gzip.open(path, "rt") as file:
                lines += [{**line, "case": f"{path}: {line['case']}"} for line in csv.DictReader(file)]
        first_lines = {line["case"]: line for line in lines}
        self.names = list(first_lines)
        self._planner = planner
        self._rows = np.array([[int(line[name]) for name in planner.columns] for line in lines])
        self._case = np.array([self.names.index(line["case"]) for line in lines])
        self._first = np.searchsorted(self._case, range(len(self.names)))
        self._place = 1 + np.arange(len(lines)) - self._first[self._case]
        self.log_times = self._padded(
            np.array([float(line["time"]) for line in lines]),
            np.array([float(line["without"]) for line in first_lines.values()]),
        )
        self._timed = np.isfinite(self.log_times)
        self._regrets = np.where(self._timed, self.log_times - self.log_times.min(1, keepdims=True), 0)
        is_random = np.array([line["source"] == "random" for line in first_lines.values()])
        held_out = is_random & (np.cumsum(is_random) % 5 == 0)
        parts = {"fitted": ~held_out, "held out": held_out, "benchmark": ~is_random}
        self.parts = {name: cases for name, cases in parts.items() if cases.any()}

    def _padded(self, options: Reals, without: Reals) -> Reals:
        table = np.full((len(self.names), self._place.max() + 1), np.inf)
        table[:, 0], table[self._case, self._place] = np.log(without), np.log(options)
        return table

    def _log_estimates(self, constants: Reals) -> Reals:
        options, without = self._planner.estimate(self._rows, constants)
        table = self._padded(options, without[self._first])
        table[:, 0] = np.log(without[self._first + table[:, 1:].argmin(1)])  # as the planner compares them
        return table

    def regrets(self, constants: Reals) -> Reals:
        """For each case, as a logarithm."""
        return np.take_along_axis(self._regrets, self._log_estimates(constants).argmin(1, keepdims=True), 1)[:, 0]

    def loss(self, constants: Reals, cases: Mask) -> float:
        estimates = self._log_estimates(constants)
        odds = np.exp((estimates.min(1, keepdims=True) - estimates) / SOFTNESS)
        regret = (odds * self._regrets).sum(1) / odds.sum(1)
        errors = np.subtract(estimates, self.log_times, out=np.zeros_like(estimates), where=self._timed)
        return float((regret + ACCURACY_WEIGHT * (errors**2).sum(1) / self._timed.sum(1))[cases].mean())

    def report(self, title: str, constants: Reals) -> None:
        regrets = np.expm1(self.regrets(constants))
        parts = (f"{name} {regrets[of].mean():.1%} (worst {regrets[of].max():.0%})" for name, of in self.parts.items())
        print(f"{title:28}", ", ".join(parts), flush=True)


def fitted(times: Times, start: Reals, iterations: int) -> Reals:
    """Each constant is scaled, so one that is 0 stays so."""

    def loss(logs: Reals) -> float:
        return times.loss(start * np.exp(logs), times.parts["fitted"]) + STAY_WEIGHT * float(logs @ logs)

    bounds, options = [(-REACH, REACH)] * len(start), {"maxiter": iterations, "eps": 1e-4}
    found = minimize(loss, np.zeros_like(start), method="L-BFGS-B", bounds=bounds, options=options)
    return np.array([float(f"{value:.3g}") for value in start * np.exp(found.x)])


def main() -> None:
    parser = argparse.ArgumentParser(prog="./run fit", description=__doc__)
    parser.add_argument("times", type=Path, nargs="+", metavar="TIMES.csv.gz", help="one for each GPU")
    parser.add_argument("--library", required=True, help=argparse.SUPPRESS)
    parser.add_argument("--write", action="store_true", help="put the new constants in the model's header")
    parser.add_argument("--boxes", action="store_true", help="fit the model of boxes, and not that of slabs")
    parser.add_argument("--terms", action="store_true", help="show the regret with each constant at 0 in turn")
    arguments = parser.parse_args()
    header = MODELS / ("box_costs.hpp" if arguments.boxes else "costs.hpp")
    source = header.read_text()
    names, present = zip(*((name, float(value)) for _, name, value in CONSTANT.findall(source)), strict=True)
    times = Times(arguments.times, Planner(arguments.library, arguments.boxes))
    times.report("present constants", np.array(present))
    constants = fitted(times, np.array(present), iterations=150)
    times.report("fitted anew", constants)
    if arguments.terms:
        for place, name in enumerate(names):
            if not name.endswith(("_rate", "_port")):  # These divide.
                times.report(f"without {name}", np.where(np.arange(len(names)) == place, 0, constants))
    if arguments.write:
        values = dict(zip(names, constants, strict=True))
        header.write_text(CONSTANT.sub(lambda found: f"{found[1]}{values[found[2]]:g};", source))


if __name__ == "__main__":
    main()
