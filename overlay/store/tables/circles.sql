-- A circle that we have left keeps its row, so that an old roster cannot put us back.
CREATE TABLE circles (
    id TEXT PRIMARY KEY,
    organiser TEXT NOT NULL,
    charter TEXT NOT NULL,
    state TEXT NOT NULL,                  -- pending, member, refused, removed, closed or left
    joined INTEGER NOT NULL DEFAULT 0,    -- the version at which we asked to join
    version INTEGER NOT NULL DEFAULT 0,   -- of the organiser's latest word
    secret BLOB NOT NULL DEFAULT x'',     -- of the invite that we issued, or accepted
    problem TEXT NOT NULL DEFAULT '',
    restored INTEGER NOT NULL DEFAULT 0,  -- from a backup, and not confirmed since
    roster BLOB NOT NULL DEFAULT x''
);

-- Those who have left or were removed. `barred` is the secret that no longer admits them.
CREATE TABLE circle_partings (
    circle TEXT, peer TEXT, version INTEGER NOT NULL, barred BLOB NOT NULL, PRIMARY KEY (circle, peer)
) WITHOUT ROWID;
