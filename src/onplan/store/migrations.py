"""The schema, as SQLite spells it. Entry N takes a database from version N to N + 1; a released entry never changes."""

MIGRATIONS: tuple[tuple[str, ...], ...] = (
    (
        """CREATE TABLE runs (
            id TEXT PRIMARY KEY, owner TEXT NOT NULL, started REAL NOT NULL,
            exposed INTEGER NOT NULL, stopped INTEGER NOT NULL, current_plan TEXT, backing_plan TEXT
        ) STRICT, WITHOUT ROWID""",
        """CREATE TABLE approved_tools (
            run TEXT NOT NULL, tool TEXT NOT NULL, PRIMARY KEY (run, tool)
        ) STRICT, WITHOUT ROWID""",
        """CREATE TABLE plans (
            id TEXT PRIMARY KEY, run TEXT NOT NULL, expires INTEGER NOT NULL,
            raw INTEGER NOT NULL, vouched INTEGER NOT NULL, revoked INTEGER NOT NULL,
            parent TEXT, delegated INTEGER NOT NULL, parent_blocks INTEGER NOT NULL
        ) STRICT, WITHOUT ROWID""",
        "CREATE INDEX plans_by_run ON plans (run)",
        "CREATE INDEX plans_by_age ON plans (expires)",
        "CREATE INDEX plans_by_parent ON plans (parent) WHERE parent IS NOT NULL",
        """CREATE TABLE plan_texts (
            id TEXT PRIMARY KEY, token TEXT NOT NULL, goal TEXT, leaves TEXT NOT NULL
        ) STRICT""",
        """CREATE TABLE steps (
            plan TEXT NOT NULL, position INTEGER NOT NULL, run TEXT NOT NULL, tool TEXT NOT NULL,
            exact TEXT NOT NULL, used INTEGER NOT NULL, sums TEXT NOT NULL, used_up INTEGER NOT NULL,
            PRIMARY KEY (plan, position)
        ) STRICT, WITHOUT ROWID""",
        "CREATE INDEX open_steps ON steps (run, tool, exact) WHERE used_up = 0",
        """CREATE TABLE seen (
            plan TEXT NOT NULL, source TEXT NOT NULL, value TEXT NOT NULL, PRIMARY KEY (plan, source, value)
        ) STRICT, WITHOUT ROWID""",
        """CREATE TABLE holds (
            id TEXT PRIMARY KEY, call TEXT NOT NULL, caller TEXT NOT NULL, state TEXT NOT NULL,
            opened REAL NOT NULL, expires REAL NOT NULL, tenant TEXT, body TEXT NOT NULL
        ) STRICT""",
        "CREATE INDEX live_holds ON holds (call, expires) WHERE state IN ('pending', 'approved', 'denied')",
        "CREATE INDEX live_holds_by_age ON holds (expires) WHERE state IN ('pending', 'approved', 'denied')",
        "CREATE INDEX pending_holds ON holds (caller, expires) WHERE state = 'pending'",
        """CREATE TABLE rate_events (
            counter TEXT NOT NULL, number INTEGER NOT NULL, at REAL NOT NULL, PRIMARY KEY (counter, number)
        ) STRICT, WITHOUT ROWID""",
        "CREATE TABLE pinned_servers (source TEXT PRIMARY KEY) STRICT, WITHOUT ROWID",
        """CREATE TABLE pins (
            source TEXT NOT NULL, kind TEXT NOT NULL, name TEXT NOT NULL, accepted TEXT, waiting TEXT,
            PRIMARY KEY (source, kind, name)
        ) STRICT""",
        "CREATE INDEX waiting_pins ON pins (source) WHERE waiting IS NOT NULL",
        """CREATE TABLE api_keys (
            hash TEXT PRIMARY KEY, name TEXT NOT NULL, revoked INTEGER NOT NULL, body TEXT NOT NULL
        ) STRICT, WITHOUT ROWID""",
        "CREATE UNIQUE INDEX live_key_names ON api_keys (name) WHERE revoked = 0",
        "CREATE TABLE used_tickets (id TEXT PRIMARY KEY, expires REAL NOT NULL) STRICT, WITHOUT ROWID",
        "CREATE INDEX used_tickets_by_age ON used_tickets (expires)",
        """CREATE TABLE keyed_calls (
            key TEXT PRIMARY KEY, call TEXT NOT NULL, deadline REAL NOT NULL, expires REAL NOT NULL, reply BLOB
        ) STRICT""",
        "CREATE INDEX keyed_calls_by_age ON keyed_calls (expires)",
        """CREATE TABLE hooked_calls (
            id TEXT PRIMARY KEY, call TEXT NOT NULL, run TEXT NOT NULL, state TEXT NOT NULL, at REAL NOT NULL,
            ticket TEXT NOT NULL
        ) STRICT, WITHOUT ROWID""",
        "CREATE INDEX hooked_calls_by_call ON hooked_calls (call)",
        "CREATE INDEX hooked_calls_by_age ON hooked_calls (at)",
        "CREATE INDEX announced_calls ON hooked_calls (run) WHERE state = 'announced'",
        "CREATE TABLE marks (name TEXT PRIMARY KEY, value TEXT NOT NULL) STRICT",
        """CREATE TABLE audit (
            id INTEGER PRIMARY KEY, body TEXT NOT NULL, leaf BLOB NOT NULL, seal BLOB NOT NULL
        ) STRICT""",
        """CREATE TABLE audit_head (
            id INTEGER PRIMARY KEY CHECK (id = 1), size INTEGER NOT NULL, frontier BLOB NOT NULL,
            seal BLOB NOT NULL
        ) STRICT""",
    ),
    (
        "ALTER TABLE runs ADD COLUMN origin TEXT NOT NULL DEFAULT 'program'",
        "ALTER TABLE runs ADD COLUMN revoked INTEGER NOT NULL DEFAULT 0",
        "ALTER TABLE runs ADD COLUMN message_exposed INTEGER NOT NULL DEFAULT 0",
        # Format 1 does not say whether a run started exposed or was revoked whole, so each that may have is taken to.
        "UPDATE runs SET origin = 'untrusted' WHERE exposed = 1",
        "UPDATE runs SET revoked = 1 WHERE current_plan IN (SELECT id FROM plans WHERE revoked = 1)",
        "ALTER TABLE plans ADD COLUMN by_model INTEGER NOT NULL DEFAULT 0",
        "ALTER TABLE plans ADD COLUMN approved INTEGER NOT NULL DEFAULT 0",
        "ALTER TABLE plans ADD COLUMN unshown TEXT NOT NULL DEFAULT ''",
        "ALTER TABLE plan_texts ADD COLUMN free TEXT NOT NULL DEFAULT '{}'",
        "ALTER TABLE plan_texts ADD COLUMN lineage TEXT",
        "ALTER TABLE plan_texts ADD COLUMN tools TEXT NOT NULL DEFAULT '{}'",
        """CREATE TABLE tasks (
            run TEXT NOT NULL, number INTEGER NOT NULL, plan TEXT NOT NULL, message TEXT, PRIMARY KEY (run, number)
        ) STRICT, WITHOUT ROWID""",
        # `Holds.fill_columns` fills these three for the holds of format 1.
        "ALTER TABLE holds ADD COLUMN run TEXT",
        "ALTER TABLE holds ADD COLUMN plan TEXT",
        "ALTER TABLE holds ADD COLUMN summary TEXT",
        "CREATE INDEX holds_by_run ON holds (run, opened)",
        "ALTER TABLE pins ADD COLUMN declined INTEGER NOT NULL DEFAULT 0",
        """CREATE TABLE standing (
            id TEXT PRIMARY KEY, pattern TEXT NOT NULL, caller TEXT NOT NULL, tenant TEXT, hold TEXT NOT NULL,
            granted REAL NOT NULL, last_used REAL, ended REAL, body TEXT NOT NULL
        ) STRICT""",
        "CREATE INDEX standing_by_pattern ON standing (pattern)",
        "CREATE INDEX standing_in_force ON standing (caller) WHERE ended IS NULL",
        "CREATE TABLE standing_offers (hold TEXT PRIMARY KEY, made REAL NOT NULL, body TEXT NOT NULL) STRICT",
        "CREATE INDEX standing_offers_by_age ON standing_offers (made)",
        """CREATE TABLE sightings (
            run TEXT NOT NULL, value INTEGER NOT NULL, at REAL NOT NULL, record INTEGER, PRIMARY KEY (run, value)
        ) STRICT, WITHOUT ROWID""",
        "CREATE INDEX sightings_by_age ON sightings (at) WHERE value >= 0",
        # Nothing is known of what the runs of format 1 were given. -1 is `sightings.Mark.UNSEEN`.
        "INSERT INTO sightings (run, value, at) SELECT id, -1, started FROM runs WHERE exposed = 1",
        """CREATE TABLE waits (
            hold TEXT NOT NULL, call TEXT NOT NULL, process TEXT NOT NULL, state TEXT NOT NULL,
            until REAL NOT NULL, deadline REAL NOT NULL, PRIMARY KEY (hold, call)
        ) STRICT, WITHOUT ROWID""",
        "CREATE INDEX waits_by_process ON waits (process) WHERE state = 'waiting'",
        """CREATE TABLE run_labels (
            run TEXT NOT NULL, label TEXT NOT NULL, source TEXT NOT NULL, at REAL NOT NULL, record INTEGER NOT NULL,
            PRIMARY KEY (run, label)
        ) STRICT, WITHOUT ROWID""",
        """CREATE TABLE run_credentials (
            run TEXT NOT NULL, value INTEGER NOT NULL, width INTEGER NOT NULL, issuer TEXT NOT NULL,
            source TEXT NOT NULL, at REAL NOT NULL, PRIMARY KEY (run, value, issuer)
        ) STRICT, WITHOUT ROWID""",
        "CREATE INDEX run_credentials_by_age ON run_credentials (at)",
    ),
    (
        "ALTER TABLE audit ADD COLUMN reference INTEGER NOT NULL DEFAULT 0",
        "CREATE INDEX audit_by_reference ON audit (reference) WHERE reference < 0",
        """CREATE TABLE audit_pending (
            arrival INTEGER PRIMARY KEY AUTOINCREMENT, stream TEXT NOT NULL, number INTEGER NOT NULL,
            reference INTEGER NOT NULL, generation INTEGER NOT NULL, body TEXT NOT NULL, seal BLOB NOT NULL
        ) STRICT""",
        """CREATE TABLE audit_streams (
            id TEXT PRIMARY KEY, joined INTEGER NOT NULL, seal BLOB NOT NULL
        ) STRICT, WITHOUT ROWID""",
        "CREATE TABLE changes (position INTEGER NOT NULL, topic TEXT NOT NULL, at REAL NOT NULL) STRICT",
        "CREATE INDEX changes_by_position ON changes (position)",
        "ALTER TABLE waits ADD COLUMN run TEXT",
        "CREATE INDEX waits_by_run ON waits (run) WHERE state = 'waiting'",
        "ALTER TABLE keyed_calls ADD COLUMN awaited INTEGER NOT NULL DEFAULT 0",
        """CREATE TABLE outbox (
            target TEXT NOT NULL, id TEXT NOT NULL, name TEXT NOT NULL, hold TEXT NOT NULL, position INTEGER NOT NULL,
            made REAL NOT NULL, due REAL NOT NULL, paused_until REAL NOT NULL DEFAULT 0, claim TEXT,
            tries INTEGER NOT NULL, failure TEXT, body TEXT NOT NULL, PRIMARY KEY (target, id)
        ) STRICT""",
        "CREATE INDEX outbox_by_hold ON outbox (hold, target, position)",
        "CREATE INDEX outbox_by_due ON outbox (target, due)",
        "CREATE INDEX outbox_by_age ON outbox (target, made, name)",
        "CREATE INDEX outbox_pauses ON outbox (target, paused_until) WHERE paused_until > 0",
        """CREATE TABLE request_buckets (
            id TEXT PRIMARY KEY, tokens REAL NOT NULL, at REAL NOT NULL, idle REAL NOT NULL
        ) STRICT, WITHOUT ROWID""",
        """CREATE TABLE request_batches (
            bucket TEXT NOT NULL, process TEXT NOT NULL, size INTEGER NOT NULL, lapses REAL NOT NULL,
            PRIMARY KEY (bucket, process)
        ) STRICT, WITHOUT ROWID""",
        "ALTER TABLE runs ADD COLUMN active REAL",
        "CREATE INDEX runs_by_activity ON runs (active) WHERE active IS NOT NULL",
        "CREATE INDEX holds_by_age ON holds (expires)",
    ),
)
