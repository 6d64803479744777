-- What a home of format 1 held that is not yet in any record. `overlay/upgrade/backlog.py` explains the kinds.
CREATE TABLE backlog (
    n INTEGER PRIMARY KEY,
    kind TEXT NOT NULL,
    subject TEXT NOT NULL,
    post TEXT NOT NULL, author TEXT NOT NULL, audience TEXT NOT NULL,
    value
);
CREATE INDEX backlog_by_subject ON backlog (subject);
CREATE INDEX backlog_by_post ON backlog (post);
CREATE INDEX backlog_by_audience ON backlog (audience, author);
