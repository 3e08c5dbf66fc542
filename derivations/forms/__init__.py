"""What build.py makes of the Markdown: notebooks, PDFs and the site's search."""
