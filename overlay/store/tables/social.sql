-- Most of these tables say what the records that we hold add up to. Each has one module that names it.

-- What our own space says: friends, blocks, circles and settings.
CREATE TABLE preferences (name TEXT PRIMARY KEY, value TEXT NOT NULL);

CREATE TABLE people (
    peer TEXT PRIMARY KEY,
    name TEXT NOT NULL DEFAULT '',
    name_key TEXT NOT NULL DEFAULT '',  -- the same for names that look alike
    edition INTEGER NOT NULL DEFAULT 0,  -- of their profile; 0 while we have only another's word for their name
    pending INTEGER NOT NULL DEFAULT 0,  -- we have agreed to be friends, and wait for them
    blocked INTEGER NOT NULL DEFAULT 0,
    followed INTEGER NOT NULL DEFAULT 0,
    muted INTEGER NOT NULL DEFAULT 0,
    less INTEGER NOT NULL DEFAULT 0,  -- how often we asked to see less of them
    publishes INTEGER NOT NULL DEFAULT 0,  -- their public space holds something
    uncounted INTEGER NOT NULL DEFAULT 0,  -- they opted out of tallies in format 1, whose reactions do not say so
    problem TEXT NOT NULL DEFAULT '',
    avatar BLOB NOT NULL DEFAULT x''
);

CREATE INDEX people_by_name ON people (name_key);

-- An audience is 'friends', for personal friends, or a circle's id.
CREATE TABLE members (peer TEXT, audience TEXT, PRIMARY KEY (peer, audience)) WITHOUT ROWID;
CREATE INDEX members_by_audience ON members (audience);

-- A digest of our last profile and contact in each space, so that only a change is written again.
CREATE TABLE announced (space BLOB, kind INTEGER, digest BLOB NOT NULL, PRIMARY KEY (space, kind)) WITHOUT ROWID;

-- Everyone's posts, our own included.
CREATE TABLE posts (
    seq INTEGER PRIMARY KEY,  -- its key in `words`
    id TEXT NOT NULL UNIQUE,
    record INTEGER NOT NULL,  -- 0 for a post that did not come as a record, and is kept at home only
    author TEXT NOT NULL,
    audience TEXT NOT NULL,   -- 'public', or as in members
    date REAL NOT NULL,       -- the author's, but never later than when we first saw it
    content_type TEXT NOT NULL,
    pinned_until REAL,
    seen INTEGER NOT NULL DEFAULT 0,  -- 1 once shown, and 2 once dismissed as a pin
    edit BLOB,                -- the Edit that stands
    body BLOB NOT NULL
);
CREATE INDEX posts_by_date ON posts (date);
CREATE INDEX posts_by_author ON posts (author, date);
CREATE INDEX posts_by_audience ON posts (audience, date);
CREATE INDEX posts_unseen ON posts (date) WHERE seen = 0;
CREATE INDEX posts_by_pin ON posts (pinned_until) WHERE pinned_until IS NOT NULL;
CREATE INDEX posts_by_type ON posts (content_type, date) WHERE content_type != '';

-- Edits and pins, which may come before their post.
CREATE TABLE revisions (
    record INTEGER PRIMARY KEY, post TEXT NOT NULL, author TEXT NOT NULL, audience TEXT NOT NULL,
    kind INTEGER NOT NULL, rank BLOB NOT NULL, body BLOB NOT NULL
);
CREATE INDEX revisions_by_post ON revisions (post);

-- The threads of deleted posts, so that a copy that comes without records, as from Discover, is refused.
CREATE TABLE tombstones (thread BLOB PRIMARY KEY) WITHOUT ROWID;

CREATE TABLE replies (
    seq INTEGER PRIMARY KEY,  -- its key in `words`
    id TEXT NOT NULL UNIQUE,
    record INTEGER NOT NULL,
    post TEXT NOT NULL, author TEXT NOT NULL, audience TEXT NOT NULL,  -- of the post, as its writer gave them
    writer TEXT NOT NULL,
    turn INTEGER NOT NULL,
    created INTEGER NOT NULL,
    remark BLOB NOT NULL
);
CREATE INDEX replies_by_post ON replies (post, turn, created);

-- How many of those each person wrote under each post, so that counting need not read a long thread.
CREATE TABLE repliers (
    post TEXT, author TEXT, audience TEXT, writer TEXT, replies INTEGER NOT NULL,
    PRIMARY KEY (post, author, audience, writer)
) WITHOUT ROWID;

-- The words of posts and replies. The text itself is not kept here.
CREATE VIRTUAL TABLE words USING fts5(text, audience, content='', columnsize=0, tokenize='ascii');

CREATE TABLE shares (
    sharer TEXT, topic BLOB, post TEXT NOT NULL, author TEXT NOT NULL, shared REAL NOT NULL,
    PRIMARY KEY (sharer, topic)
) WITHOUT ROWID;
CREATE INDEX shares_by_post ON shares (post);
CREATE INDEX shares_by_time ON shares (shared);

-- For posts of our own. Only the home that published a post has its steps open.
CREATE TABLE tallies (
    post TEXT PRIMARY KEY,
    audience TEXT NOT NULL,
    created REAL NOT NULL,
    views INTEGER NOT NULL DEFAULT 0,
    tally INTEGER NOT NULL DEFAULT 0,  -- the closed steps, with their noise
    pending INTEGER NOT NULL DEFAULT 0,  -- the open step's exact count, which never leaves
    step INTEGER NOT NULL DEFAULT 0,
    step_end REAL  -- NULL once the post is no longer tallied
) WITHOUT ROWID;
CREATE INDEX tallies_by_step ON tallies (step_end) WHERE step_end IS NOT NULL;

-- The local rating matrix: what others did with our posts, by the post's `seq`.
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
CREATE INDEX open_ratings ON ratings (post, peer, open_rating) WHERE open_rating != 0;

-- The bytes of reactions that we hold from each peer.
CREATE TABLE stored (peer TEXT PRIMARY KEY, bytes INTEGER NOT NULL) WITHOUT ROWID;

-- What we did with others' posts.
CREATE TABLE my_reactions (
    post TEXT PRIMARY KEY, author TEXT NOT NULL, created REAL NOT NULL, at REAL NOT NULL,
    active INTEGER NOT NULL,  -- a reaction or a reply still stands
    resent INTEGER NOT NULL DEFAULT 0,  -- last sent because the author was restored, not by our wish
    replied INTEGER NOT NULL DEFAULT 0,
    reactions BLOB NOT NULL
) WITHOUT ROWID;
CREATE INDEX my_reactions_by_author ON my_reactions (author, at, created) WHERE active;

CREATE TABLE notifications (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    kind TEXT NOT NULL, peer TEXT NOT NULL, post TEXT NOT NULL, text TEXT NOT NULL, at REAL NOT NULL
);
CREATE INDEX notifications_by_post ON notifications (post, peer);
