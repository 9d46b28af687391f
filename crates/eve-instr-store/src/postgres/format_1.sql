-- One message, so one transaction: racing workers take turns, and none sees half a schema.
SELECT pg_advisory_xact_lock(hashtext('eve_instr_format'));

-- Ids are bytea because text cannot hold NUL. The empty tenant stands for none.
CREATE TABLE IF NOT EXISTS eve_instr_sessions (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    tenant bytea NOT NULL,
    name bytea NOT NULL,
    number bigint NOT NULL,
    key bytea NOT NULL,
    created bigint NOT NULL,
    updated bigint NOT NULL,
    UNIQUE (tenant, name)
);

CREATE TABLE IF NOT EXISTS eve_instr_commits (
    session bigint REFERENCES eve_instr_sessions ON DELETE CASCADE,
    number bigint,
    key bytea NOT NULL,
    entries bytea NOT NULL,
    PRIMARY KEY (session, number)
);

CREATE TABLE IF NOT EXISTS eve_instr_checkpoints (
    session bigint PRIMARY KEY REFERENCES eve_instr_sessions ON DELETE CASCADE,
    number bigint NOT NULL,
    key bytea NOT NULL,
    state bytea NOT NULL
);

CREATE TABLE IF NOT EXISTS eve_instr_deliveries (
    session bigint REFERENCES eve_instr_sessions ON DELETE CASCADE,
    delivery bytea,
    number bigint NOT NULL,
    PRIMARY KEY (session, delivery)
);

CREATE TABLE IF NOT EXISTS eve_instr_leases (
    tenant bytea,
    name bytea,
    holder bytea NOT NULL,
    expires timestamptz NOT NULL,
    next_holder bytea,
    next_expires timestamptz,
    PRIMARY KEY (tenant, name)
);

CREATE TABLE IF NOT EXISTS eve_instr_format (version integer PRIMARY KEY);
INSERT INTO eve_instr_format SELECT 1 WHERE NOT EXISTS (SELECT FROM eve_instr_format);
