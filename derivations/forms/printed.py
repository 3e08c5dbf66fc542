"""The book and its handouts as PDFs: Pandoc turns each page into Typst."""

import re
import sys
from pathlib import Path

import matplotlib
import pypandoc
import typst

from .pages import APPENDICES, FOLD, SOLUTION, STYLE, parts, read, write
from .references import edition, standalone


def tight_bars(piece: re.Match[str]) -> str:
    """Pandoc writes the bars of |x| and ‖x‖ so that Typst would space them as relations."""
    if not piece["formula"]:
        return piece[0]
    formula = re.sub(r"\bparallel\b", 'class("normal", bar.v.double)', piece[0])
    return re.sub(r"(?<!%\)\[)\\\|", ' class("normal", bar.v)', formula)


def chapter(page: Path, url: str = "") -> str:
    """The page in Typst, with its references and then its solutions at the end."""
    text, references = standalone(page, url, inner=lambda file: f"page:{file.stem}")
    text = re.sub(r"(?s)\\begin{cases}.*?\\end", lambda c: c[0].replace("&", r"&\quad "), text)
    solutions = []
    for count, solution in enumerate(SOLUTION.finditer(text), start=1):
        *_, number = count, *re.findall(r"^\*\*(\d+)\b", text[: solution.start()], re.M)
        solutions.append(f"### Solution {number}\n{solution[1]}")
    text = FOLD.sub(r"*\1:*\n\2", SOLUTION.sub("", text)) + references
    if solutions:
        text += "\n\n```{=typst}\n#before-solutions\n```\n\n## Solutions\n\n" + "\n".join(solutions)
    try:
        reader = "gfm+raw_attribute-gfm_auto_identifiers"
        options = {"extra_args": ["--fail-if-warnings", "--wrap=none"], "verify_format": False}
        text = pypandoc.convert_text(text, "typst", reader, **options)
    except RuntimeError as error:
        sys.exit(f"{page}: {error}")
    text = text.replace('image("', 'image("derivations/')
    text = re.sub(r"(?s)(`+).*?\1|\\.|(?P<formula>\$(?:\\.|[^$\\])*\$)", tight_bars, text)
    # Pandoc writes \big\langle as text, which would print the bracket's name.
    text = re.sub(r"#scale\(x: (\d+%), y: \1\)\[(\\?.|[\w.]+)\]", r"#scale(y: \1)[$\2$]", text)
    text = text.replace("\n", f"\n#metadata(none) <page-{page.stem}>\n", 1)  # For links to it.
    return re.sub(r"\b(dot|plus|times)\.circle\b", r"\1.o", text)  # Typst has renamed these.


def pdf(path: Path, folder: Path, body: str, **settings: str) -> None:
    source = f"{read(STYLE / 'book.typ')}\n{body}".encode()
    options = {"font_paths": [matplotlib.get_data_path()], "ignore_system_fonts": True}
    options |= {"root": str(folder.parent), "sys_inputs": settings}
    try:
        content, warnings = typst.compile_with_warnings(source, **options)
    except typst.TypstError as error:
        sys.exit(f"{path.name}: {error.diagnostic}")
    if warnings:
        sys.exit(f"{path.name}: " + "\n".join(warning.diagnostic for warning in warnings))
    write(path, content)


def printed(folder: Path, out: Path, url: str = "") -> None:
    contents = parts(folder)
    lessons = sum(contents.values(), [])
    contents["Appendices"] = [folder / f"{name}.md" for name in APPENDICES]
    body = chapter(folder / "README.md", url).partition("#figure(")[
        0
    ]  # The preface: up to a table.
    for title, pages in contents.items():
        body += f'#part("{title}")\n'
        for page in pages:
            body += (text := chapter(page, url))
            if page in lessons:
                about = {"form": "handout", "edition": edition(page, url), "url": url}
                pdf(out / "handouts" / f"{page.stem}.pdf", folder, text, **about)
    pdf(out / "book.pdf", folder, body, form="book", edition=edition(folder, url), url=url)
