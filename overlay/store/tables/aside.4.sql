-- What a revoked device wrote, and a cut left out. Its person may yet say that it was theirs.
CREATE TABLE aside (
    n INTEGER PRIMARY KEY,              -- rises, and is at least the Unix time in milliseconds when it came
    space INTEGER NOT NULL,
    person TEXT NOT NULL,
    id BLOB NOT NULL,
    kind INTEGER NOT NULL,
    thread INTEGER,                     -- as in `records`
    passed INTEGER NOT NULL DEFAULT 0,  -- 1 once it has reached a holder that its person will ask
    data BLOB NOT NULL,
    UNIQUE (space, id)
);
CREATE INDEX aside_by_person ON aside (person);
CREATE INDEX aside_by_thread ON aside (space, thread);
