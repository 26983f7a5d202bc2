"""A one-page HTML report. Everything given as text stays text."""

import base64
import csv
import html
import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from matplotlib.figure import Figure

from lipbeam.media.output import whole_or_nothing

STYLE = """
body { font: 15px/1.4 sans-serif; max-width: 72em; margin: 2em auto; padding: 0 1em }
table { border-collapse: collapse; margin: 1em 0 }
th, td { padding: .2em .7em; border-bottom: 1px solid #ccc; text-align: right }
th:first-child, td:first-child { text-align: left }
img { max-width: 100% }
label { display: inline-block; margin-right: 1em }
audio { display: block; width: 16em }
"""


def cell(value: str | float | None) -> str:
    if isinstance(value, str | int):
        return str(value)
    return "" if value is None or value != value else f"{value:.2f}"


def inert(value: str | float | None) -> str:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(tuple("=+-@\t\r")) else cell(value)


class Report:
    """Tables also go to the terminal and to CSV files, and plots to PNG files, all in one folder."""

    def __init__(self, folder: Path, title: str) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self._parts = [f"<!doctype html><meta charset=utf-8><title>{html.escape(title)}</title><style>{STYLE}</style>"]
        self.heading(title, 1)

    def heading(self, text: str, level: int = 2) -> None:
        self._parts.append(f"<h{level}>{html.escape(text)}</h{level}>")

    def table(
        self, name: str, caption: str, header: Sequence[str], rows: Sequence[Sequence[Any]], echo: bool = True
    ) -> None:
        lines = [list(header), *([cell(value) for value in row] for row in rows)]
        tags = ["th"] + ["td"] * len(rows)
        body = ("".join(f"<{tag}>{html.escape(text)}" for text in line) for tag, line in zip(tags, lines, strict=True))
        self._parts.append(f"<p>{html.escape(caption)}</p><table><tr>{'<tr>'.join(body)}</table>")
        with (self.folder / f"{name}.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([inert(value) for value in row] for row in (header, *rows))
        if echo:
            lines.insert(1, ["---"] * len(header))
            print(f"\n{caption}\n", *(f"| {' | '.join(line)} |" for line in lines), sep="\n", flush=True)

    def plot(self, name: str, figure: Figure) -> None:
        picture = io.BytesIO()
        figure.savefig(picture, format="png", dpi=90)
        (self.folder / f"{name}.png").write_bytes(picture.getvalue())
        content = base64.b64encode(picture.getvalue()).decode()
        self._parts.append(f'<p><img alt="{html.escape(name)}" src="data:image/png;base64,{content}"></p>')

    def players(self, sounds: dict[str, Path]) -> None:
        for label, path in sounds.items():
            source = quote(path.relative_to(self.folder).as_posix())
            self._parts.append(
                f'<label>{html.escape(label)}<audio controls preload=none src="{source}"></audio></label>'
            )

    def save(self) -> None:
        with whole_or_nothing(self.folder / "report.html") as partial:
            partial.write_text("\n".join(self._parts), encoding="utf-8", errors="replace")
        print(f"\nSee {self.folder / 'report.html'}")
