"""Redraw docs/img: run each page that shows img/NAME.png, and keep the NAME.png that it saves."""

import re
import tempfile
import textwrap
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path

from PIL import Image

DOCS = Path(__file__).resolve().parent
PAGES = [DOCS.parent / "README.md", *sorted(DOCS.glob("*.md"))]
BLOCK = re.compile(r"^( *)```python\n(.*?)^\1```", re.MULTILINE | re.DOTALL)


def blocks(page: Path) -> Iterator[str]:
    """The page's code, padded so that a traceback shows its line on the page."""
    text = page.read_text(encoding="utf-8")
    for block in BLOCK.finditer(text):
        yield "\n" * text.count("\n", 0, block.start(2)) + textwrap.dedent(block[2])


def run(page: Path) -> None:
    namespace = {"__name__": "__main__"}
    for source in blocks(page):
        exec(compile(source, page, "exec"), namespace)


def main() -> None:
    for page in PAGES:
        text = page.read_text(encoding="utf-8")
        shown = re.findall(r"img/([\w-]+\.png)\)", text)
        if not (saved := [name for name in shown if f'"{name}"' in text]):
            continue
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            run(page)
            for name in saved:
                # A palette keeps the file small.
                image = Image.open(name).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE)
                image.save(DOCS / "img" / name, optimize=True)


if __name__ == "__main__":
    main()
