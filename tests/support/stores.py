"""Scripts that fill and read a page's IndexedDB."""

_OPEN = """const db = await new Promise((done) => Object.assign(indexedDB.open("db"), {
    onupgradeneeded: (event) => event.target.result.createObjectStore("s"),
    onsuccess: (event) => done(event.target.result) }));
const put = (key, value) => new Promise((done) => {
    const writing = db.transaction("s", "readwrite");
    writing.objectStore("s").put(value, key);
    writing.oncomplete = () => done() });
const get = (key) => new Promise((done) =>
    db.transaction("s").objectStore("s").get(key).onsuccess = (event) => done(event.target.result));
"""


def with_database(body):
    return f"(async () => {{ {_OPEN} {body} }})()"


def fill_database(megabytes):
    """Random bytes, which do not compress."""
    return with_database(f"""for (let n = 0; n < {megabytes}; n++) await put(n,
        Array.from({{length: 16}}, () => crypto.getRandomValues(new Uint8Array(65536))))""")
