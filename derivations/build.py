"""Build the book in four forms from its Markdown. A warning or a dead link stops the build.

    pip install ".[book]" && python derivations/build.py OUT

makes OUT/html, OUT/book.pdf, OUT/handouts and OUT/notebooks. See docs/book.md.
"""

import base64
import os
import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import unquote

import matplotlib
import nbformat
import pypandoc
import typst
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

from blr_ref.plot import PALETTE

STYLE = Path(__file__).resolve().parent / "style"
APPENDICES = ("notation", "equations", "errata", "bibliography")
# Code and formulas are matched first, so that f[i](x) in them is not taken for a link.
LINK = re.compile(
    r"^ *```(?s:.*?)^ *```$|`[^`\n]*`|\$[^$\n]*\$"
    r"|(?P<image>!?)\[(?P<label>(?:[^\[\]]|\[[^\[\]]*\])*)\]\((?P<url>[^)\s]+)\)",
    re.MULTILINE,
)
SOLUTION = re.compile(r"<details>\s*<summary>Solution</summary>(.*?)</details>", re.DOTALL)
FOLD = re.compile(r"<details>\s*<summary>(.*?)</summary>(.*?)</details>", re.DOTALL)


def read(path: Path) -> str:
    return path.read_text(encoding="utf-8")


def write(path: Path, content: str | bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)


def bundle(path: Path, base: Path, files: Iterable[Path]) -> None:
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for file in sorted(files):
            if file.is_file() and not re.search(r"(^|/)(\.|__pycache__)", relative(file, base)):
                archive.write(file, file.relative_to(base))


def relative(path: Path, folder: Path) -> str:
    return Path(os.path.relpath(path, folder)).as_posix()


def relink(page: Path, rewrite: Callable[[re.Match[str], Path], str]) -> str:
    """The page's text, with `rewrite(link, file)` for each link or image of a local file."""

    def replace(link: re.Match[str]) -> str:
        if not link["url"] or re.match(r"[a-z]+:", link["url"]):
            return link[0]
        file = (page.parent / (unquote(link["url"]).partition("#")[0] or page.name)).resolve()
        if not file.exists():
            sys.exit(f"{page}: dead link to {link['url']}")
        return rewrite(link, file / "README.md" if file.is_dir() else file)

    return LINK.sub(replace, read(page))


def parts(folder: Path) -> dict[str, list[Path]]:
    """Each `## Part` of the README, with the lessons that begin the rows of its table."""
    sections = re.findall(r"^## (Part .*)\n((?:(?!## ).*\n)*)", read(folder / "README.md"), re.M)
    row = re.compile(r"^\| *\[[^\]]*\]\((\d[^)#]*\.md)\)", re.M)
    found = {title: [folder / name for name in row.findall(body)] for title, body in sections}
    listed = sum(found.values(), [])
    if odd := [page.name for page in folder.glob("[0-9]*.md") if listed.count(page) != 1]:
        sys.exit(f"{folder / 'README.md'}: list {', '.join(odd)} once, under a '## Part' heading")
    return found


def notebook(page: Path) -> nbformat.NotebookNode:
    """The `python` fences become cells. Excerpts stay text, and solutions stay folded."""

    def rewrite(link: re.Match[str], file: Path) -> str:
        if link["image"]:
            return f"![{link['label']}](attachment:{file.name})"
        is_lesson = file.parent == page.parent and file.name[0].isdigit() and file != page
        return f"[{link['label']}]({file.stem}.ipynb)" if is_lesson else link["label"]

    def as_text(solution: re.Match[str]) -> str:
        return solution[0].replace("```python", "```py").replace("<!-- output -->", "")

    text = SOLUTION.sub(as_text, relink(page, rewrite))
    text = FOLD.sub(lambda fold: fold[0] if fold[1] == "Solution" else fold[2], text)
    text = re.sub(r"^( *)```math\n(.*?)^ *```$", r"\1$$\n\2\1$$", text, flags=re.M | re.S)
    pieces = re.split(
        r"^(```python|<!-- output -->\s*```text)\n(.*?)^```$", text, flags=re.M | re.S
    )
    colours = f'plt.rc("axes", prop_cycle=plt.cycler(color={list(PALETTE)}))'
    code = new_code_cell(f"import matplotlib.pyplot as plt\n\n# The book's colours\n{colours}")
    cells = [code]
    for prose, kind, body in zip(
        pieces[::3], [*pieces[1::3], ""], [*pieces[2::3], ""], strict=True
    ):
        if prose := re.sub(r"<!--.*?-->\n?", "", prose).replace("```py\n", "```python\n").strip():
            cells.append(new_markdown_cell(prose))
            for name in re.findall(r"\(attachment:(.+?)\)", prose):
                data = base64.b64encode((page.parent / "pictures" / name).read_bytes()).decode()
                cells[-1].setdefault("attachments", {})[name] = {"image/png": data}
        if kind == "```python":
            cells.append(code := new_code_cell(body.rstrip()))
        elif kind:
            code.outputs.append(new_output("stream", text=body))
    cells[:2] = cells[1::-1]  # The title comes before the colours.
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    return new_notebook(cells=cells, metadata={"kernelspec": kernel})


