import pytest

from evisyn import InputError
from evisyn.formats.text import decode, written_whole


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("text", ["a,b\n1,2\n", "Müller,\u20130.25\n", "é\n", "x;£5\n" * 2000])
def test_text_reads_the_same_however_it_was_saved(text, encoding):
    assert decode(text.replace("\n", "\r\n").encode(encoding), "file") == text


def test_utf8_wins_over_a_likelier_looking_reading():
    assert decode("disease,a\nyes,\u2212\n".encode(), "file") == "disease,a\nyes,\u2212\n"


def test_an_empty_file_is_empty_text():
    assert decode(b"", "file") == ""


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "report.html"
    path.write_text("old")
    with pytest.raises(InputError, match="cannot be written"), written_whole(path) as draft:
        draft.write_text("half")
        raise OSError(28, "No space left on device")
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]
