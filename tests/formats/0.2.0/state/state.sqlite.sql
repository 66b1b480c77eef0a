BEGIN TRANSACTION;
CREATE TABLE access_requests (
        id TEXT PRIMARY KEY, workspace TEXT NOT NULL, root TEXT NOT NULL, credential TEXT NOT NULL,
        client TEXT NOT NULL, kind TEXT NOT NULL, value TEXT NOT NULL, reason TEXT NOT NULL, detail TEXT NOT NULL,
        cut_offs INTEGER NOT NULL, created REAL NOT NULL, expires REAL NOT NULL, state TEXT NOT NULL,
        choice TEXT NOT NULL, outcome TEXT NOT NULL, reported INTEGER NOT NULL);
INSERT INTO "access_requests" VALUES('b0f94ca35b38','other','/sample/other','owner','chatgpt-codex','host','granted.test','','',0,1.79909145638282322882e+09,1.79909505639037060734e+09,'approved','hour','',0);
INSERT INTO "access_requests" VALUES('01fdb5ca0112','other','/sample/other','owner','chatgpt-codex','host','waiting.test','Run the migrations.','',0,1.7990914563999717236e+09,1.79909325639997172354e+09,'pending','','',0);
CREATE TABLE activity (
        id INTEGER PRIMARY KEY, time REAL NOT NULL, client TEXT NOT NULL, workspace TEXT NOT NULL,
        tool TEXT NOT NULL, target TEXT NOT NULL, outcome TEXT NOT NULL, milliseconds REAL NOT NULL);
INSERT INTO "activity" VALUES(1,1.7990914515617451668e+09,'Test client','','sign-in','client.example (execute)','ok',0.0);
INSERT INTO "activity" VALUES(2,1.79909145166570377349e+09,'chatgpt-codex','project','write_file','a.txt','ok',46.05);
INSERT INTO "activity" VALUES(3,1.7990914519495742321e+09,'chatgpt-codex','project','exec_command','echo third > a.txt; echo printed','ok',276.94);
INSERT INTO "activity" VALUES(4,1.79909145288969731326e+09,'chatgpt-codex','project','submit_task','requirements.txt','ok',935.91);
INSERT INTO "activity" VALUES(5,1.7990914528937730789e+09,'chatgpt-codex','project','approve_gate','gate_7169424c687b4c2f2a76','ok',2.37);
INSERT INTO "activity" VALUES(6,1.79909145291914963722e+09,'chatgpt-codex','project','finish_run','run_301c946c2f8810a281c4','ok',24.13);
INSERT INTO "activity" VALUES(7,1.79909145558426809309e+09,'chatgpt-codex','other','exec_command','echo second > guessed; echo new > made','ok',476.36);
INSERT INTO "activity" VALUES(8,1.79909145559097504614e+09,'chatgpt-codex','other','undo_changes','guessed','ok',3.1);
INSERT INTO "activity" VALUES(9,1.79909145631294226652e+09,'chatgpt-codex','other','exec_command','echo second >> brokered; mkdir new; echo new > new/file','ok',438.71);
INSERT INTO "activity" VALUES(10,1.79909145632796382907e+09,'chatgpt-codex','other','apply_patch','large','ok',10.95);
INSERT INTO "activity" VALUES(11,1.79909145633624672892e+09,'chatgpt-codex','other','write_file','.env','ok',4.25);
INSERT INTO "activity" VALUES(12,1.79909145633982515337e+09,'chatgpt-codex','other','read_file','linked','secret_file',1.75);
INSERT INTO "activity" VALUES(13,1.79909145636106038092e+09,'Safari, iPhone','','sign-in','approval page','ok',0.0);
INSERT INTO "activity" VALUES(14,1.79909145638302326196e+09,'chatgpt-codex','other','request','b0f94ca35b38 host granted.test','pending',0.0);
INSERT INTO "activity" VALUES(15,1.79909145638495612147e+09,'chatgpt-codex','other','request_access','','ok',4.9);
INSERT INTO "activity" VALUES(16,1.79909145639044404027e+09,'Safari, iPhone','other','request','b0f94ca35b38 host granted.test hour','approved',0.0);
INSERT INTO "activity" VALUES(17,1.7990914564001328945e+09,'chatgpt-codex','other','request','01fdb5ca0112 host waiting.test','pending',0.0);
INSERT INTO "activity" VALUES(18,1.79909145640053153036e+09,'chatgpt-codex','other','request_access','','ok',0.89);
CREATE TABLE agent_runs (
        id TEXT PRIMARY KEY, root TEXT NOT NULL, agent TEXT NOT NULL, started REAL NOT NULL, thread_id TEXT NOT NULL,
        instructions TEXT NOT NULL);
