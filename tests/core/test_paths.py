import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from tabyard.core.errors import TabyardError
from tabyard.core.paths import clean_path, numbered, safe_name


@pytest.mark.parametrize("text", ["d/é.txt", "/d/é.txt", "/files/d/é.txt", "./d//é.txt", "d/e\u0301.txt"])
def test_the_spellings_of_a_path_are_one(text):
    assert clean_path(text) == "d/é.txt"


@pytest.mark.parametrize(
    "text", ["", "/", "/files/", "..", "a/../b", "a\\b", "a\0b", "a\nb", "C:/a", "é" * 128, "a/" * 500]
)
def test_a_path_that_is_unsafe_or_too_long_is_refused(text):
    with pytest.raises(TabyardError, match=r"^path "):
        clean_path(text)


@given(st.text(st.characters() | st.sampled_from("./\\: "), max_size=300))
@example("字" * 300 + ".pdf")
@example("C:")
def test_any_suggestion_makes_one_valid_name_even_when_numbered(suggestion):
    name = safe_name(suggestion, "download")
    assert "/" not in name
    assert clean_path(name) == name
    assert clean_path(numbered(name, 9999)) == numbered(name, 9999)


def test_names_keep_their_extensions():
    assert safe_name("C:\\Users\\me\\May report.pdf", "upload") == "May report.pdf"
    assert safe_name("x" * 400 + ".pdf", "upload").endswith("x.pdf")
    assert [numbered(name, 2) for name in ("a.tar.gz", ".env", "a")] == ["a (2).tar.gz", ".env (2)", "a (2)"]
