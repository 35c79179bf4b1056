"""python -m benchmarks.chart draws the first table of docs/performance.md."""

import html
import re
from pathlib import Path

PAGE = Path(__file__).parents[1] / "docs" / "performance.md"
CHART = PAGE.with_name("images") / "performance.svg"
_ROW = re.compile(r"^\| (.+?) \|.*\| \*\*([\d.]+)\*\* \| ([\d.]+)", re.MULTILINE)
_LABELS, _UNIT, _LINE, _TOP = 440, 200, 26, 44


def draw(page: str) -> str:
    rows = [
        (work, float(ratio), float(target)) for work, ratio, target in _ROW.findall(page.split("\n## ")[0])
    ]
    width = round(_LABELS + _UNIT * max(max(row[1:]) for row in rows)) + 60
    height, one = _TOP + _LINE * len(rows) + 10, _LABELS + _UNIT
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        'font-family="sans-serif" font-size="13" fill="#1f2328">',
        f'<rect width="{width}" height="{height}" fill="#fff"/>',
        '<text x="12" y="26" font-weight="bold">Time against the baseline. A tick marks the target.</text>',
        f'<text x="{one}" y="26" text-anchor="middle">baseline</text>',
        f'<path d="M{one} {_TOP - 10}V{height - 8}" stroke="#c8ccd0"/>',
    ]
    for index, (work, ratio, target) in enumerate(rows):
        top, colour = _TOP + _LINE * index, "#2f6fb3" if ratio <= target else "#c4622d"
        parts += [
            f'<text x="{_LABELS - 10}" y="{top + 13}" text-anchor="end">'
            f"{html.escape(work.replace('`', ''))}</text>",
            f'<rect x="{_LABELS}" y="{top}" width="{_UNIT * ratio:.0f}" height="17" fill="{colour}"/>',
            f'<path d="M{_LABELS + _UNIT * target:.0f} {top - 2}v21" stroke="#1f2328" stroke-width="2"/>',
            f'<text x="{_LABELS + _UNIT * max(ratio, target) + 8:.0f}" y="{top + 13}">{ratio:.2f}</text>',
        ]
    return "\n".join([*parts, "</svg>\n"])


if __name__ == "__main__":
    CHART.write_text(draw(PAGE.read_text("utf-8")), "utf-8")
