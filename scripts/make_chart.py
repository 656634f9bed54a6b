"""Draw the README's chart from the table of models in docs/benchmarks.md.

python scripts/make_chart.py
"""

import re
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

DOCS = Path(__file__).resolve().parent.parent / "docs"
ROW = r"^\| `(\w+)` \| ([\d.]+) s \| ([\d.]+) s \| \S+ \| ([\d,]+) MiB \| ([\d,]+) MiB \| "


def main() -> None:
    rows = re.findall(ROW, (DOCS / "benchmarks.md").read_text(), re.MULTILINE)
    models, *columns = zip(*rows, strict=True)
    values = [[float(cell.replace(",", "")) for cell in column] for column in columns]
    panels = {
        "Seconds for an epoch": values[:2],
        "Peak memory in GiB": [[mib / 1024 for mib in column] for column in values[2:]],
    }
    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "halograph"})
    figure = Figure(figsize=(8, 3), layout="constrained")
    sides = [("PyTorch", "#b0b4ba", -0.2), ("halograph", "#1f66c1", 0.2)]
    for axes, (title, both) in zip(figure.subplots(1, 2), panels.items(), strict=True):
        for (label, colour, shift), column in zip(sides, both, strict=True):
            places = [place + shift for place in range(len(models))]
            bars = axes.barh(places, column, 0.38, color=colour, label=label)
            axes.bar_label(bars, fmt="%.1f", padding=3, fontsize=9)
        axes.set_title(title, loc="left", fontsize=11)
        axes.set_yticks(range(len(models)), models)
        axes.tick_params(bottom=False, labelbottom=False, left=False)
        axes.spines[["top", "right", "bottom"]].set_visible(False)
        axes.margins(x=0.12)
        axes.invert_yaxis()
    axes.legend(frameon=False, loc="upper right")
    figure.savefig(DOCS / "images" / "speed.svg", metadata={"Date": None})


if __name__ == "__main__":
    main()
