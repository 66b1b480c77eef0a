BEGIN TRANSACTION;
CREATE TABLE activity (
        id INTEGER PRIMARY KEY, time REAL NOT NULL, client TEXT NOT NULL, workspace TEXT NOT NULL,
        tool TEXT NOT NULL, target TEXT NOT NULL, outcome TEXT NOT NULL, milliseconds REAL NOT NULL);
INSERT INTO "activity" VALUES(1,1.79890285552787756919e+09,'Test client','','sign-in','client.example (execute)','ok',0.0);
INSERT INTO "activity" VALUES(2,1.79890285555559277528e+09,'chatgpt-codex','project','write_file','a.txt','ok',23.72);
INSERT INTO "activity" VALUES(3,1.79890285565204524989e+09,'chatgpt-codex','project','exec_command','echo third > a.txt; echo printed','ok',95.37);
INSERT INTO "activity" VALUES(4,1.79890285649757766719e+09,'chatgpt-codex','project','submit_task','requirements.txt','ok',844.11);
INSERT INTO "activity" VALUES(5,1.79890285650095534328e+09,'chatgpt-codex','project','approve_gate','gate_9fa6520bf1f087947076','ok',1.92);
INSERT INTO "activity" VALUES(6,1.79890285654779076571e+09,'chatgpt-codex','project','finish_run','run_0061a251e79dc8796efc','ok',45.94);
CREATE TABLE agent_runs (
        id TEXT PRIMARY KEY, root TEXT NOT NULL, agent TEXT NOT NULL, started REAL NOT NULL, thread_id TEXT NOT NULL,
        instructions TEXT NOT NULL);
