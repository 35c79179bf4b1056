"""Commands that keep a browser's files folder in step with the store. They carry keys, not contents."""

from tabyard.hosts.protocol import Command, Site


class PlaceFile(Command[None]):
    path: str
    blob_key: str

    async def run(self, site: Site) -> None:
        await site.browser.files.place(self.path, site.blobs.get(self.blob_key))


class RemoveFile(Command[None]):
    path: str

    async def run(self, site: Site) -> None:
        await site.browser.files.remove(self.path)
