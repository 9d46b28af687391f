-- Indexes hold digests in place of ids, which keeps their entries small and free of users' text.
CREATE TABLE sessions (
    id INTEGER PRIMARY KEY,
    tenant_digest BLOB NOT NULL,
    name_digest BLOB NOT NULL,
    name TEXT NOT NULL,
    UNIQUE (tenant_digest, name_digest)
) STRICT;

-- In the order of arrival, so that a new row goes at the end and moves no other.
CREATE TABLE commits (
    session INTEGER NOT NULL,
    number INTEGER NOT NULL,
    key BLOB NOT NULL,
    at INTEGER NOT NULL,
    entries BLOB NOT NULL,
    UNIQUE (session, number)
) STRICT;

CREATE TABLE checkpoints (
    session INTEGER PRIMARY KEY,
    number INTEGER NOT NULL,
    state BLOB NOT NULL
) STRICT;

CREATE TABLE deliveries (
    session INTEGER NOT NULL,
    digest BLOB NOT NULL,
    number INTEGER NOT NULL,
    PRIMARY KEY (session, digest)
) STRICT, WITHOUT ROWID;
