"""The store's format. Append a migration; never edit a released one. The version is how many have been applied."""

_FIRST = (
    """CREATE TABLE results (
        id {serial}, created_at {time} NOT NULL, source TEXT NOT NULL, run_id TEXT,
        prompt TEXT NOT NULL, case_name TEXT, endpoint TEXT NOT NULL, model_id TEXT NOT NULL, fingerprint TEXT,
        prompt_sha TEXT NOT NULL, request_sha TEXT, attempt INTEGER NOT NULL, repair INTEGER NOT NULL,
        final INTEGER NOT NULL, status TEXT NOT NULL, signals TEXT NOT NULL,
        latency_ms DOUBLE PRECISION, first_token_ms DOUBLE PRECISION,
        input_tokens BIGINT, output_tokens BIGINT, total_tokens BIGINT, latency_band INTEGER)""",
    # `history` reads this index alone, already in the order that it groups by.
    """CREATE INDEX results_tally ON results (
        prompt, endpoint, model_id, repair, final, status, signals, latency_band,
        created_at, latency_ms, total_tokens)""",
    "CREATE INDEX results_by_run ON results (run_id, endpoint) WHERE run_id IS NOT NULL",
    "{index_by_time}",
    """CREATE TABLE replies (
        result_id BIGINT PRIMARY KEY, expires_at {time} NOT NULL, api TEXT NOT NULL, stream INTEGER NOT NULL,
        status INTEGER NOT NULL, headers TEXT NOT NULL, body {bytes} NOT NULL)""",
    "CREATE INDEX replies_by_expiry ON replies (expires_at)",
    """CREATE TABLE answers (
        request TEXT PRIMARY KEY, result_id BIGINT NOT NULL, expires_at {time} NOT NULL, text {bytes} NOT NULL)""",
    "CREATE INDEX answers_by_expiry ON answers (expires_at)",
    """CREATE TABLE runs (
        created_at {time} NOT NULL, run_id TEXT NOT NULL, endpoint TEXT NOT NULL, samples INTEGER NOT NULL,
        accepted INTEGER NOT NULL, latency_ms DOUBLE PRECISION, signals TEXT NOT NULL)""",
    "CREATE INDEX runs_by_endpoint ON runs (endpoint, created_at)",
)

_SECOND = (
    "ALTER TABLE results ADD COLUMN step INTEGER NOT NULL DEFAULT 0",
    "ALTER TABLE results ADD COLUMN cached_tokens BIGINT",
    "ALTER TABLE results ADD COLUMN cache_write_tokens BIGINT",
    "ALTER TABLE results ADD COLUMN reasoning_tokens BIGINT",
    "ALTER TABLE results ADD COLUMN cost DOUBLE PRECISION",
    "ALTER TABLE replies ADD COLUMN compressed INTEGER NOT NULL DEFAULT 0",
    "ALTER TABLE replies ADD COLUMN size INTEGER NOT NULL DEFAULT 0",
    "ALTER TABLE answers ADD COLUMN size INTEGER NOT NULL DEFAULT 0",
    # On a large shared database, building an index would lock every service out for minutes.
    "{sqlite_only}DROP INDEX results_tally",
    """{sqlite_only}CREATE INDEX results_tally ON results (
        prompt, endpoint, model_id, source, repair, final, status, signals, latency_band,
        created_at, latency_ms, total_tokens, cost)""",
    "{sqlite_only}DROP INDEX replies_by_expiry",
    "{sqlite_only}CREATE INDEX replies_by_expiry ON replies (expires_at, size)",
    "{sqlite_only}DROP INDEX answers_by_expiry",
    "{sqlite_only}CREATE INDEX answers_by_expiry ON answers (expires_at, size)",
    "ALTER TABLE runs ADD COLUMN failed INTEGER NOT NULL DEFAULT 0",
    "UPDATE runs SET failed = 1 WHERE accepted < samples",
    """CREATE TABLE cases (
        run_id TEXT NOT NULL, endpoint TEXT NOT NULL, prompt TEXT NOT NULL, request_sha TEXT NOT NULL,
        samples INTEGER NOT NULL, accepted INTEGER NOT NULL, bad_answers INTEGER NOT NULL)""",
    "CREATE INDEX cases_by_run ON cases (run_id, endpoint)",
    # Format 1 did not mark repeats. In a run that passed whole, every rejected attempt was one that recovered.
    """INSERT INTO cases SELECT runs.run_id, runs.endpoint, prompt, request_sha,
        COUNT(CASE WHEN status = 'accepted' OR failed = 1 THEN 1 END),
        COUNT(CASE WHEN status = 'accepted' THEN 1 END),
        COUNT(CASE WHEN status = 'rejected' AND failed = 1 AND SUBSTR(results.signals, 1, 7) = 'output.' THEN 1 END)
        FROM runs CROSS JOIN results
        WHERE results.run_id = runs.run_id AND results.endpoint = runs.endpoint
        AND final = 1 AND request_sha IS NOT NULL
        GROUP BY runs.run_id, runs.endpoint, prompt, request_sha""",
)

MIGRATIONS: tuple[tuple[str, ...], ...] = (_FIRST, _SECOND)
