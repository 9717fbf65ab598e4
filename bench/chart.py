"""Draws the benchmark's CSV as an SVG of the same name: each case's time over its floor, for weft and its peers."""

import argparse
import csv
from pathlib import Path

MARKS = {
    "eager": ("x", "#999999"),
    "compile": ("s", "#e69f00"),
    "cudnn": ("^", "#009e73"),
    "cudnn_graph": ("v", "#d55e00"),
    "cub": ("D", "#cc79a7"),
    "weft": ("o", "#0050a0"),
}


def draw(table: Path) -> None:
    # Imported late, since the benchmark also runs without it.
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    with table.open(newline="") as file:
        rows = list(csv.DictReader(file))
    figure = Figure(figsize=(10, 1.2 + 0.16 * len(rows)), layout="constrained")
    axes = figure.subplots()
    for who, (marker, color) in MARKS.items():
        ratios = {place: float(row[who]) / float(row["floor"]) for place, row in enumerate(rows) if row.get(who)}
        if ratios:
            axes.plot(list(ratios.values()), list(ratios), marker, color=color, markersize=4, label=who)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.tick_params(top=True, labeltop=True)
    axes.set_xlabel("time over that of a plain copy of the same bytes; lower is better")
    axes.set_yticks(range(len(rows)), [row["case"] for row in rows], fontsize=7)
    axes.set_ylim(len(rows), -1)
    axes.grid(color="#e4e4e4")
    axes.legend(loc="upper right")
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "weft"}):
        figure.savefig(table.with_suffix(".svg"), metadata={"Date": None})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path, metavar="OUT.csv")
    draw(parser.parse_args().table)
