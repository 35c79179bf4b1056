"""Archives made in memory."""

import io
import zipfile


def zipped(files):
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as made:
        for name, text in files.items():
            made.writestr(name, text)
    return archive.getvalue()
