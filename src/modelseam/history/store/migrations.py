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

MIGRATIONS: tuple[tuple[str, ...], ...] = (_FIRST,)
