"""Bytes as text, in whichever encoding a spreadsheet or an editor saved them."""

import chardet

# Among all code pages, the few accents in a table of numbers would be a lottery.
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]


def decode(data: bytes) -> str:
    found = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS)
    if found["encoding"] is None:
        raise ValueError("it is not text")
    return data.decode(found["encoding"])
