import pytest

from evisyn.errors import InputError
from evisyn.formats.tables.reading import parse_table
from evisyn.formats.tables.schema import Layout, Schema

SCHEMA = Schema(
    (
        Layout("binary", ("events", "n"), ("year",)),
        Layout("rate", ("events", "exposure")),
        Layout("paired", ("events", "n", "pair")),
    ),
    {"events": ("r",), "n": ("total", "sample size")},
)


def read(header, **chosen):
    return SCHEMA.read(parse_table(f"{header}\n1{',1' * header.count(',')}\n", "t"), chosen)


@pytest.mark.parametrize(
    ("header", "chosen", "layout", "said"),
    [
        ("Sample_Size,R,age", {}, "binary", "R as events, Sample_Size as n; not used: age"),
        ("events,n,year", {}, "binary", "events, n, year"),
        ("events,n,year", {"year": "none"}, "binary", "events, n; not used: year"),
        ("events,n,pair", {}, "paired", "events, n, pair"),
        ("n,total", {"events": "N"}, "binary", "n as events, total as n"),
        (
            "r,n,exposure",
            {"exposure": "n"},
            "rate",
            "r as events, n as exposure; not used: exposure",
        ),
        ("r,n,exposure", {"exposure": "none"}, "binary", "r as events, n; not used: exposure"),
    ],
)
def test_what_was_read_is_said(header, chosen, layout, said):
    roles = read(header, **chosen)
    assert (roles.layout.name, roles.described()) == (layout, f"columns: {said}")


@pytest.mark.parametrize(
    ("header", "chosen", "question"),
    [
        ("deaths,n", {}, r'\(deaths and n\) fit no layout.*columns="events=COLUMN"'),
        ("events,n,exposure", {}, 'binary and rate data.*columns="exposure=none"'),
        ("events,n,total", {}, "'n' and 'total' could each give the n"),
        ("events,n", {"event": "n"}, "no role here. Did you mean events"),
        ("events,n", {"n": "size"}, "no column 'size'"),
        ("events,n", {"n": "n", "events": "n"}, "cannot give both events and n"),
        ("events,n,x", {"n": "n", "exposure": "x"}, "None of them has all the roles"),
    ],
)
def test_otherwise_the_user_is_asked(header, chosen, question):
    with pytest.raises(InputError, match=question):
        read(header, **chosen)
