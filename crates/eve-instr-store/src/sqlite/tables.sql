-- Indexes hold digests in place of ids, which keeps their entries small and free of users' text.
CREATE TABLE sessions (
    id INTEGER PRIMARY KEY,
    tenant_digest BLOB NOT NULL,
    name_digest BLOB NOT NULL,
    name TEXT NOT NULL,
    -- The latest commit is named apart from its row, so that the loss of that row shows.
    last_number INTEGER NOT NULL DEFAULT 0,
    last_key BLOB NOT NULL DEFAULT x'00000000000000000000000000000000',
    position INTEGER NOT NULL DEFAULT 0,
    created INTEGER NOT NULL DEFAULT 0,
    updated INTEGER NOT NULL DEFAULT 0,
    -- The index entry. `standing` is the turn's status, and NULL marks an unindexed session.
    standing INTEGER,
    turns INTEGER NOT NULL DEFAULT 0,
    caller TEXT,
    title TEXT,
    UNIQUE (tenant_digest, name_digest)
) STRICT;

-- In the order of arrival, so that a new row goes at the end and moves no other.
CREATE TABLE commits (
    session INTEGER NOT NULL,
    number INTEGER NOT NULL,
    key BLOB NOT NULL,
    at INTEGER NOT NULL,
    entries BLOB NOT NULL,
    -- Whether it has splices.
    is_cut INTEGER NOT NULL DEFAULT 0,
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
