"""A page as headless Chromium shows it."""

import re
import shutil
from html.parser import HTMLParser

import pytest

from support import run


class Page(HTMLParser):
    """The elements and the text of the document that the browser built."""

    def __init__(self, path):
        super().__init__()
        if not shutil.which("chromium"):
            pytest.skip("it needs chromium")
        self.tags, self.attributes, self.pieces = [], set(), []
        flags = ["--headless", "--no-sandbox", "--disable-background-networking", "--dump-dom"]
        self.feed(run("chromium", *flags, f"--user-data-dir={path}.profile", path.as_uri()))
        self.text = re.sub(r"\s+", " ", " ".join(self.pieces))

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes.update(name for name, _ in attrs)

    def handle_data(self, data):
        self.pieces.append(data)
