CREATE TABLE cluster (
    id TEXT NOT NULL,
    commits INTEGER NOT NULL,  -- DataNodes recall this, which exposes an older copy of the file
    outdated INTEGER NOT NULL
);

CREATE TABLE datanodes (
    id TEXT PRIMARY KEY,
    registration BLOB NOT NULL,
    draining INTEGER NOT NULL,
    awaited INTEGER NOT NULL  -- it was alive, so safe mode waits for it
);

-- The root has id 1 and parent 0. A deleted tree hangs from parent -1 while it is in the trash,
-- and from -2 while it is taken apart, so deleting costs the same whatever its size.
CREATE TABLE inodes (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    parent INTEGER NOT NULL,
    name TEXT NOT NULL,
    is_directory INTEGER NOT NULL,
    size_bytes INTEGER NOT NULL DEFAULT 0,
    replication INTEGER NOT NULL,
    block_size_bytes INTEGER NOT NULL,
    modified_ms INTEGER NOT NULL,
    accessed_ms INTEGER NOT NULL,
    owner TEXT NOT NULL,
    group_name TEXT NOT NULL,
    permission INTEGER NOT NULL,
    UNIQUE (parent, name)
);
CREATE INDEX subdirectories ON inodes (parent) WHERE is_directory;

CREATE TABLE trash (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    inode INTEGER NOT NULL,
    path TEXT NOT NULL,
    deleted_ms INTEGER NOT NULL,
    expires_in_s REAL NOT NULL  -- counted down while the NameNode runs, so no clock jump empties it
);
CREATE INDEX trash_by_path ON trash (path);

-- A block lives while a file, an upload or a pin refers to it.
CREATE TABLE blocks (
    id TEXT PRIMARY KEY,
    upload TEXT,
    inode INTEGER,
    offset_bytes INTEGER,
    size_bytes INTEGER,
    checksum INTEGER,
    replication INTEGER
) WITHOUT ROWID;
CREATE INDEX blocks_by_file ON blocks (inode, offset_bytes) WHERE inode IS NOT NULL;
CREATE INDEX blocks_by_upload ON blocks (upload) WHERE upload IS NOT NULL;

CREATE TABLE pins (block TEXT NOT NULL, holder TEXT NOT NULL, PRIMARY KEY (block, holder))
WITHOUT ROWID;
CREATE INDEX pins_by_holder ON pins (holder);

CREATE TABLE tombstones (number INTEGER PRIMARY KEY AUTOINCREMENT, block TEXT NOT NULL);

CREATE TABLE staged_pages (
    upload TEXT NOT NULL,
    number INTEGER NOT NULL,
    files BLOB NOT NULL,
    PRIMARY KEY (upload, number)
);

-- The reply to each recent change, stored with it, so that a retry has no second effect.
CREATE TABLE results (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    request TEXT NOT NULL UNIQUE,
    reply BLOB NOT NULL,
    error TEXT  -- the kind of refusal, whose message is then the reply
);
