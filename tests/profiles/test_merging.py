"""The rules by which sessions merge their changes, and which versions stay."""

import itertools
import json
import time
from types import SimpleNamespace

from hypothesis import given, settings
from hypothesis import strategies as st

from tabyard.core.entries import WEAK, Edit, News, cookie_entries, entries_of, item_key, with_entries
from tabyard.core.merging import Replica, Stamp, winners
from tabyard.profiles.model import Counts
from tabyard.profiles.versions import thinned


def jar(name, value, **fields):
    return cookie_entries([{"name": name, "value": value, "domain": "a.test", "path": "/"} | fields])


(COOKIE,) = jar("sid", "")
KEYS = [COOKIE, item_key("https://a.test/", "x"), item_key("https://a.test/", "y")]


def valued(key, text):
    return jar("sid", text)[key] if key == COOKIE else json.dumps(text)


class Profile:
    def __init__(self):
        self.entries, self.stamps, self.number = {key: valued(key, "first") for key in KEYS}, {}, 0

    def exchange(self, edits, had):
        if won := winners(edits, self.stamps, had):
            self.number += 1
            self.entries |= {key: edit.value for key, edit in won.items()}
            self.stamps |= {key: Stamp(self.number, edit.made_at_ms) for key, edit in won.items()}
        return News(
            self.number, {key: self.entries[key] for key, each in self.stamps.items() if each.number > had}
        )


class Session:
    def __init__(self, profile):
        self.profile, self.had = profile, profile.number
        self.held = dict(profile.entries)
        self.replica = Replica(dict(profile.entries))

    def change(self, key, value, at):
        self.held[key] = value
        self.replica.note(key, value, at)

    def exchange(self, at, *, answer_is_lost=False):
        edits = dict(self.replica.unsent)
        news = self.profile.exchange(edits, self.had)
        if not answer_is_lost:
            self.replica.acknowledge(edits)
            for key, value in self.replica.accept(news).items():
                self.change(key, value, at)
            self.had = news.number


STEPS = st.tuples(
    st.integers(0, 2),
    st.sampled_from(["set", "delete", "exchange", "lose the answer"]),
    st.sampled_from(KEYS),
)


@settings(max_examples=200)
@given(st.lists(STEPS, max_size=30), st.permutations(range(4)))
def test_every_session_ends_with_the_last_change_of_each_key(steps, order):
    profile, clock = Profile(), itertools.count(1)
    sessions, last = [Session(profile) for _ in range(4)], dict(profile.entries)
    for who, step, key in steps:
        session, at = sessions[who], next(clock)
        if step == "set" or (step == "delete" and session.held[key]):
            last[key] = valued(key, str(at)) if step == "set" else None
            session.change(key, last[key], at)
        elif step != "delete":
            session.exchange(at, answer_is_lost=step == "lose the answer")
    # The fourth has changed nothing, and has heard nothing all this time.
    for who in [*order, *order]:
        sessions[who].exchange(next(clock))
    assert [profile.entries, *(session.held for session in sessions)] == [last] * 5
    assert not any(session.replica.unsent for session in sessions)


def test_a_change_that_knew_of_the_last_one_wins_whatever_the_clocks_say():
    assert winners({"k": Edit("new", 5)}, {"k": Stamp(3, 900)}, had=3) == {"k": Edit("new", 900)}
    assert winners({"k": Edit("new", 5)}, {"k": Stamp(3, 900)}, had=2) == {}


def test_a_new_expiry_date_is_shared_but_never_undoes_a_new_value():
    soon = time.time() + 1000
    replica = Replica(jar("sid", "old", expires=soon))
    replica.note(COOKIE, jar("sid", "old", expires=soon + 1)[COOKIE], 7)
    assert replica.unsent == {}
    replica.note(COOKIE, jar("sid", "old", expires=soon + 500)[COOKIE], 8)
    assert replica.unsent[COOKIE].made_at_ms == WEAK
    assert winners(replica.unsent, {}, had=0).keys() == {COOKIE}
    assert winners(replica.unsent, {COOKIE: Stamp(1, 2)}, had=0) == {}
    assert replica.accept(News(1, jar("sid", "new"))) == jar("sid", "new")


def test_a_cookie_that_ran_out_was_not_deleted():
    replica = Replica(jar("sid", "old", expires=time.time() - 1))
    replica.note(COOKIE, None, 5)
    assert (replica.seen, replica.unsent) == ({}, {})


def test_a_whole_state_deletes_the_rest_but_for_a_change_made_meanwhile():
    replica = Replica({key: valued(key, "old") for key in KEYS})
    replica.note(KEYS[2], '"mine"', 5)
    assert replica.accept(News(1, jar("sid", "new"), is_whole=True)) == jar("sid", "new") | {KEYS[1]: None}


def test_entries_keep_cookies_apart_and_text_whole():
    partition = {"topLevelSite": "https://b.test", "hasCrossSiteAncestor": True}
    places = [{}, {"domain": ".a.test"}, {"path": "/x"}, {"partitionKey": partition}]
    cookies = [{"name": "sid", "value": "v", "domain": "a.test", "path": "/"} | place for place in places]
    areas = {"https://a.test/": {"\ud800": "\udc00é", "": ""}}
    assert with_entries([], {}, entries_of(cookies, areas)) == (cookies, areas)


def test_a_signed_out_job_cannot_push_the_login_out_of_the_versions():
    versions = [
        SimpleNamespace(number=9 - n, counts=Counts(cookies=c)) for n, c in enumerate([1, 1, 1, 3, 3, 2])
    ]
    assert [each.number for each in thinned(versions, Counts(cookies=1), 2)] == [9, 8, 6]
    assert [each.number for each in thinned(versions, Counts(cookies=3), 2)] == [9, 8]
    assert thinned(versions, Counts(cookies=1), 0) == []


def test_a_value_that_is_found_in_an_uploads_files_gives_way_to_one_that_is_being_written():
    key, replica = KEYS[1], Replica({})
    assert replica.accept(News(1, {key: '"new"'})) == {key: '"new"'}
    replica.note(key, '"old"', WEAK)
    assert replica.awaits(key) and not replica.unsent