def chapter(page: Path) -> str:
    """The page in Typst, with its solutions moved to the end."""

    def rewrite(link: re.Match[str], file: Path) -> str:
        return link[0] if link["image"] else link["label"]

    text = relink(page, rewrite)
    text = re.sub(r"(?s)\\begin{cases}.*?\\end", lambda c: c[0].replace("&", r"&\quad "), text)
    solutions = []
    for count, solution in enumerate(SOLUTION.finditer(text), start=1):
        *_, number = count, *re.findall(r"^\*\*(\d+)\b", text[: solution.start()], re.M)
        solutions.append(f"### Solution {number}\n{solution[1]}")
    text = FOLD.sub(r"*\1:*\n\2", SOLUTION.sub("", text))
    if solutions:
        text += "\n\n```{=typst}\n#before-solutions\n```\n\n## Solutions\n\n" + "\n".join(solutions)
    try:
        reader = "gfm+raw_attribute-gfm_auto_identifiers"
        options = {"extra_args": ["--fail-if-warnings"], "verify_format": False}
        text = pypandoc.convert_text(text, "typst", reader, **options)
    except RuntimeError as error:
        sys.exit(f"{page}: {error}")
    # Pandoc writes \big\langle as text, which would print the bracket's name.
    text = re.sub(r"#scale\(x: (\d+%), y: \1\)\[(\\?.|[\w.]+)\]", r"#scale(y: \1)[$\2$]", text)
    return re.sub(r"\b(dot|plus|times)\.circle\b", r"\1.o", text)  # Typst has renamed these.


def pdf(path: Path, folder: Path, form: str, body: str) -> None:
    source = f'#let form = "{form}"\n{read(STYLE / "book.typ")}\n{body}'.encode()
    fonts = {"font_paths": [matplotlib.get_data_path()], "ignore_system_fonts": True}
    try:
        content, warnings = typst.compile_with_warnings(source, root=str(folder), **fonts)
    except typst.TypstError as error:
        sys.exit(f"{path.name}: {error.diagnostic}")
    if warnings:
        sys.exit(f"{path.name}: " + "\n".join(warning.diagnostic for warning in warnings))
    write(path, content)


def printed(folder: Path, out: Path) -> None:
    contents = parts(folder)
    lessons = sum(contents.values(), [])
    contents["Appendices"] = [folder / f"{name}.md" for name in APPENDICES]
    body = chapter(folder / "README.md").partition("#figure(")[0]  # The preface: up to a table.
    for title, pages in contents.items():
        body += f'#part("{title}")\n'
        for page in pages:
            body += (text := chapter(page))
            if page in lessons:
                pdf(out / "handouts" / f"{page.stem}.pdf", folder, "handout", text)
    pdf(out / "book.pdf", folder, "book", body)


