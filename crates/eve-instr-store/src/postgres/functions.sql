-- What a turn asks of the server. These are functions because the server then keeps their plans,
-- which a client behind a transaction pooler cannot do with prepared statements.
--
-- Each takes many calls at once, as arrays, and its last column is the ordinal of the call that a
-- row answers. Calls come sorted by session, so that two workers lock rows in the same order.
--
-- Only a migration installs them, so a change after a release needs a new format.

CREATE OR REPLACE FUNCTION eve_instr_revisions(tenants bytea[], names bytea[])
RETURNS TABLE (head_number bigint, head_key bytea, call bigint) LANGUAGE plpgsql STABLE AS $$
BEGIN
    FOR i IN 1..cardinality(names) LOOP
        RETURN QUERY SELECT number, key, i::bigint FROM eve_instr_sessions
        WHERE tenant = tenants[i] AND name = names[i];
    END LOOP;
END $$;

-- A commit's splices, each a row with a start, come before the commit.
CREATE OR REPLACE FUNCTION eve_instr_read(tenants bytea[], names bytea[], firsts bigint[], ends bigint[])
RETURNS TABLE (of_number bigint, of_key bytea, bytes bytea, at_start bigint, call bigint)
LANGUAGE plpgsql STABLE AS $$
DECLARE
    session_id bigint;
    stored record;
BEGIN
    FOR i IN 1..cardinality(names) LOOP
        SELECT id INTO session_id FROM eve_instr_sessions
        WHERE tenant = tenants[i] AND name = names[i];
        FOR stored IN
            SELECT * FROM eve_instr_commits
            WHERE session = session_id AND number >= firsts[i] AND number < ends[i] ORDER BY number
        LOOP
            IF stored.is_cut THEN
                RETURN QUERY SELECT number, NULL::bytea,
                    (SELECT content FROM eve_instr_texts WHERE id = text), start, i::bigint
                FROM eve_instr_splices WHERE session = session_id AND number = stored.number ORDER BY start;
            END IF;
            of_number := stored.number; of_key := stored.key; bytes := stored.entries; call := i;
            RETURN NEXT;
        END LOOP;
    END LOOP;
END $$;

