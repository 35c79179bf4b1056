"""What takes days or a crash at one exact moment, and so is tested below the API."""

import asyncio
import io
from datetime import timedelta

import pytest
from sqlalchemy import insert

from tabyard.accounts.callers import Caller, Scope
from tabyard.core.entries import Edit, item_key
from tabyard.core.errors import STORE_UNAVAILABLE, TabyardError
from tabyard.core.ids import now
from tabyard.core.saved import SavedState, SaveOutcome
from tabyard.core.settings import Settings
from tabyard.core.spec import BrowserSpec, Dimensions
from tabyard.profiles.model import ProfileDefaults
from tabyard.profiles.service import Profiles
from tabyard.profiles.sharing import Sharer
from tabyard.store.blobs import Blobs
from tabyard.store.keyring import Keyring
from tabyard.store.tables.accounts import organisations, projects
from tabyard.store.unreferenced import UnreferencedBlobs
from tests.support.user_data import zipped

CALLER = Caller("k", "p", "o", frozenset(Scope), operator=False)


@pytest.fixture
async def parts(database, tmp_path):
    async with database.transaction(lock=None) as transaction:
        await transaction.execute(insert(organisations).values(id="o", name="o", created_at=now()))
        await transaction.execute(
            insert(projects).values(id="p", organisation_id="o", name="p", created_at=now())
        )
    settings = Settings(data_dir=tmp_path, max_profiles=3, profile_versions=1)
    keyring = await Keyring.open(database, settings)
    return database, Blobs(settings, keyring), keyring, settings


@pytest.fixture
def profiles(parts):
    return Profiles(*parts)


@pytest.fixture
def upload(profiles):
    archive = zipped({"Default/Preferences": b"{}"})
    return lambda profile_id=None, **defaults: profiles.store_upload(
        CALLER, profile_id, io.BytesIO(archive), ProfileDefaults(**defaults)
    )


@pytest.fixture
def stored(tmp_path):
    return lambda: {str(path.relative_to(tmp_path / "blobs")) for path in tmp_path.glob("blobs/profiles/p/*")}


@pytest.fixture
def later(monkeypatch):
    def travel(**span):
        for module in ("profiles.service", "profiles.records", "profiles.versions", "store.unreferenced"):
            monkeypatch.setattr(f"tabyard.{module}.now", lambda: now() + timedelta(**span))

    return travel


def new_site(profiles):
    return profiles.sites.create("p", "Shop", "https://shop.example", None)


async def remaining(profiles):
    await profiles.sweep()
    return {profile.id for profile in await profiles.of_project(CALLER)}


async def test_browser_profiles_expire_30_days_after_their_last_start(profiles, upload, stored, later):
    used, unused, site = await upload(), await upload(), await new_site(profiles)
    later(days=29)
    assert await remaining(profiles) == {used.id, unused.id, site.id}
    await profiles.attach(CALLER, "s", used.id, False, BrowserSpec())
    later(days=31)
    assert await remaining(profiles) == {used.id, site.id}
    assert stored() == used.saved.keys
    later(days=3650)
    assert await remaining(profiles) == {site.id}


async def test_an_archive_that_no_version_needs_outlives_the_sessions_starting_from_it(
    database, parts, upload, stored, later
):
    size, unreferenced = Dimensions(width=900, height=700), UnreferencedBlobs(database, parts[1])
    first = await upload(dimensions=size)
    second = await upload(first.id, user_agent="Agent/1")
    assert (first.revision, second.revision) == (1, 2)
    assert second.defaults == ProfileDefaults(dimensions=size, user_agent="Agent/1")
    third = await upload(first.id)
    await unreferenced.sweep()
    assert stored() == first.saved.keys | second.saved.keys | third.saved.keys
    later(minutes=6)
    await unreferenced.sweep()
    assert stored() == second.saved.keys | third.saved.keys


@pytest.mark.parametrize("is_overtaken", [False, True])
async def test_a_late_save_says_when_it_replaces_a_newer_state(profiles, upload, is_overtaken):
    async def failing(command):
        raise STORE_UNAVAILABLE("The bucket is away.")

    async def saving(command):
        return SaveOutcome(saved=SavedState(summary_key=command.request.summary_key))

    profile = await upload()
    attachment = await profiles.attach(CALLER, "s", profile.id, True, BrowserSpec())
    failed = await profiles.save(attachment, "s", failing, None)
    if is_overtaken:
        await upload(profile.id)
    late = await profiles.save(failed.attachment, "s", saving, None)
    assert (late.error, any("saved meanwhile" in each for each in late.warnings)) == (None, is_overtaken)
    assert (await profiles.get(CALLER, profile.id)).warnings == late.warnings


async def test_a_sweep_undoes_attachments_whose_session_is_gone(profiles):
    site = await new_site(profiles)
    await profiles.attach(CALLER, "gone", site.id, False, BrowserSpec())
    await profiles.attach(CALLER, "gone too", None, True, BrowserSpec())
    assert await remaining(profiles) == {site.id}
    assert (await profiles.get(CALLER, site.id)).state == "draft"


async def test_racing_creates_stay_within_the_projects_limit(profiles, upload, stored):
    made = await asyncio.gather(*(new_site(profiles) for _ in range(5)), return_exceptions=True)
    assert [each.kind.code for each in made if isinstance(each, TabyardError)] == ["too_many_profiles"] * 2
    with pytest.raises(TabyardError, match="3 profiles"):
        await upload()
    assert not stored()


@pytest.mark.parametrize("kind", ["site", "browser"])
async def test_racing_changes_all_arrive_and_a_session_far_behind_takes_the_whole_state(
    profiles, upload, monkeypatch, kind
):
    monkeypatch.setattr("tabyard.profiles.sharing._CHANGES_KEPT", 3)
    profile = await (new_site(profiles) if kind == "site" else upload())
    items = {item_key("https://shop.example/", str(number)): f'"{number}"' for number in range(10)}

    async def give(key):
        number = (await profiles.get(CALLER, profile.id)).change_number
        await profiles.shared.exchange(Sharer("s", "p", profile.id, number), {key: Edit(items[key], 1)})

    await asyncio.gather(*map(give, list(items)[:3]))
    for key in list(items)[3:]:
        await give(key)
    stale = {next(iter(items)): Edit('"stale"', 2)}
    news = await profiles.shared.exchange(Sharer("old", "p", profile.id, profile.change_number), stale)
    assert (news.is_whole, news.entries) == (True, items)
