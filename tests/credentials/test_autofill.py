"""Steel's `credentials` session option."""

import pyotp
import pytest

from tests.support.credentials import FORM, PASSWORD, TOTP_SECRET, USERNAME, posted, store
from tests.support.waiting import until

SIGNED_IN = [{"user": USERNAME, "pass": PASSWORD}]


@pytest.fixture
def start(steel, connect):
    async def start(namespace=None, **options):
        extension = {"tabyard": {"kind": "shell"}}
        session = await steel.sessions.create(credentials=options, namespace=namespace, extra_body=extension)
        return await connect(session.websocket_url)

    return start


async def filled(page):
    await until(lambda: page.input_value("#pass"))


async def test_a_form_is_filled_from_the_namespace_and_sent(start, http, site):
    await store(http, site.origin(), "not this one")
    await store(http, site.origin(), namespace="shop")
    await (await start("shop")).goto(site.add("/login", FORM))
    assert await until(lambda: posted(site)) == SIGNED_IN


async def test_a_login_of_three_pages_is_followed(start, http, site):
    def step(field, action):
        return f"<form method=post action={action}><input {field}><button>Next</button></form>"

    page = await start()
    await store(http, site.origin(), totpSecret=TOTP_SECRET)
    site.pages["/two"] = step("name=pass type=password", "/three")
    site.pages["/three"] = step("name=code autocomplete=one-time-code", "/enter")
    await page.goto(site.add("/one", step("name=user autocomplete=username", "/two")))
    [sent] = await until(lambda: posted(site))
    assert pyotp.TOTP(TOTP_SECRET).verify(sent["code"], valid_window=2)
    assert posted(site, "/two") + posted(site, "/three") == [{"user": USERNAME}, {"pass": PASSWORD}]


@pytest.mark.parametrize("exact", [True, False])
async def test_other_origins_and_sign_up_forms_are_left_alone(start, http, site, exact):
    await store(http, site.origin())
    site.pages["/login"] = FORM
    site.pages["/join"] = FORM.replace("type=password", "type=password autocomplete=new-password")
    others = [site.url("/login", "b.test"), site.url("/login", "evila.test"), site.url("/join")]
    urls = [*others, site.url("/login", "sub.a.test"), site.url("/login?last")]
    page = await start(auto_submit=False, exact_origin=exact)
    await page.goto(site.add("/all", "".join(f"<iframe src={url}></iframe>" for url in urls)))
    frames = {frame.url: frame for frame in page.frames}
    for _ in range(2):  # The second filling follows a whole pass over the loaded frames.
        await frames[urls[-1]].goto(urls[-1])
        await filled(frames[urls[-1]])
    values = [await frames[url].input_value("#pass") for url in urls]
    assert values == ["", "", "", "" if exact else PASSWORD, PASSWORD]
    assert not posted(site)


async def test_a_wrong_password_is_not_sent_again_and_again(start, http, site):
    await store(http, site.origin())
    site.pages["/enter"] = lambda _: FORM + f"<p id=try{len(site.seen('/enter'))}>Wrong"
    page = await start()
    await page.goto(site.add("/login", FORM))
    await page.wait_for_selector("#try2")
    await filled(page)
    await page.goto(site.url("/login"))
    await filled(page)
    assert posted(site) == SIGNED_IN * 2


@pytest.mark.parametrize(("blur", "look"), [(True, "blur(5px)"), (False, "none")])
async def test_the_username_is_blurred_unless_that_is_turned_off(start, http, site, blur, look):
    await store(http, site.origin())
    page = await start(auto_submit=False, blur_fields=blur)
    await page.goto(site.add("/login", FORM))
    await filled(page)
    assert await page.eval_on_selector("[name=user]", "(field) => getComputedStyle(field).filter") == look
