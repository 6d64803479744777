-- Visits no longer pass between a person's devices: each counts those that its own notes tell of.
DROP TABLE note_visits;

-- The private kinds of reaction, given on this device, that are to count in a friend's tally of a post.
CREATE TABLE note_votes (post TEXT, kind TEXT, PRIMARY KEY (post, kind)) WITHOUT ROWID;

-- How many notes each friend has been sent, which decides which of their older posts get a vote next.
CREATE TABLE note_turns (peer TEXT PRIMARY KEY, turn INTEGER NOT NULL) WITHOUT ROWID;
