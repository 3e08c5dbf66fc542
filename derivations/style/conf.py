"""Sphinx's settings for the site. build.py lays out the pages."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

project = html_title = "The Bayesian Learning Rule"
extensions = ["myst_parser", "sphinx-mathjax-offline"]
extensions += ["derivations.run"]

# Read Markdown as GitHub does.
myst_enable_extensions = ["dollarmath"]
myst_fence_as_directive = ["math"]
myst_heading_anchors = 4
highlight_language = "text"
smartquotes = False

html_theme = "furo"
html_static_path = ["site.css"]
html_css_files = ["site.css"]
html_copy_source = html_show_copyright = html_use_index = False
html_show_search_summary = False  # Summaries are fetched, which browsers forbid under file://.
