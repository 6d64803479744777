CREATE TABLE settings (name TEXT PRIMARY KEY, value) WITHOUT ROWID;

-- How to reach other peers, and the tokens for their mailboxes.
CREATE TABLE cards (peer TEXT PRIMARY KEY, card BLOB, token BLOB, seen REAL) WITHOUT ROWID;

CREATE TABLE servers (peer TEXT PRIMARY KEY, address TEXT NOT NULL, answered REAL NOT NULL) WITHOUT ROWID;

-- A later message with the same recipient, kind and subject replaces an earlier one.
CREATE TABLE outbox (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    recipient TEXT NOT NULL,
    kind TEXT NOT NULL,
    subject TEXT NOT NULL,
    body BLOB,  -- NULL for a message that is composed as it leaves
    reissues INTEGER NOT NULL DEFAULT 3,  -- how many more times it may be resent with a higher version
    outbid INTEGER NOT NULL DEFAULT 0,  -- the version that the recipient said it holds
    mailed REAL,  -- when it was last left in a mailbox
    digest BLOB,  -- of what was mailed
    UNIQUE (recipient, kind, subject)
);

CREATE INDEX outbox_in_order ON outbox (recipient, id);

-- The gate's record of what has left this peer.
CREATE TABLE sent (
    peer TEXT, kind TEXT, messages INTEGER NOT NULL, bytes INTEGER NOT NULL, last REAL NOT NULL,
    PRIMARY KEY (peer, kind)
) WITHOUT ROWID;

-- A server's accounts. Each has a mailbox for as long as its owner renews it.
CREATE TABLE accounts (
    owner TEXT PRIMARY KEY,
    arrival INTEGER NOT NULL,  -- a lower number is senior. All who came before format 2 have 0
    renewed REAL NOT NULL,     -- when its owner last collected; 0 if its mailbox was evicted for a senior's
    visited REAL NOT NULL      -- when anyone last came for its mail or its spaces
) WITHOUT ROWID;

-- What a server holds for others. It can read none of it. `payer` is the account whose room a letter takes,
-- and is empty for a guest's.
CREATE TABLE mail (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    owner TEXT NOT NULL, token TEXT NOT NULL, slot BLOB NOT NULL, depositor TEXT NOT NULL, payer TEXT NOT NULL,
    size INTEGER NOT NULL, arrived REAL NOT NULL, envelope BLOB NOT NULL,
    UNIQUE (owner, token, slot)
);
CREATE INDEX mail_by_owner ON mail (owner, id, token, depositor, payer, size);
CREATE INDEX mail_by_payer ON mail (payer, owner, size);

-- Tokens that a mailbox's owner has suspended, each for one depositor.
CREATE TABLE revoked (
    owner TEXT, token TEXT, depositor TEXT, until REAL NOT NULL, PRIMARY KEY (owner, token, depositor)
) WITHOUT ROWID;

-- Letters of kinds that this release does not know.
CREATE TABLE unread_mail (n INTEGER PRIMARY KEY, kind TEXT NOT NULL, envelope BLOB NOT NULL);

-- The events that apps can read. `n` is the cursor from which one resumes.
CREATE TABLE events (kind TEXT NOT NULL, peer TEXT NOT NULL, post TEXT NOT NULL, n INTEGER PRIMARY KEY);
