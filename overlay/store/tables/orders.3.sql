-- The orders of a circle's organisers that stand. All but `since` and `erased` follows from the records.
CREATE TABLE orders (
    record INTEGER PRIMARY KEY, space INTEGER NOT NULL, kind INTEGER NOT NULL, writer TEXT NOT NULL,
    ticket BLOB NOT NULL, thread BLOB NOT NULL, mark BLOB NOT NULL,  -- of a takedown
    since REAL NOT NULL,  -- when it began to stand here
    erased INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX orders_by_space ON orders (space, kind);
-- Kinds 133 to 135 are the orders.
CREATE INDEX records_that_order ON records (writer, position) WHERE kind BETWEEN 133 AND 135;
