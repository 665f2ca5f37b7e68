"""Users' names in figures."""

import re
from base64 import b64decode
from xml.etree.ElementTree import fromstring

import pandas as pd

import evisyn


def test_names_in_any_script_are_left_to_the_browsers_fonts():
    names = ["安慰剂", "Варфарин", "<b>$a$ & b"]
    draws = pd.DataFrame(
        {name: [(i * k) % 61 for i in range(99)] for k, name in enumerate(names, 2)}
    )
    page = evisyn.voi(draws.assign(y=draws.sum(axis=1)), targets="y").to_html()
    images = [fromstring(b64decode(x)) for x in re.findall(r"svg\+xml;base64,([^\"]+)", page)]
    texts = " ".join(text.text or "" for image in images for text in image.findall(".//{*}text"))
    assert all(name in texts for name in names)
