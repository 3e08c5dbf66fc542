"""Build the book in four forms from its Markdown. A warning or a dead link stops the build.

    pip install ".[book]" && python derivations/build.py OUT [--url ADDRESS]

makes OUT/html, OUT/book.pdf, OUT/handouts and OUT/notebooks. See docs/book.md.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import unquote

import nbformat
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from derivations.forms.notebooks import notebook
from derivations.forms.pages import APPENDICES, STYLE, WHEEL, parts, read, relative, relink, write
from derivations.forms.printed import printed
from derivations.reference.names import entries


def bundle(path: Path, base: Path, files: Iterable[Path]) -> None:
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for file in sorted(files):
            if file.is_file() and not re.search(r"(^|/)(\.|__pycache__)", relative(file, base)):
                archive.write(file, file.relative_to(base))


def site(root: Path, source: Path, html: Path) -> None:
    """Lay the pages out in `source` as in the repository, and run Sphinx on them."""
    folder, problems, linked = root / "derivations", root / "derivations/problems", set()
    sets = [p for p in sorted(problems.glob("*/README.md")) if p.parent.name != "solutions"]
    contents = {"Start here": [folder / "README.md", folder / "teaching.md"]}
    contents |= parts(folder) | {"Problem sets": [problems / "README.md", *sets]}
    contents["Problem sets"] += folder.glob("report/README.md")
    contents["Look-up"] = [folder / f"{name}.md" for name in APPENDICES]
    contents["Reference"] = [root / "docs/api.md", root / "figures/README.md"]
    manual = [root / "README.md", root / "docs/tutorial.md", *sorted(root.glob("docs/*.md"))]
    contents["Manual"] = [p for p in dict.fromkeys(manual) if p not in contents["Reference"]]
    pages = sum(contents.values(), [])

    index = read(root / "docs/api.md") if (root / "docs/api.md").exists() else ""
    public = {e.name: e.path for e in reversed([*entries()]) if f"[`{e.name}`]" in index}

    def rewrite(link: re.Match[str], file: Path) -> str:
        if file.is_relative_to(problems / "solutions"):
            return link["label"]
        url, (_, mark, anchor) = relative(file, page.parent), link["url"].partition("#")
        if link["image"]:
            write(source / file.relative_to(root), file.read_bytes())
            return link[0]
        if file == root / "README.md" and page.is_relative_to(problems):  # They have no clone.
            return f"[front page]({relative(root, page.parent)}/index.md#install)"
        if file.suffix == ".md":
            pages.extend({file} - set(pages))
            return f"[{link['label']}]({url}{mark}{anchor})"
        linked.add(file)
        if file.suffix == ".py":  # Shown as a page, at the definition that the link names.
            name = re.escape(link["label"].strip("`()").rpartition(".")[2])
            before, *found = re.split(rf"\b(?:def|class) {name}\b", read(file))
            url += ".html#L-" + str(before.count("\n") + 1) if found else ".html"
        found = f'<a href="{url}">{link["label"]}</a>'
        if page.name[0].isdigit() and (path := public.get(link["label"].strip("`"))):
            found += f' (<a href="../docs/api/{path}.html">reference</a>)'
        return found

    for page in pages:  # The list grows by the pages that are only linked to.
        text, offer = relink(page, rewrite), {}
        if page in sets:
            files = [*page.parent.rglob("*"), *problems.glob("*.py")]
            (html / page.parent.relative_to(root)).mkdir(parents=True)
            archive = page.parent / f"{page.parent.name}.zip"
            bundle(html / archive.relative_to(root), problems, files)
            offer = {"Download this set's files": archive.name}
            offer["The library"] = relative(root / WHEEL, page.parent)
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
    front = read(STYLE / "front.txt").replace("{wheel}", WHEEL)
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


def build_wheel(folder: Path, root: Path) -> None:
    """The library's wheel. It is built from a copy, since setuptools leaves files behind."""
    with tempfile.TemporaryDirectory() as copy:
        shutil.copytree(root / "blr_ref", Path(copy, "blr_ref"))
        for name in ("setup.cfg", "pyproject.toml", "README.md", "LICENSE"):
            shutil.copy(root / name, copy)
        code = "from setuptools.build_meta import build_wheel; build_wheel('dist')"
        done = subprocess.run([sys.executable, "-c", code], cwd=copy, capture_output=True)
        if done.returncode:
            sys.exit(f"The library's wheel did not build:\n{done.stderr.decode()}")
        shutil.copy(next(Path(copy, "dist").glob("*.whl")), folder)


def build(root: Path, out: Path, url: str = "") -> None:
    """Build the repository at `root` in a scratch folder, so that a failure leaves `out` alone."""
    folder, forms = root / "derivations", ("html", "handouts", "notebooks")
    if any((out / form).exists() for form in forms) and not (out / "html/handouts.zip").exists():
        sys.exit(f"{out} holds one of {forms} that is not the book's. Name another folder.")
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor() as pool:
        html = Path(scratch).resolve() / "html"
        for page in sum(parts(folder).values(), []):
            write(html / "notebooks" / f"{page.stem}.ipynb", nbformat.writes(notebook(page, url)))
        html.mkdir(parents=True, exist_ok=True)
        build_wheel(html, root)
        jobs = pool.submit(site, root, html.with_name("source"), html)
        printed(folder, html, url)
        jobs.result()
        bundle(html / "handouts.zip", html, (html / "handouts").iterdir())
        bundle(html / "notebooks.zip", html, [*(html / "notebooks").iterdir(), html / WHEEL])
        write(html / ".nojekyll", "")  # Or GitHub Pages would drop _static and _images.
        if dead := list(dead_links(html)):
            sys.exit("\n".join(dead))
        for form in forms:  # The site keeps its own copies, so that it can be published alone.
            shutil.rmtree(out / form, ignore_errors=True)
            shutil.copytree(html if form == "html" else html / form, out / form)
        shutil.copy(html / "book.pdf", out)
    print(f"Open {out / 'html/index.html'}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Build the book. See docs/book.md.")
    parser.add_argument("out", type=Path, help="the folder to build in")
    parser.add_argument("--url", default="", help="the site's address, for PDFs and notebooks")
    arguments = parser.parse_args()
    if arguments.url and not re.fullmatch(r"https?://[^\s()#?]+", arguments.url):
        parser.error("--url must be a folder's whole address, as in https://example.org/book")
    address = arguments.url and arguments.url.rstrip("/") + "/"
    build(STYLE.parents[1], arguments.out.resolve(), address)
