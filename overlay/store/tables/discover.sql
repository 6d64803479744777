-- Other authors' listings and tombstones, which this peer hosts.
-- `withdrawn` is 0 for a listing, 1 for a tombstone, and 2 where `signed` is the author's DELETE record.
CREATE TABLE hosted (
    author TEXT,
    post TEXT,
    version INTEGER NOT NULL,
    expires REAL NOT NULL,
    withdrawn INTEGER NOT NULL,
    signed BLOB NOT NULL,
    PRIMARY KEY (author, post)
);
CREATE INDEX hosted_tombstones ON hosted (expires) WHERE withdrawn;

-- Listings of our own public posts.
CREATE TABLE listings (
    post TEXT PRIMARY KEY,
    placings INTEGER NOT NULL DEFAULT 0,
    due REAL NOT NULL DEFAULT 0,  -- when to place it again
    signed BLOB NOT NULL
);

-- Each host that may hold one of them. The row is written before the listing leaves, so that a deletion follows it.
CREATE TABLE copies (
    post TEXT, host TEXT, expires REAL NOT NULL, withdrawn INTEGER NOT NULL DEFAULT 0, PRIMARY KEY (post, host)
) WITHOUT ROWID;
