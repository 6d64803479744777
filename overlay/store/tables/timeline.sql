-- When each friend was last asked.
CREATE TABLE asked (peer TEXT PRIMARY KEY, at REAL NOT NULL) WITHOUT ROWID;

-- Each friend's latest answer.
CREATE TABLE answers (source TEXT PRIMARY KEY, received REAL NOT NULL, answer BLOB NOT NULL);

-- The tallies that each friend has left in each space, for when they are away.
CREATE TABLE heard_tallies (
    source TEXT, space BLOB, received REAL NOT NULL, tallies BLOB NOT NULL, PRIMARY KEY (source, space)
);
