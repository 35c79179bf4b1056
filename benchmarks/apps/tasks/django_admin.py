"""Django's admin: sign in, and add a group with two permissions from the two-pane chooser."""

import sqlite3

from benchmarks.apps.agents import Playwright, Tabyard, click, fill, press, select
from benchmarks.apps.installing import from_pip
from benchmarks.apps.serving import App, Command

USER, PASSWORD, GROUP = "admin", "not-a-secret", "Support"
PERMISSIONS = [f"Authentication and Authorization | user | Can {verb} user" for verb in ("change", "view")]


def prepare(app: App) -> Command:
    programs = from_pip("django", "5.2.20")
    manage = [programs / "python", "manage.py"]
    app.run(programs / "django-admin", "startproject", "office", ".")
    app.run(*manage, "migrate")
    app.run(*manage, "shell", "-c", f"User.objects.create_superuser({USER!r}, password={PASSWORD!r})")
    return [*manage, "runserver", "--noreload", f"127.0.0.1:{app.port}"]


async def check(app: App, answer: str) -> None:
    granted = (
        sqlite3.connect(app.folder / "db.sqlite3")
        .execute(
            "SELECT g.name, codename FROM auth_group g JOIN auth_group_permissions ON group_id = g.id "
            "JOIN auth_permission p ON permission_id = p.id ORDER BY codename"
        )
        .fetchall()
    )
    assert granted == [(GROUP, "change_user"), (GROUP, "view_user")], granted
    assert "was added successfully" in answer, answer


async def with_tabyard(agent: Tabyard, url: str) -> str:
    ref = agent.ref
    await agent.open(f"{url}/admin/", snapshot=True)
    sign_in = fill(ref('"Username'), text=USER), fill(ref('"Password'), text=PASSWORD), press(key="Enter")
    await agent.act(*sign_in, snapshot=True, query="Groups add")
    await agent.act(click(ref('"Add"')), snapshot=True)
    await agent.do("snapshot", query="can user")
    choose = select(ref('"Available'), values=PERMISSIONS), click(ref("Choose selected"))
    save = fill(ref('"Name'), text=GROUP), *choose, click(ref('"Save"'))
    return await agent.act(*save, snapshot=True, query="added", interactive_only=False)


async def with_playwright(agent: Playwright, url: str) -> str:
    await agent.do("navigate", url=f"{url}/admin/")
    await agent.do("snapshot")
    await agent.do("type", target=agent.ref('textbox "Username'), text=USER)
    await agent.do("type", target=agent.ref('textbox "Password'), text=PASSWORD, submit=True)
    await agent.do("find", text="Groups")
    await agent.do("click", target=agent.ref('link "Add'))
    await agent.do("snapshot")
    await agent.do("type", target=agent.ref('textbox "Name'), text=GROUP)
    await agent.do("select_option", target=agent.ref('listbox "Available'), values=PERMISSIONS)
    await agent.do("click", target=agent.ref("Choose selected"))
    await agent.do("click", target=agent.ref('button "Save"'))
    return await agent.do("find", text="added")
