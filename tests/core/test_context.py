import pytest
from pydantic import ValidationError

from tabyard.core.context import SessionContext, origins_of

A, B = "https://a.example", "https://b.example"


@pytest.mark.parametrize(
    ("site", "origins"),
    [
        ("HTTPS://Example.com:443/path?query", ["https://example.com"]),
        ("http://[::1]:8080/", ["http://[::1]:8080"]),
        ("example.com", ["https://example.com"]),
        ("example.com:80", ["http://example.com"]),
        ("example.com:8080", ["https://example.com:8080", "http://example.com:8080"]),
        ("localhost", ["https://localhost", "http://localhost"]),
    ],
)
def test_a_site_is_an_origin_a_url_or_a_bare_host(site, origins):
    assert origins_of(site) == origins


@pytest.mark.parametrize("site", ["", "file:///etc", "about:blank", "a.test:99999", "two words"])
def test_anything_else_is_refused(site):
    with pytest.raises(ValidationError, match="neither an http or https origin"):
        SessionContext.model_validate({"localStorage": {site: {}}})


@pytest.mark.parametrize(
    ("snake", "expected"),
    [
        ({A: {"user_id": "edited"}}, {A: {"user_id": "edited"}}),
        ({}, {}),
        (None, {A: {"user_id": "1", "token": "2"}}),
        ({B: {"k": "3"}}, {A: {"user_id": "1", "token": "2"}, B: {"k": "3"}}),
        ({A: {"k": "3"}}, {A: {"user_id": "1", "token": "2", "k": "3"}}),
    ],
)
def test_of_two_spellings_an_edited_copy_wins_and_unrelated_maps_merge(snake, expected):
    both = {"localStorage": {A: {"user_id": "1", "token": "2"}}, "local_storage": snake}
    assert SessionContext.model_validate(both).local_storage == expected


def test_floats_and_nulls_are_read_and_the_result_survives_json():
    cookie = {"name": "n", "value": "v", "domain": "a", "http_only": True, "source_port": 80.0, "url": None}
    records = [{"key": 1, "value": None, "blob_files": None}, {"key": 2, "value": {"same_site": None}}]
    database = {"id": 1.0, "name": "app", "data": [{"id": 1.0, "name": "s", "records": records}]}
    context = SessionContext.model_validate({"cookies": [cookie], "indexed_db": {A: [database]}})
    assert (context.cookies[0].http_only, context.cookies[0].source_port) == (True, 80)
    assert [record.value for record in context.indexed_db[A][0].data[0].records] == [
        None,
        {"same_site": None},
    ]
    assert SessionContext.model_validate_json(context.model_dump_json()) == context
