"""The tables of checkpoints. They are keyed by a workspace's folder, since a folder need not have a name."""

AREA = "checkpoints"
TABLES = (
    # span: the first checkpoint of the command that made this one.
    # doubtful: it may hold changes that are not its author's.
    # dropped: commits that lost their last name, one a line.
    """CREATE TABLE checkpoints (
        id INTEGER PRIMARY KEY AUTOINCREMENT, root BLOB NOT NULL, time REAL NOT NULL,
        author TEXT NOT NULL, name TEXT NOT NULL, label TEXT NOT NULL, kind TEXT NOT NULL,
        fingerprint TEXT, undoes INTEGER, undone INTEGER NOT NULL DEFAULT 0,
        span INTEGER, doubtful INTEGER NOT NULL DEFAULT 0, dropped TEXT NOT NULL DEFAULT '',
        files INTEGER NOT NULL DEFAULT 0, bytes INTEGER NOT NULL DEFAULT 0)""",
    "CREATE INDEX checkpoints_of_root ON checkpoints (root)",
    "CREATE INDEX checkpoints_of_patch ON checkpoints (root, fingerprint) WHERE fingerprint IS NOT NULL",
    # latest: the newest checkpoint when the change was seen. old, new: mode, digest and whether it has hard links.
    """CREATE TABLE changes (
        id INTEGER PRIMARY KEY, checkpoint INTEGER NOT NULL, latest INTEGER NOT NULL, path BLOB NOT NULL,
        old TEXT, new TEXT, old_data BLOB NOT NULL, new_data BLOB NOT NULL)""",
    "CREATE INDEX changes_of_checkpoint ON changes (checkpoint, path)",
    # Edits that have begun and not ended.
    "CREATE TABLE unfinished (checkpoint INTEGER PRIMARY KEY, root BLOB NOT NULL)",
    # Commands that are running. keeper: the lock that their bridge holds while it lives.
    "CREATE TABLE spans (id INTEGER PRIMARY KEY, root BLOB NOT NULL, keeper TEXT NOT NULL, started REAL NOT NULL)",
)


def to_blob(path: str) -> bytes:
    """A path as it is stored: a name need not be valid Unicode, as SQLite's text must."""
    return path.encode(errors="surrogatepass")


def from_blob(blob: bytes) -> str:
    return blob.decode(errors="surrogatepass")
