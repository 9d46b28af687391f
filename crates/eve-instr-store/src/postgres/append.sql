-- $1 tenant, $2 name, $3 and $4 the expected number and key, $5 the new key, $6 time, $7 entries,
-- $8 deliveries, $9 checkpoint or NULL, $10 the writer's lease or NULL. Gives a row if it wrote.
WITH usurper AS (
    SELECT FROM eve_instr_leases WHERE tenant = $1 AND name = $2 AND holder <> $10
), started AS (
    INSERT INTO eve_instr_sessions (tenant, name, number, key, created, updated)
    SELECT $1, $2, 1, $5::bytea, $6::bigint, $6
    WHERE $3::bigint = 0 AND $4::bytea = '\x00000000000000000000000000000000'
        AND NOT EXISTS (SELECT FROM usurper)
    ON CONFLICT DO NOTHING
    RETURNING id, number, key
), advanced AS (
    UPDATE eve_instr_sessions SET number = number + 1, key = $5, updated = $6
    WHERE tenant = $1 AND name = $2 AND number = $3 AND key = $4
        AND NOT EXISTS (SELECT FROM usurper)
    RETURNING id, number, key
), head AS (
    TABLE started UNION ALL TABLE advanced
), deliveries AS (
    INSERT INTO eve_instr_deliveries
    SELECT DISTINCT id, delivery, number FROM head, unnest($8::bytea[]) AS delivery
    ON CONFLICT (session, delivery) DO UPDATE SET number = excluded.number
), checkpoints AS (
    INSERT INTO eve_instr_checkpoints
    SELECT id, number, key, $9::bytea FROM head WHERE $9 IS NOT NULL
    ON CONFLICT (session) DO UPDATE
    SET number = excluded.number, key = excluded.key, state = excluded.state
)
INSERT INTO eve_instr_commits SELECT id, number, key, $7::bytea FROM head RETURNING number