-- Callers take turns, so that of two who drop a text's last uses the second sees both gone. A writer
-- holds a text's row while it adds a use, so that row is passed over, or the second look sees the use.
CREATE OR REPLACE FUNCTION eve_instr_drop_unused_texts(candidates bigint[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    candidate bigint;
BEGIN
    FOR candidate IN SELECT DISTINCT unnest(candidates) LOOP
        PERFORM pg_advisory_xact_lock(hashtext('eve_instr_texts'));
        -- As a range in order, or the planner may scan the table for a value so common.
        PERFORM FROM eve_instr_splices WHERE text >= candidate AND text <= candidate ORDER BY text LIMIT 1;
        CONTINUE WHEN FOUND;
        PERFORM FROM eve_instr_texts WHERE id = candidate FOR UPDATE SKIP LOCKED;
        CONTINUE WHEN NOT FOUND;
        DELETE FROM eve_instr_texts WHERE id = candidate
            AND NOT EXISTS (SELECT FROM eve_instr_splices WHERE text = candidate);
    END LOOP;
END $$;

-- The arrays up to `titles` have an element for each append, and the others for each row that
-- belongs to one. Answers the appends that it wrote.
CREATE OR REPLACE FUNCTION eve_instr_append(
    tenants bytea[], names bytea[], leases bytea[], old_numbers bigint[], old_keys bytea[],
    new_numbers bigint[], new_keys bytea[], first_times bigint[], last_times bigint[],
    standings bigint[], turn_counts bigint[], last_callers bytea[], titles bytea[],
    owners bigint[], kinds bytea[], numbers bigint[], starts bigint[], keys bytea[], contents bytea[]
) RETURNS TABLE (call bigint) LANGUAGE plpgsql AS $$
DECLARE
    ids bigint[];
    session_id bigint;
    part record;
    text_id bigint;
    is_whole boolean;
    replaced bigint[] := '{}';
    spliced bigint[] := '{}';
BEGIN
    FOR i IN 1..cardinality(names) LOOP
        session_id := NULL;
        IF EXISTS (
            SELECT FROM eve_instr_leases
            WHERE tenant = tenants[i] AND name = names[i] AND holder <> leases[i]
        ) THEN
            -- Another has taken over the writer's lease.
        ELSIF old_numbers[i] = 0 AND old_keys[i] = '\x00000000000000000000000000000000' THEN
            INSERT INTO eve_instr_sessions
                (tenant, name, number, key, created, updated, standing, turns, caller, title)
            VALUES (
                tenants[i], names[i], new_numbers[i], new_keys[i], first_times[i], last_times[i],
                standings[i], turn_counts[i], last_callers[i], titles[i]
            )
            ON CONFLICT DO NOTHING RETURNING id INTO session_id;
        ELSE
            UPDATE eve_instr_sessions SET
                number = new_numbers[i], key = new_keys[i], updated = last_times[i], position = DEFAULT,
                standing = CASE WHEN standing IS NOT NULL THEN standings[i] END,
                turns = turn_counts[i], caller = last_callers[i],
                title = coalesce(titles[i], title)
            WHERE tenant = tenants[i] AND name = names[i]
                AND number = old_numbers[i] AND key = old_keys[i]
            RETURNING id INTO session_id;
        END IF;
        ids[i] := session_id;
        IF session_id IS NOT NULL THEN
            call := i;
            RETURN NEXT;
        END IF;
    END LOOP;

    FOR part IN
        SELECT * FROM unnest(owners, kinds, numbers, starts, keys, contents)
            AS parts (owner, kind, number, start, key, content)
    LOOP
        session_id := ids[part.owner];
        CONTINUE WHEN session_id IS NULL;
        CASE part.kind
        WHEN 'commit', 'cut commit' THEN
            INSERT INTO eve_instr_commits
            VALUES (session_id, part.number, part.key, part.content, part.kind = 'cut commit');
        WHEN 'delivery' THEN
            INSERT INTO eve_instr_deliveries VALUES (session_id, part.key, part.number)
            ON CONFLICT (session, delivery) DO UPDATE SET number = excluded.number;
        WHEN 'caller' THEN
            INSERT INTO eve_instr_callers VALUES (session_id, part.key) ON CONFLICT DO NOTHING;
        WHEN 'checkpoint' THEN
            INSERT INTO eve_instr_checkpoints VALUES (session_id, part.number, part.key, part.content)
            ON CONFLICT (session) DO UPDATE
            SET number = excluded.number, key = excluded.key, state = excluded.state;
            WITH gone AS (
                DELETE FROM eve_instr_splices WHERE session = session_id AND number = 0 RETURNING text
            )
            SELECT replaced || array_agg(text) INTO replaced FROM gone;
        WHEN 'splice' THEN
            SELECT id, content = part.content INTO text_id, is_whole
            FROM eve_instr_texts WHERE digest = part.key LIMIT 1 FOR KEY SHARE SKIP LOCKED;
            IF NOT FOUND THEN
                INSERT INTO eve_instr_texts (digest, content) VALUES (part.key, part.content)
                RETURNING id INTO text_id;
            ELSIF NOT is_whole THEN
                -- Repair the copy, or every new session that shares it would be corrupt.
                UPDATE eve_instr_texts SET content = part.content WHERE id = text_id;
            END IF;
            INSERT INTO eve_instr_splices VALUES (session_id, part.number, part.start, text_id);
            spliced := spliced || text_id;
        END CASE;
    END LOOP;

    -- A checkpoint mostly has the texts of the one before, and then no lock is needed.
    IF NOT replaced <@ spliced THEN
        PERFORM eve_instr_drop_unused_texts(replaced);
    END IF;
END $$;

-- Deletes each session that is still at the given revision. Answers for those that were there.
CREATE OR REPLACE FUNCTION eve_instr_delete(tenants bytea[], names bytea[], numbers bigint[], keys bytea[])
RETURNS TABLE (is_gone boolean, call bigint) LANGUAGE plpgsql AS $$
DECLARE
    session_id bigint;
    used bigint[];
BEGIN
    FOR i IN 1..cardinality(names) LOOP
        SELECT id, number = numbers[i] AND key = keys[i], i INTO session_id, is_gone, call
        FROM eve_instr_sessions WHERE tenant = tenants[i] AND name = names[i] FOR UPDATE;
        CONTINUE WHEN NOT FOUND;
        IF is_gone THEN
            used := used || ARRAY(SELECT text FROM eve_instr_splices WHERE session = session_id);
            DELETE FROM eve_instr_sessions WHERE id = session_id;
        END IF;
        RETURN NEXT;
    END LOOP;
    PERFORM eve_instr_drop_unused_texts(used);
END $$;

-- When a lease that is taken or renewed now expires.
CREATE OR REPLACE FUNCTION eve_instr_lease_end() RETURNS timestamptz LANGUAGE sql STABLE AS $$
    SELECT now() + interval '10 s'
$$;

-- Leases do not wait for the disk. The turn's first commit makes its lease durable, and a release
-- that a crash loses only delays the next turn. Answers the leases that it took.
CREATE OR REPLACE FUNCTION eve_instr_take(tenants bytea[], names bytea[], tokens bytea[])
RETURNS TABLE (call bigint) LANGUAGE plpgsql AS $$
BEGIN
    PERFORM set_config('synchronous_commit', 'off', true);
    FOR i IN 1..cardinality(names) LOOP
        INSERT INTO eve_instr_leases AS lease
        VALUES (tenants[i], names[i], tokens[i], eve_instr_lease_end())
        ON CONFLICT (tenant, name) DO UPDATE SET
            holder = tokens[i], expires = excluded.expires,
            next_holder = nullif(lease.next_holder, tokens[i])
        WHERE lease.holder = tokens[i] OR lease.expires < now();
        IF FOUND THEN
            call := i;
            RETURN NEXT;
        END IF;
    END LOOP;
END $$;

-- Frees each lease, or passes it on to the waiter that is next in line.
CREATE OR REPLACE FUNCTION eve_instr_release(tenants bytea[], names bytea[], tokens bytea[])
RETURNS TABLE (call bigint) LANGUAGE plpgsql AS $$
BEGIN
    PERFORM set_config('synchronous_commit', 'off', true);
    FOR i IN 1..cardinality(names) LOOP
        DELETE FROM eve_instr_leases
        WHERE tenant = tenants[i] AND name = names[i] AND holder = tokens[i]
            AND (next_holder IS NULL OR next_expires <= now());
        CONTINUE WHEN FOUND;
        UPDATE eve_instr_leases SET holder = coalesce(next_holder, holder),
            expires = CASE WHEN next_holder IS NULL THEN now() ELSE next_expires END, next_holder = NULL
        WHERE tenant = tenants[i] AND name = names[i] AND holder = tokens[i];
    END LOOP;
END $$;
