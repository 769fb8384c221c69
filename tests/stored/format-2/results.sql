BEGIN TRANSACTION;
CREATE TABLE answers (
        request TEXT PRIMARY KEY, result_id BIGINT NOT NULL, expires_at TEXT NOT NULL, text BLOB NOT NULL, size INTEGER NOT NULL DEFAULT 0);
INSERT INTO "answers" VALUES('request',1,'4764-11-28 08:53:20.000000',X'7B22616E73776572223A2022636166C3A920E29C93222C2022636F6E666964656E6365223A20302E397D',206);
CREATE TABLE cases (
        run_id TEXT NOT NULL, endpoint TEXT NOT NULL, prompt TEXT NOT NULL, request_sha TEXT NOT NULL,
        samples INTEGER NOT NULL, accepted INTEGER NOT NULL, bad_answers INTEGER NOT NULL);
INSERT INTO "cases" VALUES('night-1','main','answer','request-1',1,0,1);
CREATE TABLE replies (
        result_id BIGINT PRIMARY KEY, expires_at TEXT NOT NULL, api TEXT NOT NULL, stream INTEGER NOT NULL,
        status INTEGER NOT NULL, headers TEXT NOT NULL, body BLOB NOT NULL, compressed INTEGER NOT NULL DEFAULT 0, size INTEGER NOT NULL DEFAULT 0);
INSERT INTO "replies" VALUES(1,'4764-11-28 08:53:20.000000','openai-chat',0,200,'{"content-type": "application/json"}',X'785EED90418EC2300C45AF52790DA3B62C469DAB4C108A1A17A269ECA84E0552D5BBE3B0802BCCC2597DFFEFD8D6DB2071C0197E1A0898F8D8C1A181F1C6714451F3778348011F2A5B0D128AF82B6AB5C1C27315E045A2144FE5F593A9A04AF537079EE48E8BD3CAC1E827B7B62D0E8D5BFBEFEEE4B45D5DA62906A4116B57FB35ECB0EB98295294DB65412F4C759814CEB09F355ADF07E485532E97C27F48F5D6AE7F1D90F28C25327D8241FDC2C5CF1FABEFEA9AEC438874AD0B1EF68C8011300246C00818012360048C8011F8F704607F02CDE9D2B0',1,401);
CREATE TABLE results (
        id INTEGER PRIMARY KEY, created_at TEXT NOT NULL, source TEXT NOT NULL, run_id TEXT,
        prompt TEXT NOT NULL, case_name TEXT, endpoint TEXT NOT NULL, model_id TEXT NOT NULL, fingerprint TEXT,
        prompt_sha TEXT NOT NULL, request_sha TEXT, attempt INTEGER NOT NULL, repair INTEGER NOT NULL,
        final INTEGER NOT NULL, status TEXT NOT NULL, signals TEXT NOT NULL,
        latency_ms DOUBLE PRECISION, first_token_ms DOUBLE PRECISION,
        input_tokens BIGINT, output_tokens BIGINT, total_tokens BIGINT, latency_band INTEGER, step INTEGER NOT NULL DEFAULT 0, cached_tokens BIGINT, cache_write_tokens BIGINT, reasoning_tokens BIGINT, cost DOUBLE PRECISION);
INSERT INTO "results" VALUES(1,'2027-01-02 08:53:20.000000','library',NULL,'answer',NULL,'main','demo-1',NULL,'sha',NULL,1,0,1,'accepted','',5.0,NULL,1,2,3,32,1,4,5,6,0.00025);
INSERT INTO "results" VALUES(2,'2027-01-02 08:53:21.000000','probe','night-1','answer','sum','main','demo-1',NULL,'sha','request-1',1,0,1,'rejected','output.not_json',5.0,NULL,1,2,3,32,0,NULL,NULL,NULL,NULL);
CREATE TABLE runs (
        created_at TEXT NOT NULL, run_id TEXT NOT NULL, endpoint TEXT NOT NULL, samples INTEGER NOT NULL,
        accepted INTEGER NOT NULL, latency_ms DOUBLE PRECISION, signals TEXT NOT NULL, failed INTEGER NOT NULL DEFAULT 0);
INSERT INTO "runs" VALUES('2027-01-02 08:53:22.000000','night-1','main',1,0,NULL,'output.not_json',1);
CREATE INDEX results_by_run ON results (run_id, endpoint) WHERE run_id IS NOT NULL;
CREATE INDEX runs_by_endpoint ON runs (endpoint, created_at);
CREATE INDEX results_tally ON results (
        prompt, endpoint, model_id, source, repair, final, status, signals, latency_band,
        created_at, latency_ms, total_tokens, cost);
CREATE INDEX replies_by_expiry ON replies (expires_at, size);
CREATE INDEX answers_by_expiry ON answers (expires_at, size);
CREATE INDEX cases_by_run ON cases (run_id, endpoint);
COMMIT;
PRAGMA user_version = 2;
