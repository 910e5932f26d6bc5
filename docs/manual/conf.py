"""Sphinx's settings for the sources that pages.py writes."""

project = html_title = "Sporeling"
extensions = ["myst_parser"]
myst_heading_anchors = 3
# Text is shown as it was written.
smartquotes = False
highlight_language = "none"
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_copy_source = False
html_show_copyright = False
html_static_path = ["static"]
html_css_files = ["manual.css"]
