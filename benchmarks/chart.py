"""python -m benchmarks.chart draws the ratios at the top of docs/performance.md."""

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
    longest = max(ratio for _, ratio, _ in rows)
    width = round(_LABELS + _UNIT * longest) + 130
    height, one = _TOP + _LINE * len(rows) + 10, _LABELS + _UNIT
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        'font-family="sans-serif" font-size="13" fill="#1f2328">',
        f'<rect width="{width}" height="{height}" fill="#fff"/>',
        '<text x="12" y="26" font-weight="bold">Cost against the baseline. A tick marks the target.</text>',
        f'<text x="{one}" y="26" text-anchor="middle">baseline</text>',
        f'<path d="M{one} {_TOP - 10}V{height - 8}" stroke="#c8ccd0"/>',
    ]
    for index, (work, ratio, target) in enumerate(rows):
        top, colour = _TOP + _LINE * index, "#2f6fb3" if ratio <= target else "#c4622d"
        parts += [
            f'<text x="{_LABELS - 10}" y="{top + 13}" text-anchor="end">'
            f"{html.escape(work.replace('`', ''))}</text>",
            f'<rect x="{_LABELS}" y="{top}" width="{_UNIT * ratio:.0f}" height="17" fill="{colour}"/>',
        ]
        if target > longest:  # Its tick would be off the chart.
            end, label = ratio, f"{ratio:.2f} (target {target:g})"
        else:
            end, label = max(ratio, target), f"{ratio:.2f}"
            tick = f"M{_LABELS + _UNIT * target:.0f} {top - 2}v21"
            parts.append(f'<path d="{tick}" stroke="#1f2328" stroke-width="2"/>')
        parts.append(f'<text x="{_LABELS + _UNIT * end + 8:.0f}" y="{top + 13}">{label}</text>')
    return "\n".join([*parts, "</svg>\n"])


if __name__ == "__main__":
    CHART.write_text(draw(PAGE.read_text("utf-8")), "utf-8")
