"""Takes the text out of a PDF, page by page. It runs in the converter's child process."""

import html
import io
import time

from pypdf import PdfReader
from pypdf.errors import FileNotDecryptedError

_MAX_CHARACTERS = 8_000_000
_LISTED_PAGES = 10


def read_pdf(data: bytes, seconds: float) -> dict[str, object]:
    """The fields of a `Document`."""
    deadline, room = time.monotonic() + seconds, _MAX_CHARACTERS
    try:
        reader = PdfReader(io.BytesIO(data))
        count, title = len(reader.pages), reader.metadata and reader.metadata.title
    except FileNotDecryptedError:
        return {"html": "", "warnings": ["The PDF needs a password, so its text could not be read."]}
    except Exception:  # A damaged file can fail anywhere in the parser.
        return {"html": "", "warnings": ["The PDF is damaged, so its text could not be read."]}
    sections, blank, warnings = [], [], []
    for number in range(1, count + 1):
        if time.monotonic() > deadline or room < 0:
            warnings.append(f"The PDF is too long to read whole: this is {number - 1} of its {count} pages.")
            break
        try:
            text = reader.pages[number - 1].extract_text().encode(errors="replace").decode()
        except Exception:
            text = ""
        room -= len(text)
        if lines := [
            html.escape(line.strip()) for line in text.replace("\0", "").splitlines() if line.strip()
        ]:
            sections.append(f"<section><h2>Page {number}</h2><p>{'<br>'.join(lines)}</p></section>")
        else:
            blank.append(str(number))
    if blank and sections:
        listed = ", ".join(blank[:_LISTED_PAGES]) + (" and more" if blank[_LISTED_PAGES:] else "")
        warnings.append(f"These pages of the PDF have no text, and may be pictures: {listed}.")
    elif not sections:
        warnings.append("The PDF has no text. It may be a scan, and Tabyard does not read text in pictures.")
    name = str(title)[:1000].encode(errors="replace").decode() if title else None
    return {"html": "".join(sections), "title": name, "warnings": warnings}
