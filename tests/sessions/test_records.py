from tabyard.accounts.service import Accounts
from tabyard.core.ids import new_uuid, now
from tabyard.core.settings import Settings
from tabyard.core.spec import BrowserSpec
from tabyard.core.states import State
from tabyard.sessions.model import Face, Options, Session
from tabyard.sessions.records import Records
from tabyard.store.blobs import Blobs
from tabyard.store.keyring import Keyring
from tabyard.store.loose import LooseBlobs
from tests.support.cluster import MASTER_KEY


async def test_a_start_that_was_given_up_is_kept_if_it_has_been_handed_out_since(database, tmp_path):
    settings = Settings(data_dir=tmp_path, master_key=MASTER_KEY, api_key=None)
    accounts, keyring = Accounts(database, settings), await Keyring.open(database, settings)
    caller = await accounts.authenticate(await accounts.bootstrap())
    records = Records(database, LooseBlobs(database, Blobs(settings, keyring)), keyring, settings)
    records.node_id = "node"
    await records.offer_slots(1)
    whose = (new_uuid(), caller.organisation_id, caller.project_id, caller.key_id)
    asked = (BrowserSpec(), Options(timeout_ms=60_000), {}, "salt", now(), now())
    starting = Session(*whose, Face.STEEL, State.STARTING, 0, *asked, node_id="node")
    await records.admit([starting])
    awake = await records.move(starting, State.AWAKE, "It was started.")

    assert not await records.erase(starting, unless_changed=True)
    assert ((await records.get(awake.id)).state, await records.free_slots()) == (State.AWAKE, 0)
    assert await records.erase(awake, unless_changed=True)
    assert (await records.get(awake.id), await records.free_slots()) == (None, 1)
