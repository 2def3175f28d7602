"""Draws Trident's speed-up over PyTorch, from what wide.py wrote.

usage: chart.py WIDE.json CHART.svg
"""

import html
import json
import pathlib
import sys

COLOURS = ("#9ecae1", "#08519c")
LEFT, TOP, UNIT, BAR, GAP = 100, 56, 170, 11, 8


def text(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{html.escape(words)}</text>'


def main(results: pathlib.Path, chart: pathlib.Path) -> None:
    parts = [text(10, 18, "Speed-up over the best of PyTorch, in fp16")]
    for i, (size, colour) in enumerate(zip(("smallest size", "largest size"), COLOURS)):
        parts += [f'<rect x="{LEFT + 110 * i}" y="30" width="10" height="10" fill="{colour}"/>', text(LEFT + 110 * i + 14, 39, size)]
    y, best = TOP, 1.0
    for name, record in json.loads(results.read_text()).items():
        ratios = [cell["speedup"] for cell in record["sizes"].values()]
        parts.append(text(LEFT - 8, y + len(ratios) * BAR / 2 + 3, name, "end"))
        for ratio, colour in zip(ratios, COLOURS):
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
