"""Sphinx's settings for the site. build.py lays out the pages."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

project = html_title = "The Bayesian Learning Rule"
extensions = [
    "myst_parser",
    "sphinx-mathjax-offline",
    "sphinx_copybutton",
    "derivations.forms.search",
    "derivations.reference",
    "derivations.sliders",
    "derivations.run",
]

# Read Markdown as GitHub does.
myst_enable_extensions = ["dollarmath"]
myst_fence_as_directive = ["math"]
myst_heading_anchors = 4
highlight_language = "text"
smartquotes = False

html_theme = "furo"
templates_path = ["templates"]
html_static_path = ["site.css", "site.js", "search.js"]
html_js_files = ["site.js"]
html_css_files = ["site.css"]
html_copy_source = html_show_copyright = html_use_index = False
copybutton_selector = "div:not(.highlight-text) > div.highlight > pre"  # Code, and not its output
copybutton_exclude = ".linenos, .gp, .go"
