-- Phones that may open the page. Only a hash of each one's token is kept.
CREATE TABLE devices (
    id TEXT PRIMARY KEY, name TEXT NOT NULL, token_hash TEXT NOT NULL UNIQUE, added REAL NOT NULL, seen REAL NOT NULL
);
