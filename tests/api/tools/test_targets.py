"""Targets by role and name, through the API."""


async def test_targets_tables_and_candidates_reach_the_caller(tools, site):
    url = site.add("/fees", "<table><tr><th>Boat<tr><td>Yawl</table><button>Pay now</button>")
    steps = [
        {"type": "readTable", "role": "table"},
        {"type": "screenshot", "role": "button", "name": "Pay now"},
        {"type": "click", "name": "Pay later", "timeout": 0},
    ]
    data = (await tools.post("scrape_with_actions", url=url, actions=steps)).json()["data"]
    table, _, refused = data["actionResults"]
    assert table["result"] == {"headers": ["Boat"], "rows": [["Yawl"]], "rowCount": 1}
    assert data["screenshots"][0]["selector"] == 'button "Pay now"'
    assert refused["code"] == "SELECTOR_NOT_FOUND" and '[button] "Pay now"' in refused["candidates"][0]