INSERT INTO "agent_runs" VALUES('agent_fe2a315fbf47692ced4a','/sample/project','planner',1.79890285683181858069e+09,'01a2d6f7-3c37-73e2-a4e3-6efbcb41c9c2','You plan a change to this project. You do not make it.

Read the code that the goal touches, its tests and its callers before you propose anything. Name only files and
functions that you have seen.

Answer with:

1. **Goal**: what will be true at the end, in a sentence or two.
2. **Today**: how the code behaves now, with paths and lines.
3. **Steps**: in order. Each leaves the project working, names the files it changes, and gives the command that
   proves it.
4. **Risks**: what could break, and how it would show.
5. **Questions**: only those whose answer changes the plan, each with the answer you assumed.

Prefer the smallest plan that reaches the goal. When asked to revise, give the whole plan again.');
CREATE TABLE artifacts (
        id TEXT PRIMARY KEY, subject TEXT NOT NULL, name TEXT NOT NULL, size INTEGER NOT NULL, sha256 TEXT NOT NULL);
INSERT INTO "artifacts" VALUES('artifact_895373422c5341ecfe50','step_7c985b1e23535cac0b70','changes.diff',151,'21bbea8d15ff2a9048ca9a2487d237463ff958f4dfe00d6ffa98915638e49286');
INSERT INTO "artifacts" VALUES('artifact_8039533ad4174df0f2e6','step_7c985b1e23535cac0b70','validation: check',0,'e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855');
INSERT INTO "artifacts" VALUES('artifact_93981c770ea064351c50','step_7c985b1e23535cac0b70','result.json',383,'7a1b40974420429949983570067aa8365497d49332ebf98a02dd15d75e365aba');
INSERT INTO "artifacts" VALUES('artifact_2261c8b87a8bb61b7ccb','agent_fe2a315fbf47692ced4a','prompt.md',17,'d94bee1ce4bdc9a8f2e8bd0c94b37261dc5d09c29ea483439dae379a73887a8c');
INSERT INTO "artifacts" VALUES('artifact_2f892a3bcc14f8090d53','agent_fe2a315fbf47692ced4a','answer.md',5,'ed251864987c367e9641fbdc89c1d83e9bf0fa2e3eecef8f301c79f619bfac81');
INSERT INTO "artifacts" VALUES('artifact_a8370a4e289ccb0d9a00','agent_fe2a315fbf47692ced4a','trace.jsonl',15264,'138e10bf3457a4dc68ae35ddda08f1557a138ec18519816909aeda2d0f8adebc');
CREATE TABLE changes (
        id INTEGER PRIMARY KEY, checkpoint INTEGER NOT NULL, latest INTEGER NOT NULL, path BLOB NOT NULL,
        old TEXT, new TEXT, old_data BLOB NOT NULL, new_data BLOB NOT NULL);
INSERT INTO "changes" VALUES(1,1,1,X'612E747874','100644 b640e840b19d378660b32fb51ae18d67dccb4a8596a29e7bd72c1b2ae5928f41 0','100644 480c2336b410f1ad5f8bf1b28944490255804b65350c527787e74ebdd511e3a4 0',X'66697273740A',X'');
INSERT INTO "changes" VALUES(2,2,2,X'612E747874','100644 480c2336b410f1ad5f8bf1b28944490255804b65350c527787e74ebdd511e3a4 0','100644 5eef8098ed6ec0a16249fc7c12422027fc9fd75b16130cc9382cf09102014796 0',X'7365636F6E640A',X'');
INSERT INTO "changes" VALUES(3,3,3,X'726571756972656D656E74732E747874',NULL,'100644 76f8bae45e807865955344c1a58882d38c8ceb4f855f58091642b7d48290af97 0',X'',X'');
CREATE TABLE chats (id TEXT PRIMARY KEY, workspace TEXT NOT NULL, active_then TEXT NOT NULL, time REAL NOT NULL);
INSERT INTO "chats" VALUES('owner/chat','project','project',1.79890285553532695774e+09);
CREATE TABLE checkpoints (
        id INTEGER PRIMARY KEY AUTOINCREMENT, root BLOB NOT NULL, time REAL NOT NULL,
        author TEXT NOT NULL, name TEXT NOT NULL, label TEXT NOT NULL, kind TEXT NOT NULL,
        fingerprint TEXT, undoes INTEGER, undone INTEGER NOT NULL DEFAULT 0,
        span INTEGER, doubtful INTEGER NOT NULL DEFAULT 0, dropped TEXT NOT NULL DEFAULT '',
        files INTEGER NOT NULL DEFAULT 0, bytes INTEGER NOT NULL DEFAULT 0);
INSERT INTO "checkpoints" VALUES(1,X'2F73616D706C652F70726F6A656374',1.79890285555378103259e+09,'owner/chat','chatgpt-codex','write a.txt','edit',NULL,NULL,0,NULL,0,'',1,206);
INSERT INTO "checkpoints" VALUES(2,X'2F73616D706C652F70726F6A656374',1.79890285558752417564e+09,'owner','chatgpt-codex','echo third > a.txt; echo printed','command',NULL,NULL,0,2,0,'',1,207);
INSERT INTO "checkpoints" VALUES(3,X'2F73616D706C652F70726F6A656374',1.7989028565357165336e+09,'owner','chatgpt-codex','run_0061a251e79dc8796efc','edit',NULL,NULL,0,NULL,0,'',1,200);
CREATE TABLE conversations (
        path TEXT PRIMARY KEY, id TEXT NOT NULL, folder TEXT NOT NULL, branch TEXT NOT NULL, offset INTEGER NOT NULL,
        title TEXT NOT NULL, words TEXT NOT NULL);
INSERT INTO "conversations" VALUES('/sample/home/.codex/sessions/2027/01/02/rollout-2027-01-02T15-14-15-01a2d6f7-3907-7493-97de-3471e49df2fc.jsonl','01a2d6f7-3907-7493-97de-3471e49df2fc','','',0,'','');
INSERT INTO "conversations" VALUES('/sample/home/.codex/sessions/2027/01/02/rollout-2027-01-02T15-14-16-01a2d6f7-3c37-73e2-a4e3-6efbcb41c9c2.jsonl','01a2d6f7-3c37-73e2-a4e3-6efbcb41c9c2','','main',0,'','');
CREATE TABLE formats (area TEXT PRIMARY KEY, version INTEGER NOT NULL);
INSERT INTO "formats" VALUES('oauth',1);
INSERT INTO "formats" VALUES('pairing',1);
INSERT INTO "formats" VALUES('planner',1);
INSERT INTO "formats" VALUES('chats',1);
INSERT INTO "formats" VALUES('activity',1);
INSERT INTO "formats" VALUES('checkpoints',1);
INSERT INTO "formats" VALUES('jobs',1);
INSERT INTO "formats" VALUES('evidence',1);
INSERT INTO "formats" VALUES('agent_runs',1);
INSERT INTO "formats" VALUES('conversations',1);
CREATE TABLE gates (
        id TEXT PRIMARY KEY, run_id TEXT NOT NULL, step_id TEXT NOT NULL, created REAL NOT NULL, kind TEXT NOT NULL,
        detail TEXT NOT NULL, state TEXT NOT NULL);
INSERT INTO "gates" VALUES('gate_9fa6520bf1f087947076','run_0061a251e79dc8796efc','step_7c985b1e23535cac0b70',1.79890285649690628054e+09,'dependencies','Dependencies may change: requirements.txt.
diff --git a/requirements.txt b/requirements.txt
new file mode 100644
index 0000000..7e10602
--- /dev/null
+++ b/requirements.txt
@@ -0,0 +1 @@
+flask','approved');
CREATE TABLE jobs (
        job_id TEXT PRIMARY KEY, workspace TEXT NOT NULL, command TEXT NOT NULL, started_at REAL NOT NULL,
        request TEXT, fingerprint TEXT NOT NULL, checkpoint TEXT NOT NULL, exit_code INTEGER,
        ended_by TEXT NOT NULL DEFAULT 'shutdown', seconds REAL NOT NULL DEFAULT 0, notes TEXT NOT NULL DEFAULT '[]',
        changed_files TEXT NOT NULL DEFAULT '[]', log_head INTEGER, log_size INTEGER);
INSERT INTO "jobs" VALUES('j8842aef905','project','echo third > a.txt; echo printed',1.79890285562954831124e+09,NULL,'b2fa7e5f2617075e9538d9b23805dd541fbd1753826a15d30db4ee5a80f555ea','c2',0,'',1.8827915191650390625e-02,'[]','["a.txt"]',8,8);
INSERT INTO "jobs" VALUES('jd0f4ad8b14','project','true',1.79890285645999693873e+09,NULL,'04d0d3eb80a68af1296045e889d6a94b5cebd0cfc1e12bba4a2e5f237c5dfc6d','',0,'',1.8659114837646484375e-02,'[]','[]',0,0);
CREATE TABLE oauth_grants (
        id TEXT PRIMARY KEY, client_id TEXT NOT NULL, client_name TEXT NOT NULL, redirect_uri TEXT NOT NULL,
        challenge TEXT NOT NULL, audience TEXT NOT NULL, scope TEXT NOT NULL, team TEXT NOT NULL,
        created REAL NOT NULL, used REAL NOT NULL, code TEXT NOT NULL UNIQUE, family TEXT UNIQUE,
        generation INTEGER NOT NULL, rotated REAL NOT NULL, expires REAL NOT NULL);
INSERT INTO "oauth_grants" VALUES('cda11ba3','cgc1-MVJpbWNkS2YKVGVzdCBjbGllbnQKaHR0cHM6Ly9jbGllbnQuZXhhbXBsZS9jYWxsYmFjaw','Test client','https://client.example/callback','OCgW82Sf9ITeoH0nLuVUUSCreRCmn_gja7ve8GrtrLU','http://127.0.0.1:43435','execute','',1.79890285552811765665e+09,1.79890285552811765665e+09,'609f56f435f144eb5060853fb65fe069cfc8af7f2373cb0a3814ee5bd997276e','b856f9655e7c62fee0fbf9730717f5b3a8602866d5f079da61d44a4e4bd758d1',1,1.79890285552973508832e+09,1.80667885552973508838e+09);
CREATE TABLE oauth_tokens (
        id INTEGER PRIMARY KEY, grant_id TEXT NOT NULL, access TEXT NOT NULL UNIQUE, refresh TEXT NOT NULL UNIQUE,
        generation INTEGER NOT NULL, scope TEXT NOT NULL, expires REAL NOT NULL);
INSERT INTO "oauth_tokens" VALUES(1,'cda11ba3','6388aa42c07721c8ef3ba9b6da375a4e75b32a19404add04d104b16f502bbc71','5a7924c12e380df13abcbc305953713b27e84f40403d673a87a7d40ef03171ab',1,'execute',1.79890645552981448171e+09);
CREATE TABLE pairing_codes (
        id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL, digest TEXT NOT NULL, team TEXT NOT NULL,
        expires REAL NOT NULL, attempts_left INTEGER NOT NULL);
INSERT INTO "pairing_codes" VALUES(1,'4FYVM','5c668543e4499568228e8e3524859e3804db5d794dac2f29ae970b54b306a125','',1.79890345551614594466e+09,5);
INSERT INTO "pairing_codes" VALUES(2,'CCYZR','ef097e17e0ac3426b394b77dde9df856bdb2e85e2446004712ecaaade0e61c8d','',1.79890345551850295061e+09,0);
CREATE TABLE runs (
        id TEXT PRIMARY KEY, workspace TEXT NOT NULL, root TEXT NOT NULL, created REAL NOT NULL,
        isolated INTEGER NOT NULL, state TEXT NOT NULL, worktree TEXT NOT NULL, head TEXT NOT NULL, base TEXT NOT NULL,
        thread_id TEXT NOT NULL, landing TEXT NOT NULL);
INSERT INTO "runs" VALUES('run_0061a251e79dc8796efc','project','/sample/project',1.79890285567505073542e+09,1,'applied','','be8487f53b7e7c6ff8790053ef5c2d23eb156055','9ab7eb0529e596ac546fb16448e95235342d297c','01a2d6f7-3907-7493-97de-3471e49df2fc','{"run_id": "run_0061a251e79dc8796efc", "state": "applied", "changed_files": ["requirements.txt"], "checkpoint": "c3", "notes": []}');
CREATE TABLE spans (id INTEGER PRIMARY KEY, root BLOB NOT NULL, keeper TEXT NOT NULL, started REAL NOT NULL);
CREATE TABLE steps (
        id TEXT PRIMARY KEY, run_id TEXT NOT NULL, created REAL NOT NULL, updated REAL NOT NULL,
        author_id TEXT NOT NULL, author_name TEXT NOT NULL, request TEXT NOT NULL, task TEXT NOT NULL,
        outcome TEXT NOT NULL, marks TEXT NOT NULL, cause TEXT NOT NULL, attempt INTEGER NOT NULL,
        note TEXT NOT NULL);
INSERT INTO "steps" VALUES('step_7c985b1e23535cac0b70','run_0061a251e79dc8796efc',1.79890285567839360233e+09,1.79890285650048279766e+09,'owner','chatgpt-codex','94f1a5ae8adf5e899c95986ce6e7de34323cf967c1176689b6a5389991174c7b','{"goal": "Add Flask.", "profile": "codex", "validations": [{"name": "check", "command": "true"}], "allowed_paths": [], "forbidden_paths": [], "timeout_seconds": 1800}','{"problem": "", "summary": "Added Flask.", "warnings": [], "checks": [{"name": "check", "passed": true, "command": "true", "exit_code": 0, "seconds": 0.02, "output": "", "artifact_id": "artifact_8039533ad4174df0f2e6"}], "findings": [], "unaudited": false, "usage": {"input_tokens": 200, "cached_input_tokens": 0, "output_tokens": 20}, "changed_files": ["requirements.txt"], "checkpoint": ""}','["9ab7eb0529e596ac546fb16448e95235342d297c"]','passed',1,'');
CREATE TABLE unfinished (checkpoint INTEGER PRIMARY KEY, root BLOB NOT NULL);
CREATE INDEX oauth_tokens_by_grant ON oauth_tokens (grant_id);
CREATE INDEX steps_by_run ON steps (run_id);
CREATE INDEX steps_by_request ON steps (request);
CREATE INDEX steps_by_cause ON steps (cause);
CREATE INDEX gates_by_run ON gates (run_id);
CREATE INDEX checkpoints_of_root ON checkpoints (root);
CREATE INDEX checkpoints_of_patch ON checkpoints (root, fingerprint) WHERE fingerprint IS NOT NULL;
CREATE INDEX changes_of_checkpoint ON changes (checkpoint, path);
CREATE INDEX jobs_by_request ON jobs (request) WHERE request IS NOT NULL;
CREATE INDEX artifacts_by_subject ON artifacts (subject);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('pairing_codes',2);
INSERT INTO "sqlite_sequence" VALUES('checkpoints',3);
COMMIT;
