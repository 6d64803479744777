CREATE TABLE people (
    peer TEXT PRIMARY KEY,
    name TEXT NOT NULL DEFAULT '',
    name_key TEXT NOT NULL DEFAULT '',  -- the same for names that look alike
    pending INTEGER NOT NULL DEFAULT 0,  -- we have agreed to be friends, and wait for them
    blocked INTEGER NOT NULL DEFAULT 0,
    followed INTEGER NOT NULL DEFAULT 0,
    muted INTEGER NOT NULL DEFAULT 0,
    less INTEGER NOT NULL DEFAULT 0,  -- how often we asked to see less of them
    uncounted INTEGER NOT NULL DEFAULT 0,
    version INTEGER NOT NULL DEFAULT 0,  -- of their last word on the friendship
    profile_version INTEGER NOT NULL DEFAULT 0,
    problem TEXT NOT NULL DEFAULT '',
    avatar BLOB NOT NULL DEFAULT x''
);

CREATE INDEX people_by_name ON people (name_key);

-- An audience is 'friends', for personal friends, or a circle's id.
CREATE TABLE members (peer TEXT, audience TEXT, PRIMARY KEY (peer, audience)) WITHOUT ROWID;
CREATE INDEX members_by_audience ON members (audience);
CREATE VIEW friendships AS SELECT peer, audience FROM members JOIN people USING (peer) WHERE NOT blocked;

CREATE TABLE invites (
    secret_hash TEXT PRIMARY KEY, expires REAL NOT NULL, used_by TEXT
) WITHOUT ROWID;

-- Our own posts. A deleted one keeps its row, without a body.
CREATE TABLE posts (
    seq INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    audience TEXT NOT NULL,  -- 'public', or as in members
    created REAL NOT NULL,
    pinned_until REAL,
    views INTEGER NOT NULL DEFAULT 0,
    tally INTEGER NOT NULL DEFAULT 0,  -- the closed steps, with their noise
    pending INTEGER NOT NULL DEFAULT 0,  -- the open step's exact count, which never leaves
    step INTEGER NOT NULL DEFAULT 0,
    step_end REAL,  -- NULL once the post is no longer tallied
    signature BLOB NOT NULL,
    body BLOB
);
CREATE INDEX posts_by_audience ON posts (audience, seq) WHERE body IS NOT NULL;
CREATE INDEX posts_by_step ON posts (step_end) WHERE step_end IS NOT NULL;
CREATE INDEX posts_by_pin ON posts (pinned_until) WHERE pinned_until IS NOT NULL;

-- The local rating matrix: what others did with our posts.
CREATE TABLE ratings (
    post INTEGER,
    peer TEXT,
    version INTEGER NOT NULL DEFAULT 0,
    at REAL NOT NULL,
    rating REAL NOT NULL DEFAULT 0,
    open_rating REAL NOT NULL DEFAULT 0,  -- from shares and replies alone
    tallied INTEGER NOT NULL DEFAULT 0,
    reactions BLOB NOT NULL DEFAULT x'',
    PRIMARY KEY (post, peer)
) WITHOUT ROWID;
CREATE INDEX ratings_by_peer ON ratings (peer, post, rating);
CREATE INDEX open_ratings ON ratings (post, peer, open_rating) WHERE open_rating > 0;

CREATE TABLE replies (
    id TEXT NOT NULL UNIQUE, post INTEGER NOT NULL, writer TEXT NOT NULL,
    remark BLOB  -- NULL once withdrawn or removed
);
CREATE INDEX replies_by_post ON replies (post);

-- The bytes of reactions and replies that we hold from each peer.
CREATE TABLE stored (peer TEXT PRIMARY KEY, bytes INTEGER NOT NULL) WITHOUT ROWID;

-- What we did with others' posts.
CREATE TABLE my_reactions (
    post TEXT PRIMARY KEY, author TEXT NOT NULL, created REAL NOT NULL, at REAL NOT NULL,
    active INTEGER NOT NULL,  -- a reaction or a reply still stands
    resent INTEGER NOT NULL DEFAULT 0,  -- last sent because the author was restored, not by our wish
    reactions BLOB NOT NULL
) WITHOUT ROWID;
CREATE INDEX my_reactions_by_author ON my_reactions (author, at, created) WHERE active;
CREATE TABLE my_replies (
    id TEXT PRIMARY KEY, post TEXT NOT NULL, author TEXT NOT NULL, withdrawn INTEGER NOT NULL, remark BLOB NOT NULL
) WITHOUT ROWID;
CREATE INDEX my_replies_by_post ON my_replies (post);
CREATE TABLE reposts (
    post TEXT PRIMARY KEY, author TEXT NOT NULL, shared REAL NOT NULL, confirmed REAL NOT NULL, entry BLOB NOT NULL
);
CREATE INDEX reposts_by_time ON reposts (shared);

-- Each friend's latest answer, and the date that we give each of its posts.
CREATE TABLE shelves (source TEXT PRIMARY KEY, received REAL NOT NULL, dates BLOB NOT NULL, answer BLOB NOT NULL);
CREATE TABLE seen (post TEXT PRIMARY KEY, at REAL NOT NULL, dismissed INTEGER NOT NULL DEFAULT 0) WITHOUT ROWID;
CREATE TABLE tombstones (author TEXT NOT NULL, post TEXT NOT NULL, signature BLOB NOT NULL, UNIQUE (author, post));

-- Encrypted. Those that are not our own are a cache.
CREATE TABLE pictures (
    id TEXT NOT NULL UNIQUE, post TEXT NOT NULL, own INTEGER NOT NULL, used REAL NOT NULL,
    size INTEGER NOT NULL, data BLOB NOT NULL
);
CREATE INDEX pictures_by_post ON pictures (post);
CREATE INDEX pictures_by_use ON pictures (own, used, size);

CREATE TABLE notifications (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    kind TEXT NOT NULL, peer TEXT NOT NULL, post TEXT NOT NULL, text TEXT NOT NULL, at REAL NOT NULL
);
CREATE INDEX notifications_by_post ON notifications (post, peer);
