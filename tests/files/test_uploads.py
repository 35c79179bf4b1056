import pytest

from tests.support.site import Reply


@pytest.mark.parametrize(
    "disposition",
    ["attachment; filename*", "attachment; filename*=idna''%ff", "(" * 2000, ";" * 60_000 + "filename=late"],
    ids=["no value", "no such text", "nested", "endless"],
)
async def test_a_fetched_file_with_an_unreadable_name_is_named_after_its_url(http, site, disposition):
    url = site.add("/report.csv", Reply("1,2", headers={"Content-Disposition": disposition}))
    answer = await http.post("/v1/files", files={"file": (None, url)})
    assert answer.json().get("path") == "report.csv", answer.text
    await http.delete("/v1/files/report.csv")
