"""Chrome's user data as a user would bring it, and archives of it."""

import io
import tarfile
import zipfile

from tabyard.browser.programs import find_program
from tabyard.core.settings import Settings
from tabyard.core.spec import Kind
from tests.support.profiles import add_login


async def sign_in_elsewhere(playwright, folder, site, who, *arguments, script="0"):
    """Has a Chrome that is not the server's write `folder`, which then looks locked by another machine."""
    chrome = find_program(Kind.HEADLESS, Settings())
    context = await playwright.chromium.launch_persistent_context(
        folder,
        executable_path=chrome,
        args=["--host-resolver-rules=MAP *.test 127.0.0.1, MAP * ~NOTFOUND", *arguments],
    )
    await context.pages[0].goto(add_login(site).url(f"/login?{who}"))
    await context.pages[0].evaluate(script)
    # Chrome keeps only cookies with a date past its exit.
    await context.add_cookies([each | {"expires": 4102444800} for each in await context.cookies()])
    await context.close()
    for name, target in {"SingletonLock": "elsewhere-4242", "SingletonSocket": str(folder / "gone")}.items():
        (folder / name).unlink(missing_ok=True)
        (folder / name).symlink_to(target)
    return folder


def zipped(files, method=zipfile.ZIP_DEFLATED):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", method) as writer:
        for name, data in files.items():
            writer.writestr(name, data)
    return archive.getvalue()


def tarred(files, mode="w:gz"):
    """A value is a file's bytes, or the attributes of an entry with no data."""
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode=mode) as writer:
        for name, data in files.items():
            info = tarfile.TarInfo(name)
            for attribute, value in (data if isinstance(data, dict) else {"size": len(data)}).items():
                setattr(info, attribute, value)
            writer.addfile(info, None if isinstance(data, dict) else io.BytesIO(data))
    return archive.getvalue()