INSERT INTO "agent_runs" VALUES('agent_61bce488556678aa045f','/sample/project','planner',1.79909145337324619289e+09,'01a2e234-fd59-72e2-9e3b-a6c0b1dd1248','You plan a change to this project. You do not make it.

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
INSERT INTO "artifacts" VALUES('artifact_2bc0f4585ae86a3254e7','step_1e0f1ac024859b7c0959','changes.diff',151,'21bbea8d15ff2a9048ca9a2487d237463ff958f4dfe00d6ffa98915638e49286');
INSERT INTO "artifacts" VALUES('artifact_7815fbe66f88bc724a69','step_1e0f1ac024859b7c0959','validation: check',0,'e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855');
INSERT INTO "artifacts" VALUES('artifact_cf9ec70c30b171ddf469','step_1e0f1ac024859b7c0959','result.json',383,'5c481f3fc27c3fee47fb310eae9c54d974ba622e34b3a18d74960fb47f902846');
INSERT INTO "artifacts" VALUES('artifact_93345472508cdcb3bebf','agent_61bce488556678aa045f','prompt.md',17,'d94bee1ce4bdc9a8f2e8bd0c94b37261dc5d09c29ea483439dae379a73887a8c');
INSERT INTO "artifacts" VALUES('artifact_80b2f41c8c464128d681','agent_61bce488556678aa045f','answer.md',5,'ed251864987c367e9641fbdc89c1d83e9bf0fa2e3eecef8f301c79f619bfac81');
INSERT INTO "artifacts" VALUES('artifact_cf649b7044cc64fcb455','agent_61bce488556678aa045f','trace.jsonl',17814,'ee361ce7fbe0e94cd130b9f3a25f6ea8956fdccf29d1cd601df3db52d4a79832');
CREATE TABLE browsers (
        id TEXT PRIMARY KEY, name TEXT NOT NULL, audience TEXT NOT NULL, grant_id TEXT NOT NULL, key TEXT NOT NULL,
        created REAL NOT NULL, used REAL NOT NULL, cut_offs INTEGER NOT NULL, secret TEXT NOT NULL UNIQUE);
INSERT INTO "browsers" VALUES('c9563e68','browser','http://127.0.0.1:35203','3f9c8c97','',1.79909145156718492503e+09,1.79909145156718492503e+09,0,'b89adeec4d5cf1e277b75bfe0622e41b9959f428cbcfd975cc3fcdb9b7364348');
INSERT INTO "browsers" VALUES('b57fde55','Safari, iPhone','http://127.0.0.1:35203','','',1.79909145636125445367e+09,1.79909145638845205305e+09,0,'d13fe05bac6370a6556df66d0bfb667df48ef5b9ad3a105c89da6a10a13b2a46');
CREATE TABLE changes (
        id INTEGER PRIMARY KEY, checkpoint INTEGER NOT NULL, latest INTEGER NOT NULL, path BLOB NOT NULL,
        old TEXT, new TEXT, old_data BLOB NOT NULL, new_data BLOB NOT NULL, guessed INTEGER NOT NULL DEFAULT 0, undone INTEGER NOT NULL DEFAULT 0, delta BLOB);
INSERT INTO "changes" VALUES(1,1,1,X'612E747874','100644 b640e840b19d378660b32fb51ae18d67dccb4a8596a29e7bd72c1b2ae5928f41 0 0:0','100644 480c2336b410f1ad5f8bf1b28944490255804b65350c527787e74ebdd511e3a4 0 0:0',X'66697273740A',X'',0,0,X'00000000010000007365636F6E64');
INSERT INTO "changes" VALUES(2,2,2,X'612E747874','100644 480c2336b410f1ad5f8bf1b28944490255804b65350c527787e74ebdd511e3a4 0 0:0','100644 5eef8098ed6ec0a16249fc7c12422027fc9fd75b16130cc9382cf09102014796 0 0:0',X'7365636F6E640A',X'',0,0,X'000000000200000074686972');
INSERT INTO "changes" VALUES(3,3,3,X'726571756972656D656E74732E747874',NULL,'100644 76f8bae45e807865955344c1a58882d38c8ceb4f855f58091642b7d48290af97 0 ',X'',X'',0,0,X'0000000000000000666C61736B0A');
INSERT INTO "changes" VALUES(4,4,4,X'70617463686564','100644 b640e840b19d378660b32fb51ae18d67dccb4a8596a29e7bd72c1b2ae5928f41 0 0:0','100644 480c2336b410f1ad5f8bf1b28944490255804b65350c527787e74ebdd511e3a4 0 0:0',X'66697273740A',X'',0,0,X'00000000010000007365636F6E64');
INSERT INTO "changes" VALUES(5,4,4,X'67756573736564','100644 b640e840b19d378660b32fb51ae18d67dccb4a8596a29e7bd72c1b2ae5928f41 0 0:0','100644 480c2336b410f1ad5f8bf1b28944490255804b65350c527787e74ebdd511e3a4 0 0:0',X'66697273740A',X'',1,1,X'00000000010000007365636F6E64');
INSERT INTO "changes" VALUES(6,4,4,X'6D616465',NULL,'100644 7aa7a5359173d05b63cfd682e3c38487f3cb4f7f1d60659fe59fab1505977d4c 0 0:0',X'',X'',1,0,X'00000000000000006E65770A');
INSERT INTO "changes" VALUES(7,5,5,X'67756573736564','100644 480c2336b410f1ad5f8bf1b28944490255804b65350c527787e74ebdd511e3a4 0 0:0','100644 b640e840b19d378660b32fb51ae18d67dccb4a8596a29e7bd72c1b2ae5928f41 0 0:0',X'7365636F6E640A',X'',0,0,X'00000000010000006669727374');
INSERT INTO "changes" VALUES(8,6,6,X'6E65772F66696C65',NULL,'100644 7aa7a5359173d05b63cfd682e3c38487f3cb4f7f1d60659fe59fab1505977d4c 0 0:0',X'',X'',0,0,X'00000000000000006E65770A');
INSERT INTO "changes" VALUES(9,6,6,X'6E6577',NULL,'40755 e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855 0 0:0',X'',X'',0,0,NULL);
INSERT INTO "changes" VALUES(10,6,6,X'62726F6B65726564','100644 b640e840b19d378660b32fb51ae18d67dccb4a8596a29e7bd72c1b2ae5928f41 0 0:0','100644 dbea9325179efe46ea2add94f7b6b745ca983fabb208dc6d34aa064623d7ee23 0 0:0',X'66697273740A',X'',0,0,X'06000000000000007365636F6E640A');
INSERT INTO "changes" VALUES(11,7,7,X'6C61726765','100644 3f3abad68f09218c4b4936e9f8cc8bd4e6ef75163df7ce9e2f89a656d1910074 0 0:0',NULL,'pack-c2513dbe7f94ee1d 0 1400000',X'',0,0,NULL);
CREATE TABLE chats (id TEXT PRIMARY KEY, workspace TEXT NOT NULL, active_then TEXT NOT NULL, time REAL NOT NULL);
INSERT INTO "chats" VALUES('owner/chat','project','project',1.79909145161963701254e+09);
CREATE TABLE checkpoints (
        id INTEGER PRIMARY KEY AUTOINCREMENT, root BLOB NOT NULL, time REAL NOT NULL,
        author TEXT NOT NULL, name TEXT NOT NULL, label TEXT NOT NULL, kind TEXT NOT NULL,
        fingerprint TEXT, undoes INTEGER, undone INTEGER NOT NULL DEFAULT 0,
        span INTEGER, doubtful INTEGER NOT NULL DEFAULT 0, dropped TEXT NOT NULL DEFAULT '',
        files INTEGER NOT NULL DEFAULT 0, bytes INTEGER NOT NULL DEFAULT 0, covers TEXT, passed INTEGER NOT NULL DEFAULT 0, unsaved TEXT NOT NULL DEFAULT '', head TEXT NOT NULL DEFAULT '', way_back TEXT NOT NULL DEFAULT '');
INSERT INTO "checkpoints" VALUES(1,X'2F73616D706C652F70726F6A656374',1.7990914516622552872e+09,'owner/chat','chatgpt-codex','write a.txt','edit',NULL,NULL,0,NULL,0,'',1,220,NULL,0,'','','');
INSERT INTO "checkpoints" VALUES(2,X'2F73616D706C652F70726F6A656374',1.79909145185077428818e+09,'owner','chatgpt-codex','echo third > a.txt; echo printed','command',NULL,NULL,0,2,0,'',1,219,NULL,0,'','["main", "1c9538cd6dd1183efe4247efb01bac9435559dae", ""]','');
INSERT INTO "checkpoints" VALUES(3,X'2F73616D706C652F70726F6A656374',1.79909145290832972528e+09,'owner','chatgpt-codex','run_301c946c2f8810a281c4','edit',NULL,NULL,0,NULL,0,'',1,214,NULL,0,'','','');
INSERT INTO "checkpoints" VALUES(4,X'2F73616D706C652F6F74686572',1.79909145545499372488e+09,'owner','chatgpt-codex','patch patched; echo second > guessed; echo new > made','edit','019ee680f04d5c492f71901c28df409cbaa5da60559c885b60c39f6c1128e8d0',NULL,0,4,0,'',3,652,NULL,0,'','','');
INSERT INTO "checkpoints" VALUES(5,X'2F73616D706C652F6F74686572',1.79909145558895063399e+09,'owner','chatgpt-codex','undo c4','undo',NULL,4,0,NULL,0,'',1,220,'["guessed"]',0,'','','');
INSERT INTO "checkpoints" VALUES(6,X'2F73616D706C652F6F74686572',1.79909145617190527918e+09,'owner','chatgpt-codex','echo second >> brokered; mkdir new; echo new > new/file','command',NULL,NULL,0,6,0,'',2,633,NULL,0,'','','');
INSERT INTO "checkpoints" VALUES(7,X'2F73616D706C652F6F74686572',1.79909145632437610625e+09,'owner','chatgpt-codex','patch large','edit','94a6b7bc95ec5392dab0d1866b1b68492d15d82e7b95aeda34834bfa3f7f4059',NULL,0,NULL,0,'',1,1400200,NULL,0,'','','');
INSERT INTO "checkpoints" VALUES(8,X'2F73616D706C652F6F74686572',1.79909145633293890949e+09,'owner','chatgpt-codex','write .env','edit',NULL,NULL,0,NULL,0,'',1,224,NULL,0,'','','');
INSERT INTO "checkpoints" VALUES(9,X'2F73616D706C652F6F74686572',1.79909145641177821159e+09,'owner','chatgpt-codex','rm cut; sleep 60','command',NULL,NULL,0,9,0,'',0,0,NULL,0,'','','');
CREATE TABLE conversations (
        path TEXT PRIMARY KEY, id TEXT NOT NULL, folder TEXT NOT NULL, branch TEXT NOT NULL, offset INTEGER NOT NULL,
        title TEXT NOT NULL, words TEXT NOT NULL);
INSERT INTO "conversations" VALUES('/sample/home/.codex/sessions/2027/01/04/rollout-2027-01-04T19-37-33-01a2e234-fd59-72e2-9e3b-a6c0b1dd1248.jsonl','01a2e234-fd59-72e2-9e3b-a6c0b1dd1248','','main',0,'','');
INSERT INTO "conversations" VALUES('/sample/home/.codex/sessions/2027/01/04/rollout-2027-01-04T19-37-32-01a2e234-f927-7dc2-926b-4c7079d11a82.jsonl','01a2e234-f927-7dc2-926b-4c7079d11a82','','',0,'','');
CREATE TABLE formats (area TEXT PRIMARY KEY, version INTEGER NOT NULL);
INSERT INTO "formats" VALUES('planner',1);
INSERT INTO "formats" VALUES('requests',1);
INSERT INTO "formats" VALUES('pairing',1);
INSERT INTO "formats" VALUES('oauth',1);
INSERT INTO "formats" VALUES('browsers',1);
INSERT INTO "formats" VALUES('activity',1);
INSERT INTO "formats" VALUES('chats',1);
INSERT INTO "formats" VALUES('checkpoints',2);
INSERT INTO "formats" VALUES('last_work',1);
INSERT INTO "formats" VALUES('jobs',1);
INSERT INTO "formats" VALUES('evidence',1);
INSERT INTO "formats" VALUES('agent_runs',1);
INSERT INTO "formats" VALUES('conversations',1);
INSERT INTO "formats" VALUES('notes',1);
CREATE TABLE gates (
        id TEXT PRIMARY KEY, run_id TEXT NOT NULL, step_id TEXT NOT NULL, created REAL NOT NULL, kind TEXT NOT NULL,
        detail TEXT NOT NULL, state TEXT NOT NULL);
INSERT INTO "gates" VALUES('gate_7169424c687b4c2f2a76','run_301c946c2f8810a281c4','step_1e0f1ac024859b7c0959',1.79909145288855147363e+09,'dependencies','Dependencies may change: requirements.txt.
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
INSERT INTO "jobs" VALUES('jc115be37f3','project','echo third > a.txt; echo printed',1.79909145190219092367e+09,NULL,'b2fa7e5f2617075e9538d9b23805dd541fbd1753826a15d30db4ee5a80f555ea','c2',0,'',4.13806438446044921875e-02,'[]','["a.txt"]',8,8);
INSERT INTO "jobs" VALUES('j4a4fee2b29','project','true',1799091452.83049,NULL,'04d0d3eb80a68af1296045e889d6a94b5cebd0cfc1e12bba4a2e5f237c5dfc6d','',0,'',3.90064716339111328125e-02,'[]','[]',0,0);
INSERT INTO "jobs" VALUES('jaa72f2b870','other','echo second > guessed; echo new > made',1.79909145554371500018e+09,NULL,'bf086a7717b951921cc3bafb364a6883aa5f249f66b64665dd5cf560ed237e88','c4',0,'',2.93786525726318359375e-02,'[]','["guessed", "made", "patched"]',0,0);
INSERT INTO "jobs" VALUES('j12036fbef6','other','echo second >> brokered; mkdir new; echo new > new/file',1.79909145624863457679e+09,NULL,'3e3e80e0000b4577dc53393f477448833c86067b06b5f184ab04cbeeb57807ca','c6',0,'',5.55021762847900390625e-02,'[]','["brokered", "new/file"]',0,0);
INSERT INTO "jobs" VALUES('j3afb0e7f17','other','rm cut; sleep 60',1.79909145649684333798e+09,NULL,'b065b89d93f7ed27c177c95145ef4f7c4c597a67bfd5a616769a33cfc32db5cb','c9',NULL,'shutdown',0.0,'[]','[]',NULL,NULL);
CREATE TABLE last_work (team TEXT NOT NULL, workspace TEXT NOT NULL, PRIMARY KEY (team, workspace));
INSERT INTO "last_work" VALUES('','project');
INSERT INTO "last_work" VALUES('','other');
CREATE TABLE notes (
        root BLOB NOT NULL, checkpoint TEXT NOT NULL, caller TEXT NOT NULL, job_id TEXT NOT NULL, time REAL NOT NULL,
        text TEXT NOT NULL, PRIMARY KEY (root, checkpoint, caller));
INSERT INTO "notes" VALUES(X'2F73616D706C652F6F74686572','c8','owner','',1.7990914563360939026e+09,'Set the key. Next: test.');
CREATE TABLE oauth_grants (
        id TEXT PRIMARY KEY, client_id TEXT NOT NULL, client_name TEXT NOT NULL, redirect_uri TEXT NOT NULL,
        challenge TEXT NOT NULL, audience TEXT NOT NULL, scope TEXT NOT NULL, team TEXT NOT NULL,
        created REAL NOT NULL, used REAL NOT NULL, code TEXT NOT NULL UNIQUE, family TEXT UNIQUE,
        generation INTEGER NOT NULL, rotated REAL NOT NULL, expires REAL NOT NULL);
INSERT INTO "oauth_grants" VALUES('3f9c8c97','cgc1-clN0LWtxcm0KVGVzdCBjbGllbnQKaHR0cHM6Ly9jbGllbnQuZXhhbXBsZS9jYWxsYmFjaw','Test client','https://client.example/callback','6hiM9jV4V9F6pI1CNGsXh-UFYPzM_0rNdfqs7w2BK9c','http://127.0.0.1:35203','execute','',1.79909145156224131584e+09,1.79909145156224131584e+09,'3630fdd2104a1c879aa5f62c67668811a57c3c97aca0ff0d8dd195d4db1321c5','c29c6add1f0d27290b88c2d41056da37ca5a4cb87afb9f8372b8247a864773f8',1,1.79909145158083891864e+09,1.80686745158083891873e+09);
CREATE TABLE oauth_tokens (
        id INTEGER PRIMARY KEY, grant_id TEXT NOT NULL, access TEXT NOT NULL UNIQUE, refresh TEXT NOT NULL UNIQUE,
        generation INTEGER NOT NULL, scope TEXT NOT NULL, expires REAL NOT NULL);
INSERT INTO "oauth_tokens" VALUES(1,'3f9c8c97','9721c51a3f42ce766e214c59af346fe3371d34c9698bc4a51d447f83cdb6bf6b','682b0ca083d6b4839a0b2dbcc4bef77617674076d6018b5c798347dfe8fcb0c0',1,'execute',1.79909505158463621141e+09);
CREATE TABLE pairing_codes (
        id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL, digest TEXT NOT NULL, team TEXT NOT NULL,
        expires REAL NOT NULL, attempts_left INTEGER NOT NULL);
INSERT INTO "pairing_codes" VALUES(1,'ZY1CR','d9d4fbaaa33d786729414f8a4aeebfcd069c8879ed4db6741894a97e9f27ed75','',1.79909205154083347323e+09,0);
INSERT INTO "pairing_codes" VALUES(2,'YQ7V4','04759f34b8fbf51bd91d1d035e732a6018e1cd9c784725da2218659794dae88e','',1.79909205182559895513e+09,5);
INSERT INTO "pairing_codes" VALUES(3,'X9Y6R','1ca59b65eb7c146331abd2cd9afe111e8a7514ddf12128e9c2ab99a7539c314a','',1.79909205542669153217e+09,5);
INSERT INTO "pairing_codes" VALUES(4,'GZBGH','0137a5143cd4a4716e73555608f58206741b0a0dff23d42bacba76d09d1b7a4a','',1799092056.34152,0);
INSERT INTO "pairing_codes" VALUES(5,'SX710','7e1bf0e1c7d47a063f38af276c4ab122c03c3993f5dba3c355d7e5e5c569c0a1','',1.79909205637811183929e+09,5);
CREATE TABLE runs (
        id TEXT PRIMARY KEY, workspace TEXT NOT NULL, root TEXT NOT NULL, created REAL NOT NULL,
        isolated INTEGER NOT NULL, state TEXT NOT NULL, worktree TEXT NOT NULL, head TEXT NOT NULL, base TEXT NOT NULL,
        thread_id TEXT NOT NULL, landing TEXT NOT NULL);
INSERT INTO "runs" VALUES('run_301c946c2f8810a281c4','project','/sample/project',1.79909145200915193555e+09,1,'applied','','1c9538cd6dd1183efe4247efb01bac9435559dae','9ab7eb0529e596ac546fb16448e95235342d297c','01a2e234-f927-7dc2-926b-4c7079d11a82','{"run_id": "run_301c946c2f8810a281c4", "state": "applied", "changed_files": ["requirements.txt"], "checkpoint": "c3", "notes": []}');
CREATE TABLE spans (id INTEGER PRIMARY KEY, root BLOB NOT NULL, keeper TEXT NOT NULL, started REAL NOT NULL, journaled INTEGER NOT NULL DEFAULT 0);
INSERT INTO "spans" VALUES(9,X'2F73616D706C652F6F74686572','keeper-20e135084071323c.lock',1.79909145641188168525e+09,1);
CREATE TABLE steps (
        id TEXT PRIMARY KEY, run_id TEXT NOT NULL, created REAL NOT NULL, updated REAL NOT NULL,
        author_id TEXT NOT NULL, author_name TEXT NOT NULL, request TEXT NOT NULL, task TEXT NOT NULL,
        outcome TEXT NOT NULL, marks TEXT NOT NULL, cause TEXT NOT NULL, attempt INTEGER NOT NULL,
        note TEXT NOT NULL);
INSERT INTO "steps" VALUES('step_1e0f1ac024859b7c0959','run_301c946c2f8810a281c4',1.79909145200972795481e+09,1.79909145289308404925e+09,'owner','chatgpt-codex','5823cd0061e0c83f26f271954e73677d5bed3a130cf637d1d92088acf73177cf','{"goal": "Add Flask.", "profile": "codex", "validations": [{"name": "check", "command": "true"}], "allowed_paths": [], "forbidden_paths": [], "timeout_seconds": 1800}','{"problem": "", "summary": "Added Flask.", "warnings": [], "checks": [{"name": "check", "passed": true, "command": "true", "exit_code": 0, "seconds": 0.04, "output": "", "artifact_id": "artifact_7815fbe66f88bc724a69"}], "findings": [], "unaudited": false, "usage": {"input_tokens": 200, "cached_input_tokens": 0, "output_tokens": 20}, "changed_files": ["requirements.txt"], "checkpoint": ""}','["9ab7eb0529e596ac546fb16448e95235342d297c"]','passed',1,'');
CREATE TABLE unfinished (checkpoint INTEGER PRIMARY KEY, root BLOB NOT NULL);
CREATE INDEX steps_by_run ON steps (run_id);
CREATE INDEX steps_by_request ON steps (request);
CREATE INDEX steps_by_cause ON steps (cause);
CREATE INDEX gates_by_run ON gates (run_id);
CREATE INDEX oauth_tokens_by_grant ON oauth_tokens (grant_id);
CREATE INDEX checkpoints_of_root ON checkpoints (root);
CREATE INDEX checkpoints_of_patch ON checkpoints (root, fingerprint) WHERE fingerprint IS NOT NULL;
CREATE INDEX changes_of_checkpoint ON changes (checkpoint, path);
CREATE INDEX jobs_by_request ON jobs (request) WHERE request IS NOT NULL;
CREATE INDEX artifacts_by_subject ON artifacts (subject);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('pairing_codes',5);
INSERT INTO "sqlite_sequence" VALUES('checkpoints',9);
COMMIT;
