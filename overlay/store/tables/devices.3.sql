-- Each person's devices, as far as we know them.
CREATE TABLE device_rosters (
    n INTEGER PRIMARY KEY,
    person TEXT NOT NULL UNIQUE,
    words TEXT NOT NULL,                 -- the key of the first recovery words that we saw for them
    doubted INTEGER NOT NULL DEFAULT 0,  -- we have seen other words too, and have warned the user
    ended INTEGER NOT NULL,              -- they have revoked a device, or recovered from their words
    kept INTEGER NOT NULL,               -- 0 for someone whom we have only met in passing
    roster BLOB NOT NULL,
    escrow BLOB                          -- the secret that their words open, if we hold their own space
);
CREATE INDEX device_rosters_by_words ON device_rosters (words);

-- On a server: which of the owner's devices have collected a letter. It is kept for the others.
ALTER TABLE mail ADD COLUMN taken TEXT NOT NULL DEFAULT '';

-- Phones that opened the page through a proxy. They are linked devices now.
DROP TABLE devices;

-- Kind 8 is DEVICES.
CREATE INDEX records_of_devices ON records (writer) WHERE kind = 8;
