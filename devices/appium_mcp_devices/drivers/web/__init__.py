"""Web pages, in a browser or a web view."""
