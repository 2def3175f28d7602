"""Draws Trident's speed-up over PyTorch, from what bench/gpu.sh left in a folder.

usage: chart.py OUT CHART.svg
"""

import html
import json
import pathlib
import sys

from gpu_table import BATCHES, best_of_peer

COLOURS = ("#9ecae1", "#4292c6", "#08519c")
LEFT, TOP, UNIT, BAR, GAP = 120, 56, 150, 11, 10


def text(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{html.escape(words)}</text>'


def main(folder: pathlib.Path, chart: pathlib.Path) -> None:
    table, peer = json.loads((folder / "table.json").read_text()), best_of_peer(folder / "peers.tsv")
    device = next(iter(table.values()))[0]["device"]
    parts = [text(10, 18, f"Speed-up over the best of PyTorch, on {device}")]
    for i, (batch, colour) in enumerate(zip(BATCHES, COLOURS)):
        parts += [f'<rect x="{LEFT + 90 * i}" y="30" width="10" height="10" fill="{colour}"/>', text(LEFT + 90 * i + 14, 39, f"batch {batch}")]
    y, best = TOP, 1.0
    for name, timings in table.items():
        model, _, precision = name.partition(":")
        if (model, precision, 1) not in peer:
            continue
        parts.append(text(LEFT - 8, y + 2 * BAR - 2, f"{model} {precision}", "end"))
        for batch, timing, colour in zip(BATCHES, timings, COLOURS):
            ratio = peer[model, precision, batch][0] / timing["median_us"]
            parts.append(f'<rect x="{LEFT}" y="{y}" width="{UNIT * ratio:.0f}" height="{BAR - 1}" fill="{colour}"/>')
            parts.append(text(LEFT + UNIT * ratio + 4, y + BAR - 2, f"{ratio:.2f}"))
            y, best = y + BAR, max(best, ratio)
        y += GAP
    parts += [f'<path d="M{LEFT + UNIT} {TOP - 4}V{y - 4}" stroke="#d62728"/>', text(LEFT + UNIT, y + 8, "PyTorch", "middle")]
    size = f'width="{LEFT + UNIT * best + 44:.0f}" height="{y + 18}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="11"><rect {size} fill="white"/>'
    chart.write_text("\n".join([head, *parts, "</svg>\n"]))


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(pathlib.Path(sys.argv[1]), pathlib.Path(sys.argv[2]))
