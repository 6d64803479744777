-- A person's devices must agree on which of their reactions to a post is the latest. Older reactions get the
-- home's last version, since none was sent with a higher one.
ALTER TABLE my_reactions ADD COLUMN version INTEGER NOT NULL DEFAULT 0;
UPDATE my_reactions SET version = coalesce((SELECT value FROM settings WHERE name = 'version'), 1)
    WHERE length(reactions);

-- Our reactions to friends' posts, until their authors acknowledge them.
CREATE TABLE note_queue (
    author TEXT, post TEXT,
    brief INTEGER,                      -- 1 for a copy without comments, which goes ahead of a long whole
    version INTEGER NOT NULL, tag INTEGER NOT NULL, data BLOB NOT NULL,
    resent INTEGER NOT NULL,            -- the author probably has it, so it goes last and no refusal is shown
    sent INTEGER NOT NULL DEFAULT 0,    -- how much of `data` has gone in the present pass
    passes INTEGER NOT NULL DEFAULT 0,  -- how often all of it has gone
    PRIMARY KEY (author, post, brief)
) WITHOUT ROWID;

-- When each friend was last sent a note, and how many were left in their mailboxes.
CREATE TABLE notes_sent (peer TEXT PRIMARY KEY, at REAL NOT NULL, mailed INTEGER NOT NULL) WITHOUT ROWID;

-- Parts of friends' long comments, until the rest has come.
CREATE TABLE note_pieces (
    n INTEGER PRIMARY KEY, peer TEXT NOT NULL, post BLOB NOT NULL, version INTEGER NOT NULL,
    start INTEGER NOT NULL, piece BLOB NOT NULL,
    UNIQUE (peer, post, version, start)
);

-- Acknowledgements and refusals of friends' reactions, until a note or a reply has carried them.
CREATE TABLE note_verdicts (
    n INTEGER PRIMARY KEY, peer TEXT NOT NULL, tag INTEGER NOT NULL, code INTEGER NOT NULL, held INTEGER NOT NULL,
    UNIQUE (peer, tag)
);

-- When each friend last read their feed, as the notes that came to this device say.
CREATE TABLE note_visits (peer TEXT PRIMARY KEY, at INTEGER NOT NULL) WITHOUT ROWID;

-- What this home keeps in its slots. `item` is a Slot with one rating or mark, and `peer` is empty for a mark.
-- `slot` is 0 until the item has a lasting place.
CREATE TABLE slot_items (
    n INTEGER PRIMARY KEY, post TEXT NOT NULL, peer TEXT NOT NULL, slot INTEGER NOT NULL, item BLOB NOT NULL
);
CREATE INDEX slot_items_by_post ON slot_items (post, peer);
CREATE INDEX slot_items_by_slot ON slot_items (slot);

-- Items from other homes' slots that wait for their post, or for the rest of their pieces.
CREATE TABLE slot_arrivals (
    post TEXT, peer TEXT, version INTEGER, start INTEGER, item BLOB NOT NULL,
    PRIMARY KEY (post, peer, version, start)
) WITHOUT ROWID;
