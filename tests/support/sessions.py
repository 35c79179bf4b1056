"""Shorthand for sessions over plain HTTP."""

from tests.support.waiting import until


async def create(http, **options):
    answer = await http.post("/v1/sessions", json=options)
    assert answer.is_success, answer.text
    return answer.json()


async def read(http, session):
    return (await http.get(f"/v1/sessions/{session['id']}")).raise_for_status().json()


async def act(http, session, action, /, **body):
    answer = await http.post(f"/v1/sessions/{session['id']}/{action}", json=body)
    assert answer.is_success, answer.text
    return answer.json()


async def release(http, session):
    (await http.post(f"/v1/sessions/{session['id']}/release")).raise_for_status()


async def reaches(http, session, status):
    async def reached():
        current = await read(http, session)
        return current if current["status"] == status else None

    return await until(reached, f"the session to be {status}")


async def timeline(http, session, **query):
    answer = await http.get(f"/v1/sessions/{session['id']}/timeline", params={"limit": 1000, **query})
    assert answer.is_success, answer.text
    return answer.json()["events"]


async def moves(http, session):
    return [each["type"] for each in await timeline(http, session, kind="session")]


async def none_live(http):
    async def reached():
        return (await http.get("/v1/sessions", params={"status": "live"})).json()["totalCount"] == 0

    await until(reached, "the sessions to end")


def problem(answer):
    """An error's status, code and param."""
    return answer.status_code, answer.json().get("code"), answer.json().get("param")
