-- Every organiser's ruling that we can read, whether or not it stands.
CREATE TABLE rulings (record INTEGER PRIMARY KEY, circle TEXT NOT NULL, body BLOB NOT NULL);
CREATE INDEX rulings_by_circle ON rulings (circle);

-- Each circle's rules, as JSON, worked out from the rulings that stand.
CREATE TABLE circle_rules (circle TEXT PRIMARY KEY, rules TEXT NOT NULL) WITHOUT ROWID;

-- How far something has been read: on this device by record number, and on the others by date.
CREATE TABLE read_marks (
    name TEXT PRIMARY KEY, here INTEGER NOT NULL DEFAULT 0, elsewhere REAL NOT NULL DEFAULT 0
) WITHOUT ROWID;

ALTER TABLE notifications ADD COLUMN circle TEXT NOT NULL DEFAULT '';
ALTER TABLE notifications ADD COLUMN subject TEXT NOT NULL DEFAULT '';  -- the id of a reply or a message
ALTER TABLE notifications ADD COLUMN dated REAL;  -- of the record that it tells of, if any
ALTER TABLE notifications ADD COLUMN read INTEGER NOT NULL DEFAULT 0;
