"""How S3's refusals are told apart, against a stand-in. scripts/kubernetes uses a real bucket."""

import threading
from datetime import timedelta

import pytest
from structlog.testing import capture_logs

from tabyard.core.errors import TabyardError
from tabyard.core.settings import Settings
from tabyard.store import blobs
from tabyard.store.keyring import Keyring
from tests.support.site import Reply, Site
from tests.support.waiting import PATIENCE


@pytest.fixture
def site(monkeypatch):
    with Site() as site:
        monkeypatch.setenv("AWS_ENDPOINT", site.origin("127.0.0.1"))
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", "id")
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "secret")
        yield site


@pytest.fixture
def read(site):
    async def refusal(reply):
        site.add("/bucket/prefix/key", reply)
        with pytest.raises(TabyardError) as refused:
            await anext(bucket().get("key"))
        return refused.value.kind.code

    return refusal


def bucket():
    return blobs.Blobs(Settings(blob_url="s3://bucket/prefix"), Keyring({1: bytes(32)}, bytes(32)))


def error(status, code):
    return Reply(f'<?xml version="1.0"?><Error><Code>{code}</Code><Token>private</Token></Error>', status)


async def test_a_missing_object_is_damage(read):
    assert await read(error(404, "NoSuchKey")) == "data_damaged"


@pytest.mark.parametrize(("status", "code"), [(404, "NoSuchBucket"), (403, "SignatureDoesNotMatch")])
async def test_a_wrong_setting_is_an_outage_whose_cause_is_logged(read, status, code):
    with capture_logs() as logged:
        assert await read(error(status, code)) == "store_unavailable"
    assert code in str(logged) and "private" not in str(logged)


async def test_a_silent_bucket_is_given_up(read, monkeypatch):
    monkeypatch.setattr(blobs, "_SILENCE", timedelta(milliseconds=100))
    over = threading.Event()

    def silent(_):
        over.wait(PATIENCE)
        return error(404, "NoSuchKey")

    try:
        assert await read(silent) == "store_unavailable"
    finally:
        over.set()


async def test_a_delete_needs_no_bulk_call(site):
    site.add("/bucket/prefix/key", Reply(status=204))

    await bucket().delete("key")

    assert [(each.method, each.path) for each in site.requests] == [("DELETE", "/bucket/prefix/key")]
