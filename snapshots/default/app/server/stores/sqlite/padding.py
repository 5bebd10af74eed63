"""Keeps text out of the pages that SQLite rearranges, where it leaves copies that no delete finds.

A row's start is in such a page. What fills whole pages after that is in overflow pages, which
never move, and which `secure_delete` zeroes. So spaces go in front until all the text is there.
See "Cell Payload Overflow Pages" in https://sqlite.org/fileformat2.html.
"""

from sqlite3 import Connection

PAGE_SIZE = 1024  # for a new file: a row takes at least one
START, END = b" " * 32, b"\t"  # JSON allows both


def define(db: Connection) -> None:
    """Gives SQL the function `padded`, for a row's last column."""
    (page,) = db.execute("PRAGMA page_size").fetchone()
    least = (page - 12) * 32 // 255 - 23  # of a row that overflows, in its own page

    def padded(data: bytes) -> bytes:
        return b"".join([b" " * (least + -len(data) % (page - 4)), END, data])

    db.create_function("padded", 1, padded)


def unpadded(data: bytes) -> bytes:
    return data.partition(END)[2] if data[: len(START)] == START else data
