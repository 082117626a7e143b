CREATE TABLE jobs (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    key TEXT NOT NULL,  -- the client's, which makes a repeated submission one job
    ended INTEGER NOT NULL DEFAULT 0,
    epoch INTEGER NOT NULL DEFAULT 0,
    folder_bytes INTEGER NOT NULL DEFAULT 0,  -- of its code, history and logs, once it has ended
    staged INTEGER NOT NULL,  -- it may have files beside an output outside the namespace
    status BLOB NOT NULL,
    spec BLOB NOT NULL,
    files BLOB,  -- its input as it stood at submission, until it ends
    publishing BLOB  -- a commit to outside storage that has begun, and so must be finished
);