def site(root: Path, source: Path, html: Path) -> None:
    """Lay the pages out in `source` as in the repository, and run Sphinx on them."""
    folder, problems, linked = root / "derivations", root / "derivations/problems", set()
    sets = [p for p in sorted(problems.glob("*/README.md")) if p.parent.name != "solutions"]
    contents = {"Start here": [folder / "README.md", folder / "teaching.md"]}
    contents |= parts(folder) | {"Problem sets": [problems / "README.md", *sets]}
    contents["Look-up"] = [folder / f"{name}.md" for name in APPENDICES]
    contents["Reference"] = [root / "docs/api.md", root / "figures/README.md"]
    manual = [root / "README.md", root / "docs/tutorial.md", *sorted(root.glob("docs/*.md"))]
    contents["Manual"] = [p for p in dict.fromkeys(manual) if p not in contents["Reference"]]
    pages = sum(contents.values(), [])

    def rewrite(link: re.Match[str], file: Path) -> str:
        if file.is_relative_to(problems / "solutions"):
            return link["label"]
        url, (_, mark, anchor) = relative(file, page.parent), link["url"].partition("#")
        if link["image"]:
            write(source / file.relative_to(root), file.read_bytes())
            return link[0]
        if file.suffix == ".md":
            pages.extend({file} - set(pages))
            return f"[{link['label']}]({url}{mark}{anchor})"
        linked.add(file)
        if file.suffix == ".py":  # Shown as a page, at the definition that the link names.
            name = re.escape(link["label"].strip("`()").rpartition(".")[2])
            before, *found = re.split(rf"\b(?:def|class) {name}\b", read(file))
            url += ".html#L-" + str(before.count("\n") + 1) if found else ".html"
        return f'<a href="{url}">{link["label"]}</a>'

    for page in pages:  # The list grows by the pages that are only linked to.
        text, offer = relink(page, rewrite), {}
        if page in sets:
            files = [*page.parent.rglob("*"), *problems.glob("*.py")]
            (html / page.parent.relative_to(root)).mkdir(parents=True)
            archive = page.parent / f"{page.parent.name}.zip"
            bundle(html / archive.relative_to(root), problems, files)
            offer = {"Download this set's files": archive.name}
        elif page.parent == folder and page.name[0].isdigit():
            offer["Handout (PDF)"] = f"../handouts/{page.stem}.pdf"
            offer["Notebook"] = f"../notebooks/{page.stem}.ipynb"
        if links := " ".join(f'<a href="{url}" download>{n}</a>' for n, url in offer.items()):
            text = text.replace("\n", f'\n\n<p class="forms">{links}</p>\n\n', 1)
        header = "" if page in sum(contents.values(), []) else "---\norphan: true\n---\n"
        write(source / page.relative_to(root), header + text)
    for file in linked:
        write(copy := html / file.relative_to(root), file.read_bytes())
        if file.suffix == ".py":
            code = highlight(read(file), PythonLexer(), HtmlFormatter(linespans="L"))
            fields = {"name": relative(file, root), "home": relative(html, copy.parent)}
            write(copy.with_suffix(".py.html"), read(STYLE / "code.html").format(code, **fields))
    front = read(STYLE / "front.txt")
    for title, members in contents.items():
        names = "\n".join(relative(member, root) for member in members)
        front += f"\n```{{toctree}}\n:caption: {title}\n:maxdepth: 1\n\n{names}\n```\n"
    write(source / "index.md", front)
    sphinx = [sys.executable, "-m", "sphinx", "-qW", "-c", STYLE, "-d", source / ".doctrees"]
    if subprocess.run([*sphinx, source, html]).returncode:
        sys.exit("Sphinx gave the warnings above")


def dead_links(html: Path) -> Iterator[str]:
    """Links to no file or no anchor, and whatever a page would load from the network."""
    pages = {page: read(page) for page in html.rglob("*.html")}
    for page, text in pages.items():
        for tag, url in set(re.findall(r'<(\w+)\b[^<>]*? (?:href|src)="([^"]*)"', text)):
            path, _, anchor = unquote(url).partition("#")
            file = Path(os.path.normpath(page.parent / (path.partition("?")[0] or page.name)))
            if re.match(r"(https?:)?//|mailto:", url):
                alive = tag == "a"
            else:
                alive = f'id="{anchor}"' in pages.get(file, "") if anchor else file.exists()
            if not alive:
                yield f"{relative(page, html)}: dead link to {url}"


def build(root: Path, out: Path) -> None:
    """Build the repository at `root` in a scratch folder, so that a failure leaves `out` alone."""
    folder, forms = root / "derivations", ("html", "handouts", "notebooks")
    if any((out / form).exists() for form in forms) and not (out / "html/blr_ref.zip").exists():
        sys.exit(f"{out} holds one of {forms} that is not the book's. Name another folder.")
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor() as pool:
        html = Path(scratch).resolve() / "html"
        for page in sum(parts(folder).values(), []):
            write(html / "notebooks" / f"{page.stem}.ipynb", nbformat.writes(notebook(page)))
        jobs = pool.submit(site, root, html.with_name("source"), html)
        printed(folder, html)
        jobs.result()
        for form in forms[1:]:
            bundle(html / f"{form}.zip", html, (html / form).iterdir())
        package = [root / name for name in ("setup.cfg", "pyproject.toml", "README.md", "LICENSE")]
        bundle(html / "blr_ref.zip", root, [*package, *root.glob("blr_ref/**/*")])
        if dead := list(dead_links(html)):
            sys.exit("\n".join(dead))
        for form in forms:  # The site keeps its own copies, so that it can be published alone.
            shutil.rmtree(out / form, ignore_errors=True)
            shutil.copytree(html if form == "html" else html / form, out / form)
        shutil.copy(html / "book.pdf", out)
    print(f"Open {out / 'html/index.html'}")


if __name__ == "__main__":
    if len(sys.argv) != 2 or sys.argv[1].startswith("-"):
        sys.exit(__doc__)
    build(STYLE.parents[1], Path(sys.argv[1]).resolve())
