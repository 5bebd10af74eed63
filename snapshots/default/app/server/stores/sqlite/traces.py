"""Keeps deleted text out of SQLite's files.

`secure_delete` zeroes a row where it is. That leaves its copies in the log, and those that SQLite
leaves as it rearranges pages. A row's start is in such a page, but what fills whole pages after
that is in overflow pages, which never move. So spaces go in front until all the text is there.
See "Cell Payload Overflow Pages" in https://sqlite.org/fileformat2.html.
"""

from sqlite3 import Connection

from .room import Room

PAGE_SIZE = 1024  # for a new file: a row takes at least one
START, END = b" " * 32, b"\t"  # JSON allows both
TAIL = 32
CLEAN = 2
BRIEF_WAIT_MS = 100


def prevent(db: Connection) -> None:
    """Gives SQL the function `padded`, for a column that its tags and up to TAIL bytes follow."""
    db.execute("PRAGMA secure_delete = ON")  # which only some builds have by default
    (page,) = db.execute("PRAGMA page_size").fetchone()
    least = (page - 12) * 32 // 255 - 23  # of a row that overflows, in its own page

    def padded(data: bytes, tags: str | None = None) -> bytes:
        rest = TAIL + len(data) + len((tags or "").encode())
        return b"".join([b" " * (least + TAIL + -rest % (page - 4)), END, data])

    db.create_function("padded", -1, padded)


def unpadded(data: bytes) -> bytes:
    return data.partition(END)[2] if data[: len(START)] == START else data


def rewrite_once(db: Connection, room: Room) -> None:
    """For a file that may have been written without `secure_delete` or padding."""
    if db.execute("PRAGMA user_version").fetchone()[0] >= CLEAN:
        return
    sql = """SELECT page_size * (page_count - freelist_count
        + (SELECT count(*) FROM agent_sessions) + (SELECT count(*) FROM agent_parts))
        FROM pragma_page_count, pragma_freelist_count, pragma_page_size"""
    room.require(db.execute(sql).fetchall()[0][0])
    for table, column in (("agent_sessions", "head"), ("agent_parts", "data")):
        sql = f"""UPDATE {table} SET {column} = padded(CAST({column} AS BLOB))
            WHERE substr({column}, 1, ?) != ?"""
        db.execute(sql, (len(START), START))
    db.execute("VACUUM")
    db.execute(f"PRAGMA user_version = {CLEAN}")


def rewrite_names(db: Connection, room: Room) -> None:
    """Users and ids are keys, which cannot be padded. So their table is made anew, in one write."""
    sql = "SELECT 4 * page_size * (SELECT count(*) FROM agent_sessions) FROM pragma_page_size"
    room.require(db.execute(sql).fetchall()[0][0])
    db.execute("PRAGMA foreign_keys = OFF")  # or the parts would go with it
    try:
        with db:
            db.executescript("""BEGIN IMMEDIATE;
                CREATE TEMP TABLE kept AS SELECT * FROM agent_sessions;
                DELETE FROM agent_sessions;
                INSERT INTO agent_sessions SELECT * FROM kept;
                DROP TABLE kept""")
    finally:
        db.execute("PRAGMA foreign_keys = ON")


def empty_log(db: Connection) -> bool:
    """False while another connection uses it. Writers wait too, so this does not wait long."""
    (usual,) = db.execute("PRAGMA busy_timeout").fetchone()
    db.execute(f"PRAGMA busy_timeout = {BRIEF_WAIT_MS}")
    try:
        return not db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()[0][0]
    finally:
        db.execute(f"PRAGMA busy_timeout = {usual}")
