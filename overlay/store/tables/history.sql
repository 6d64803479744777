CREATE TABLE spaces (
    n INTEGER PRIMARY KEY,
    id BLOB NOT NULL UNIQUE,
    sort INTEGER NOT NULL, owner TEXT NOT NULL, nonce BLOB NOT NULL,
    root BLOB NOT NULL,                   -- the digest of the records that count
    count INTEGER NOT NULL DEFAULT 0,     -- of those records
    followed INTEGER NOT NULL DEFAULT 0,  -- we sync all of it
    readable INTEGER NOT NULL DEFAULT 0,  -- we read it, and do not merely hold it for others
    stale INTEGER NOT NULL DEFAULT 0,     -- from a backup, and not synced since
    account TEXT NOT NULL DEFAULT '',     -- if we hold it for others: whose room it takes
    last BLOB NOT NULL DEFAULT x'',       -- the last chained record that this home wrote in it
    pass BLOB NOT NULL DEFAULT x'',       -- a friend's space: the ADD that they gave us
    hints TEXT NOT NULL DEFAULT '[]'      -- a circle: whom to ask before we hold its roster
);
CREATE INDEX spaces_by_account ON spaces (account) WHERE account != '';

-- Threads of public spaces that we sync without following the whole space.
CREATE TABLE threads (
    space INTEGER, mark BLOB, wanted REAL NOT NULL, PRIMARY KEY (space, mark)
) WITHOUT ROWID;

-- Each person who has records in a space, and how much of their quota those take.
CREATE TABLE writers (
    n INTEGER PRIMARY KEY, space INTEGER NOT NULL, person TEXT NOT NULL, bytes INTEGER NOT NULL DEFAULT 0,
    UNIQUE (space, person)
);

-- A number is never used twice, because services remember which record each of their rows came from.
CREATE TABLE records (
    n INTEGER PRIMARY KEY AUTOINCREMENT,
    space INTEGER NOT NULL,
    writer INTEGER NOT NULL,
    kind INTEGER NOT NULL,
    position INTEGER NOT NULL,  -- its step, then 32 bits of its id: the order in which holders compare
    id BLOB NOT NULL,
    thread INTEGER,          -- by which a deletion or a later version finds it: see `thread_of`
    state INTEGER NOT NULL,  -- 0 a draft, 1 hidden, 2 counts but is unread, 3 counts
    data BLOB NOT NULL       -- a Record. A draft's has random bytes for a signature, and its body is not encrypted
);
CREATE INDEX records_in_order ON records (space, position, id, state);
CREATE INDEX records_by_thread ON records (thread, kind) WHERE thread IS NOT NULL;
CREATE INDEX records_by_writer ON records (writer);
CREATE INDEX records_waiting ON records (space, state) WHERE state < 3;

-- The digest of the records that count, for each range of 256 steps.
CREATE TABLE leaves (
    space INTEGER, leaf INTEGER, count INTEGER NOT NULL, digest BLOB NOT NULL, PRIMARY KEY (space, leaf)
) WITHOUT ROWID;

-- Our records that no holder has taken.
CREATE TABLE unsent (record INTEGER PRIMARY KEY, space INTEGER NOT NULL);
CREATE INDEX unsent_by_space ON unsent (space);

-- The keys that encrypt records' bodies.
CREATE TABLE keys (
    space INTEGER,
    id BLOB,
    keeper TEXT,                            -- who made it
    secret BLOB,                            -- NULL while we lack it
    record INTEGER,                         -- its KEY record, once that counts
    note BLOB,                              -- that record's KeyNote, once we can read it
    PRIMARY KEY (space, id, keeper)
) WITHOUT ROWID;

-- On a server: keys, each sealed to one reader.
CREATE TABLE key_copies (
    space INTEGER, reader BLOB, key BLOB, giver INTEGER, box BLOB NOT NULL, PRIMARY KEY (space, reader, key, giver)
) WITHOUT ROWID;

-- On a server: the files and copies of keys that it lacks, and asks for. `reader` is empty for a file.
CREATE TABLE needs (
    n INTEGER PRIMARY KEY AUTOINCREMENT, space INTEGER NOT NULL, id BLOB NOT NULL, reader BLOB NOT NULL,
    UNIQUE (space, id, reader)
);
CREATE INDEX needs_in_order ON needs (space, n);

-- Encrypted pictures, and pieces of files. `kept` is 0 for our cache, 1 for those held for others, and 2 for our own.
CREATE TABLE files (
    id BLOB NOT NULL UNIQUE, space INTEGER NOT NULL, kept INTEGER NOT NULL, used REAL NOT NULL,
    size INTEGER NOT NULL, data BLOB NOT NULL
);
CREATE INDEX files_by_use ON files (kept, space, used, size);

-- The thread that shows each file, whether or not we hold it.
CREATE TABLE file_threads (space INTEGER, mark BLOB, file BLOB, PRIMARY KEY (space, mark, file)) WITHOUT ROWID;
CREATE INDEX file_threads_by_file ON file_threads (file);
