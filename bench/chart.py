"""Draws each comparison that `pytest bench --benchmark-only --benchmark-json FILE` saved.

Usage: python bench/chart.py FILE docs/images/performance.png
"""

import argparse
import json
import textwrap
from pathlib import Path

from matplotlib.figure import Figure

COLUMNS = 2
OURS, PEERS = "#1f6fb2", "#b5b9be"
# A bar may be this many times the best peer's before it is cut, to keep the others readable.
LONGEST = 4


def draw_comparison(axes, record):
    timed = [row for row in record["rows"] if "error" not in row]
    rows = sorted(timed, key=lambda row: (not row["ours"], row["seconds"]))
    best = min(row["seconds"] for row in rows if not row["ours"])
    limit = 1e3 * min(max(row["seconds"] for row in rows), LONGEST * best)
    labels = []
    for row in rows:
        milliseconds = 1e3 * row["seconds"]
        label = f"{milliseconds:,.0f} ms" if milliseconds >= 100 else f"{milliseconds:.3g} ms"
        if row["ours"]:
            label += f", {row['ratio']:.1f}x the best peer"
        labels.append(label + (" (bar cut)" if milliseconds > limit else ""))
    bars = axes.barh(
        [row["name"] for row in rows],
        [min(1e3 * row["seconds"], limit) for row in rows],
        color=[OURS if row["ours"] else PEERS for row in rows],
    )
    axes.bar_label(bars, labels, padding=3, fontsize=8)
    axes.set(xlim=(0, 1.45 * limit), xticks=[])
    axes.invert_yaxis()
    axes.tick_params(labelsize=8, length=0)
    axes.spines[["top", "right", "bottom"]].set_visible(False)
    axes.set_title(textwrap.fill(record["title"], 48), fontsize=9, fontweight="bold", loc="left")


def draw(saved):
    records = [benchmark["extra_info"] for benchmark in saved["benchmarks"]]
    records = [r for r in records if any(not row["ours"] for row in r.get("rows", ()))]
    if not records:
        raise SystemExit("the file holds no comparison with a peer")
    lines = -(-len(records) // COLUMNS)
    figure = Figure(figsize=(6 * COLUMNS, 0.4 + 2.1 * lines), layout="constrained")
    for place, record in enumerate(records, 1):
        draw_comparison(figure.add_subplot(lines, COLUMNS, place), record)
    machine = saved["machine_info"]["temporal_fast"]
    title = "Median time; shorter is better. {device}, {dtype}, threads: {threads}"
    figure.suptitle(title.format(**machine), fontsize=11)
    return figure


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("results", type=Path)
    parser.add_argument("picture", type=Path, help="its extension gives the format")
    arguments = parser.parse_args()
    draw(json.loads(arguments.results.read_text())).savefig(arguments.picture, dpi=110)
