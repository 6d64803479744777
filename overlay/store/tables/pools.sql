-- As a member. A coordinator is a member of its own pools.

CREATE TABLE pools (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    coordinator TEXT NOT NULL,
    secret BLOB,  -- the invite's, until we are admitted and hold the charter
    any_floors INTEGER NOT NULL DEFAULT 0,  -- the user accepts floors below the defaults
    settled REAL NOT NULL DEFAULT 0,  -- when our latest ratings may go into a round
    state BLOB NOT NULL DEFAULT x'',  -- the coordinator's last PoolState
    problem TEXT NOT NULL DEFAULT ''
);
CREATE TABLE pool_charters (pool TEXT PRIMARY KEY, charter BLOB NOT NULL);
CREATE TABLE pool_models (pool TEXT PRIMARY KEY, contributions INTEGER NOT NULL, model BLOB NOT NULL);
CREATE TABLE pool_ratings (pool TEXT, item INTEGER, steps INTEGER NOT NULL, PRIMARY KEY (pool, item)) WITHOUT ROWID;

-- The items whose ratings have gone into a round. It outlives the ratings, and our membership.
CREATE TABLE pool_spent (pool TEXT, item INTEGER, round INTEGER NOT NULL, PRIMARY KEY (pool, item)) WITHOUT ROWID;

-- The round that we are contributing to, until the coordinator has our vector or the round has closed.
CREATE TABLE pool_outgoing (pool TEXT PRIMARY KEY, round INTEGER NOT NULL, terms BLOB NOT NULL);

-- As a key holder: the one set and the one count that we agreed to in each round.
CREATE TABLE pool_promises (round_id BLOB PRIMARY KEY, set_id BLOB NOT NULL, count_id BLOB NOT NULL) WITHOUT ROWID;

-- As a coordinator.

CREATE TABLE pool_invites (secret_hash TEXT PRIMARY KEY, pool TEXT NOT NULL, expires REAL NOT NULL) WITHOUT ROWID;
CREATE TABLE pool_members (
    pool TEXT,
    member TEXT,
    enrolment BLOB NOT NULL,
    ready_until REAL NOT NULL,  -- 0 unless they have ratings that no round has had
    PRIMARY KEY (pool, member)
) WITHOUT ROWID;

-- A pool's latest round.
CREATE TABLE pool_rounds (
    pool TEXT PRIMARY KEY,
    number INTEGER NOT NULL,
    stage INTEGER NOT NULL,
    began REAL NOT NULL,  -- this stage
    changed REAL NOT NULL,
    failure TEXT NOT NULL DEFAULT ''
);

-- What each stage of that round has gathered. A slot is a member, or a group's number.
-- Stage 0 holds the roster's enrolments.
CREATE TABLE pool_parts (pool TEXT, stage INTEGER, slot TEXT, data BLOB NOT NULL, PRIMARY KEY (pool, stage, slot));

-- The masked contributions, added up. No single one is kept.
CREATE TABLE pool_totals (pool TEXT PRIMARY KEY, cells BLOB NOT NULL);

-- Each closed round's approved set, which proves to a latecomer that their ratings were not in it.
CREATE TABLE pool_certificates (pool TEXT, round INTEGER, certificate BLOB NOT NULL, PRIMARY KEY (pool, round));

CREATE TRIGGER pool_left AFTER DELETE ON pools BEGIN
    DELETE FROM pool_charters WHERE pool = old.id;
    DELETE FROM pool_models WHERE pool = old.id;
    DELETE FROM pool_ratings WHERE pool = old.id;
    DELETE FROM pool_outgoing WHERE pool = old.id;
    DELETE FROM pool_invites WHERE pool = old.id;
    DELETE FROM pool_members WHERE pool = old.id;
    DELETE FROM pool_rounds WHERE pool = old.id;
    DELETE FROM pool_parts WHERE pool = old.id;
    DELETE FROM pool_totals WHERE pool = old.id;
    DELETE FROM pool_certificates WHERE pool = old.id;
END;
