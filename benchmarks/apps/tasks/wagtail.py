"""Wagtail: sign in, and publish a page whose rich text has a heading, a paragraph and an uploaded image."""

import shutil
import sqlite3

from benchmarks.apps.agents import Playwright, Tabyard, click, fill, press, type_text, upload
from benchmarks.apps.installing import from_pip
from benchmarks.apps.serving import FILES, App, Command

USER, PASSWORD = "editor", "not-a-secret"
TITLE, HEADING, TEXT = "Harbour opens", "First boats", "Twelve came in on the morning tide."
KEYS = f"## {HEADING}\n{TEXT}\n/image"  # The editor makes a heading of "## ", and offers blocks after "/".
# Requests take turns at the database. An autosave that overlaps Publish would otherwise fail it, or undo it.
_SETTINGS = """
from .base import DATABASES

DATABASES["default"] |= {"ATOMIC_REQUESTS": True, "OPTIONS": {"transaction_mode": "IMMEDIATE", "timeout": 30}}
WAGTAIL_ENABLE_UPDATE_CHECK = False
WAGTAIL_GRAVATAR_PROVIDER_URL = None
"""


def prepare(app: App) -> Command:
    programs = from_pip("wagtail", "8.1.1")
    manage = [programs / "python", "manage.py"]
    app.run(programs / "wagtail", "start", "news", ".")
    shutil.copy(FILES / "wagtail_models.py", app.folder / "home/models.py")
    (app.folder / "home/templates/home/article.html").write_text(
        "{% load wagtailcore_tags %}<h1>{{ page.title }}</h1>{{ page.body|richtext }}"
    )
    (app.folder / "home/templates/home/home_page.html").write_text("<h1>News</h1>")
    (app.folder / "news/settings/local.py").write_text(_SETTINGS)
    app.run(*manage, "makemigrations", "home")
    app.run(*manage, "migrate")
    app.run(*manage, "shell", "-c", f"User.objects.create_superuser({USER!r}, password={PASSWORD!r})")
    return [*manage, "runserver", "--noreload", f"127.0.0.1:{app.port}"]


async def check(app: App, answer: str) -> None:
    pages = sqlite3.connect(app.folder / "db.sqlite3").execute(
        "SELECT title, live, body FROM home_article JOIN wagtailcore_page ON id = page_ptr_id"
    )
    ((title, live, body),) = pages.fetchall()
    assert (title, live) == (TITLE, True), (title, live, answer)
    assert f">{HEADING}</h2>" in body and f">{TEXT}</p>" in body and 'embedtype="image"' in body, body
    assert '<img alt="harbour"' in (await app.get("/harbour-opens/")).text
    assert "published" in answer, answer


async def with_tabyard(agent: Tabyard, url: str) -> str:
    ref = agent.ref
    await agent.open(f"{url}/admin/", snapshot=True)
    sign_in = fill(ref('"Username'), text=USER), fill(ref('"Password'), text=PASSWORD), press(key="Enter")
    await agent.act(*sign_in, snapshot=True, query="Page")
    await agent.act(click(ref('"1 Page')), snapshot=True, query="Add")
    await agent.act(click(ref("Add child page")), snapshot=True)
    write = fill(ref('[textbox] "Title'), text=TITLE), type_text(ref('[textbox] ""'), text=KEYS)
    await agent.act(*write, snapshot=True, query="option")
    await agent.act(click(ref('[option] "Image')), snapshot=True, query="Upload")
    await agent.act(click(ref('[tab] "Upload')), snapshot="changes")
    picture = upload(ref("type=file"), files=[str(agent.folder / "harbour.png")])
    await agent.act(picture, click(ref('[button] "Upload')), snapshot="changes")
    insert = click(ref("Full width")), click(ref("Insert image"))
    await agent.act(*insert, click(role="button", name="More actions"), snapshot=True, query="Publish")
    return await agent.act(click(ref('"Publish')), snapshot=True, query="published")


async def with_playwright(agent: Playwright, url: str) -> str:
    await agent.do("navigate", url=f"{url}/admin/")
    await agent.do("snapshot")
    await agent.do("type", target=agent.ref('textbox "Username'), text=USER)
    await agent.do("type", target=agent.ref('textbox "Password'), text=PASSWORD, submit=True)
    await agent.do("find", regex='(link|button) ".*Page')
    await agent.do("click", target=agent.ref('link "1 Page'))
    await agent.do("find", text="Add")
    await agent.do("click", target=agent.ref("Add child page"))
    await agent.do("snapshot")
    await agent.do("type", target=agent.ref('textbox "Title'), text=TITLE)
    await agent.do("type", target=agent.ref("textbox [ref"), text=KEYS, slowly=True)
    await agent.do("find", text="option")
    await agent.do("click", target=agent.ref('option "Image'))
    await agent.do("find", text="Upload")
    dialog = agent.ref("dialog")
    await agent.do("click", target=agent.ref('tab "Upload'))
    await agent.do("snapshot", target=dialog)
    await agent.do("click", target=agent.ref('button "File'))
    await agent.do("file_upload", paths=[str(agent.folder / "harbour.png")])
    await agent.do("click", target=agent.ref(": Upload"))
    await agent.do("snapshot", target=dialog)
    await agent.do("click", target=agent.ref("Full width"))
    await agent.do("click", target=agent.ref("Insert image"))
    await agent.do("click", target=agent.ref("More actions"))
    await agent.do("find", text="Publish")
    await agent.do("click", target=agent.ref(": Publish"))
    return await agent.do("find", text="published")
