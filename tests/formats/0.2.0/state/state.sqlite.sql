BEGIN TRANSACTION;
CREATE TABLE access_requests (
        id TEXT PRIMARY KEY, workspace TEXT NOT NULL, root TEXT NOT NULL, credential TEXT NOT NULL,
        client TEXT NOT NULL, kind TEXT NOT NULL, value TEXT NOT NULL, reason TEXT NOT NULL, detail TEXT NOT NULL,
        cut_offs INTEGER NOT NULL, created REAL NOT NULL, expires REAL NOT NULL, state TEXT NOT NULL,
        choice TEXT NOT NULL, outcome TEXT NOT NULL, reported INTEGER NOT NULL);
INSERT INTO "access_requests" VALUES('72e39a69d45b','other','/sample/other','owner','chatgpt-codex','host','granted.test','','',0,1.79909014651750636098e+09,1.79909374652224111554e+09,'approved','hour','',0);
INSERT INTO "access_requests" VALUES('3e40cef7eb33','other','/sample/other','owner','chatgpt-codex','host','waiting.test','Run the migrations.','',0,1.79909014652632331847e+09,1.79909194652632331849e+09,'pending','','',0);
CREATE TABLE activity (
        id INTEGER PRIMARY KEY, time REAL NOT NULL, client TEXT NOT NULL, workspace TEXT NOT NULL,
        tool TEXT NOT NULL, target TEXT NOT NULL, outcome TEXT NOT NULL, milliseconds REAL NOT NULL);
INSERT INTO "activity" VALUES(1,1.79909014114962339395e+09,'Test client','','sign-in','client.example (execute)','ok',0.0);
INSERT INTO "activity" VALUES(2,1.79909014146784281733e+09,'chatgpt-codex','project','write_file','a.txt','ok',163.21);
INSERT INTO "activity" VALUES(3,1.79909014184772324566e+09,'chatgpt-codex','project','exec_command','echo third > a.txt; echo printed','ok',376.31);
INSERT INTO "activity" VALUES(4,1.79909014298691415784e+09,'chatgpt-codex','project','submit_task','requirements.txt','ok',1127.59);
INSERT INTO "activity" VALUES(5,1.79909014299051880836e+09,'chatgpt-codex','project','approve_gate','gate_fcb9a252d9ccce4e32c6','ok',1.64);
INSERT INTO "activity" VALUES(6,1.79909014302050876618e+09,'chatgpt-codex','project','finish_run','run_7009eff76852cf9df09a','ok',28.03);
INSERT INTO "activity" VALUES(7,1.79909014567154717451e+09,'chatgpt-codex','other','exec_command','echo second > guessed; echo new > made','ok',460.74);
INSERT INTO "activity" VALUES(8,1.79909014567598462101e+09,'chatgpt-codex','other','undo_changes','guessed','ok',2.91);
INSERT INTO "activity" VALUES(9,1.79909014646269512175e+09,'chatgpt-codex','other','exec_command','echo second >> brokered; mkdir new; echo new > new/file','ok',511.21);
INSERT INTO "activity" VALUES(10,1.79909014648049521444e+09,'chatgpt-codex','other','apply_patch','large','ok',14.35);
INSERT INTO "activity" VALUES(11,1.7990901464857962131e+09,'chatgpt-codex','other','write_file','.env','ok',2.49);
INSERT INTO "activity" VALUES(12,1.79909014651024937625e+09,'Safari, iPhone','','sign-in','approval page','ok',0.0);
INSERT INTO "activity" VALUES(13,1.79909014651769495014e+09,'chatgpt-codex','other','request','72e39a69d45b host granted.test','pending',0.0);
INSERT INTO "activity" VALUES(14,1.79909014651783895496e+09,'chatgpt-codex','other','request_access','','ok',2.03);
INSERT INTO "activity" VALUES(15,1.79909014652230381963e+09,'Safari, iPhone','other','request','72e39a69d45b host granted.test hour','approved',0.0);
INSERT INTO "activity" VALUES(16,1.79909014652644896501e+09,'chatgpt-codex','other','request','3e40cef7eb33 host waiting.test','pending',0.0);
INSERT INTO "activity" VALUES(17,1.79909014652653241163e+09,'chatgpt-codex','other','request_access','','ok',0.6);
INSERT INTO "activity" VALUES(18,1.79909014657338809967e+09,'chatgpt-codex','other','exec_command','rm cut; sleep 60','ok',45.54);
CREATE TABLE agent_runs (
        id TEXT PRIMARY KEY, root TEXT NOT NULL, agent TEXT NOT NULL, started REAL NOT NULL, thread_id TEXT NOT NULL,
        instructions TEXT NOT NULL);
INSERT INTO "agent_runs" VALUES('agent_74110dd5c94202213f84','/sample/project','planner',1.79909014350486087798e+09,'01a2e221-00a3-7fb0-9eb4-63f610474ff6','You plan a change to this project. You do not make it.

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
INSERT INTO "artifacts" VALUES('artifact_1bf1eeba5f992700d411','step_5fee1acef935b39e1053','changes.diff',151,'21bbea8d15ff2a9048ca9a2487d237463ff958f4dfe00d6ffa98915638e49286');
INSERT INTO "artifacts" VALUES('artifact_55c358d9f176e80bf9e7','step_5fee1acef935b39e1053','validation: check',0,'e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855');
INSERT INTO "artifacts" VALUES('artifact_5b1f5ad13c29bb286dde','step_5fee1acef935b39e1053','result.json',383,'e27008658edb923dfc0283ea16562007b00740b903c0c9de6f51fe716a8a357d');
INSERT INTO "artifacts" VALUES('artifact_667a8d2b1184b86df3d7','agent_74110dd5c94202213f84','prompt.md',17,'d94bee1ce4bdc9a8f2e8bd0c94b37261dc5d09c29ea483439dae379a73887a8c');
INSERT INTO "artifacts" VALUES('artifact_53a957b3d8051e3e85fc','agent_74110dd5c94202213f84','answer.md',5,'ed251864987c367e9641fbdc89c1d83e9bf0fa2e3eecef8f301c79f619bfac81');
INSERT INTO "artifacts" VALUES('artifact_6f4d71c4d3f544d0c39a','agent_74110dd5c94202213f84','trace.jsonl',17830,'bdcb4f86a9d4b59e41f88fe7b3fad7d79a73ec30e382408c88feb1841f7d8a6b');
CREATE TABLE browsers (
        id TEXT PRIMARY KEY, name TEXT NOT NULL, audience TEXT NOT NULL, grant_id TEXT NOT NULL, key TEXT NOT NULL,
        created REAL NOT NULL, used REAL NOT NULL, cut_offs INTEGER NOT NULL, secret TEXT NOT NULL UNIQUE);
INSERT INTO "browsers" VALUES('0f66878e','browser','http://127.0.0.1:36795','be191513','',1.79909014115629029275e+09,1.79909014115629029275e+09,0,'850ea0ad5b5ecdbca228c7f5528d3d69fe121ca8ebc3e5ba972bc468e5ff6d72');
INSERT INTO "browsers" VALUES('dbd269c4','Safari, iPhone','http://127.0.0.1:36795','','',1.79909014651044607165e+09,1.79909014652071738236e+09,0,'3b2e6a567d60bac3da54cbeac9c976ac48bf7f696c88c9909b90175684526819');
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
INSERT INTO "changes" VALUES(11,7,7,X'6C61726765','100644 3f3abad68f09218c4b4936e9f8cc8bd4e6ef75163df7ce9e2f89a656d1910074 0 0:0',NULL,'pack-ef3ae3e4af434c30 0 1400000',X'',0,0,NULL);
INSERT INTO "changes" VALUES(12,8,8,X'2E656E76',NULL,'100644 37469f4b50d8677075a7199fd57cc0f2af663d9bf20d0dcc8bb222e5b0e80594 0 ',X'',X'',0,0,X'00000000000000004B45593D66726F6D206120636861740A');
CREATE TABLE chats (id TEXT PRIMARY KEY, workspace TEXT NOT NULL, active_then TEXT NOT NULL, time REAL NOT NULL);
INSERT INTO "chats" VALUES('owner/chat','project','project',1.79909014130327558518e+09);
CREATE TABLE checkpoints (
        id INTEGER PRIMARY KEY AUTOINCREMENT, root BLOB NOT NULL, time REAL NOT NULL,
        author TEXT NOT NULL, name TEXT NOT NULL, label TEXT NOT NULL, kind TEXT NOT NULL,
        fingerprint TEXT, undoes INTEGER, undone INTEGER NOT NULL DEFAULT 0,
        span INTEGER, doubtful INTEGER NOT NULL DEFAULT 0, dropped TEXT NOT NULL DEFAULT '',
        files INTEGER NOT NULL DEFAULT 0, bytes INTEGER NOT NULL DEFAULT 0, covers TEXT, passed INTEGER NOT NULL DEFAULT 0, unsaved TEXT NOT NULL DEFAULT '', head TEXT NOT NULL DEFAULT '', way_back TEXT NOT NULL DEFAULT '');
INSERT INTO "checkpoints" VALUES(1,X'2F73616D706C652F70726F6A656374',1.79909014145612144467e+09,'owner/chat','chatgpt-codex','write a.txt','edit',NULL,NULL,0,NULL,0,'',1,220,NULL,0,'','','');
INSERT INTO "checkpoints" VALUES(2,X'2F73616D706C652F70726F6A656374',1.79909014172247219082e+09,'owner','chatgpt-codex','echo third > a.txt; echo printed','command',NULL,NULL,0,2,0,'',1,219,NULL,0,'','["main", "0921ba9bcfd64dfe5a601e46dfbbdb3c24a52842", ""]','');
INSERT INTO "checkpoints" VALUES(3,X'2F73616D706C652F70726F6A656374',1.79909014300764226912e+09,'owner','chatgpt-codex','run_7009eff76852cf9df09a','edit',NULL,NULL,0,NULL,0,'',1,214,NULL,0,'','','');
INSERT INTO "checkpoints" VALUES(4,X'2F73616D706C652F6F74686572',1.79909014551795077329e+09,'owner','chatgpt-codex','patch patched; echo second > guessed; echo new > made','edit','019ee680f04d5c492f71901c28df409cbaa5da60559c885b60c39f6c1128e8d0',NULL,0,4,0,'',3,652,NULL,0,'','','');
INSERT INTO "checkpoints" VALUES(5,X'2F73616D706C652F6F74686572',1.79909014567392611504e+09,'owner','chatgpt-codex','undo c4','undo',NULL,4,0,NULL,0,'',1,220,'["guessed"]',0,'','','');
INSERT INTO "checkpoints" VALUES(6,X'2F73616D706C652F6F74686572',1.79909014633641934398e+09,'owner','chatgpt-codex','echo second >> brokered; mkdir new; echo new > new/file','command',NULL,NULL,0,6,0,'',2,633,NULL,0,'','','');
INSERT INTO "checkpoints" VALUES(7,X'2F73616D706C652F6F74686572',1.79909014647278428077e+09,'owner','chatgpt-codex','patch large','edit','94a6b7bc95ec5392dab0d1866b1b68492d15d82e7b95aeda34834bfa3f7f4059',NULL,0,NULL,0,'',1,1400200,NULL,0,'','','');
INSERT INTO "checkpoints" VALUES(8,X'2F73616D706C652F6F74686572',1.79909014648387789725e+09,'owner','chatgpt-codex','write .env','edit',NULL,NULL,0,NULL,0,'',1,224,NULL,0,'','','');
INSERT INTO "checkpoints" VALUES(9,X'2F73616D706C652F6F74686572',1.79909014652993392941e+09,'owner','chatgpt-codex','rm cut; sleep 60','command',NULL,NULL,0,9,0,'',0,0,NULL,0,'','','');
CREATE TABLE conversations (
        path TEXT PRIMARY KEY, id TEXT NOT NULL, folder TEXT NOT NULL, branch TEXT NOT NULL, offset INTEGER NOT NULL,
        title TEXT NOT NULL, words TEXT NOT NULL);
INSERT INTO "conversations" VALUES('/sample/home/.codex/sessions/2027/01/04/rollout-2027-01-04T19-15-43-01a2e221-00a3-7fb0-9eb4-63f610474ff6.jsonl','01a2e221-00a3-7fb0-9eb4-63f610474ff6','','main',0,'','');
INSERT INTO "conversations" VALUES('/sample/home/.codex/sessions/2027/01/04/rollout-2027-01-04T19-15-42-01a2e220-fba5-7271-90ab-7e1ca922a622.jsonl','01a2e220-fba5-7271-90ab-7e1ca922a622','','',0,'','');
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
INSERT INTO "gates" VALUES('gate_fcb9a252d9ccce4e32c6','run_7009eff76852cf9df09a','step_5fee1acef935b39e1053',1.79909014298606801038e+09,'dependencies','Dependencies may change: requirements.txt.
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
INSERT INTO "jobs" VALUES('j3bcb1ea206','project','echo third > a.txt; echo printed',1.79909014178370141984e+09,NULL,'b2fa7e5f2617075e9538d9b23805dd541fbd1753826a15d30db4ee5a80f555ea','c2',0,'',5.93812465667724609375e-02,'[]','["a.txt"]',8,8);
INSERT INTO "jobs" VALUES('jfe9f4b4c42','project','true',1.7990901428988881111e+09,NULL,'04d0d3eb80a68af1296045e889d6a94b5cebd0cfc1e12bba4a2e5f237c5dfc6d','',0,'',6.33308887481689453125e-02,'[]','[]',0,0);
INSERT INTO "jobs" VALUES('j335e89cbb0','other','echo second > guessed; echo new > made',1.79909014560652470585e+09,NULL,'bf086a7717b951921cc3bafb364a6883aa5f249f66b64665dd5cf560ed237e88','c4',0,'',5.1944732666015625e-02,'[]','["guessed", "made", "patched"]',0,0);
INSERT INTO "jobs" VALUES('jc5eef70f60','other','echo second >> brokered; mkdir new; echo new > new/file',1.79909014639907550809e+09,NULL,'3e3e80e0000b4577dc53393f477448833c86067b06b5f184ab04cbeeb57807ca','c6',0,'',5.7762622833251953125e-02,'[]','["brokered", "new/file"]',0,0);
INSERT INTO "jobs" VALUES('j4ad2a748e4','other','rm cut; sleep 60',1.79909014654140472408e+09,NULL,'b065b89d93f7ed27c177c95145ef4f7c4c597a67bfd5a616769a33cfc32db5cb','c9',NULL,'shutdown',0.0,'[]','[]',NULL,NULL);
CREATE TABLE last_work (team TEXT NOT NULL, workspace TEXT NOT NULL, PRIMARY KEY (team, workspace));
INSERT INTO "last_work" VALUES('','project');
INSERT INTO "last_work" VALUES('','other');
CREATE TABLE notes (
        root BLOB NOT NULL, checkpoint TEXT NOT NULL, caller TEXT NOT NULL, job_id TEXT NOT NULL, time REAL NOT NULL,
        text TEXT NOT NULL, PRIMARY KEY (root, checkpoint, caller));
INSERT INTO "notes" VALUES(X'2F73616D706C652F6F74686572','c8','owner','',1799090146.48566,'Set the key. Next: test.');
CREATE TABLE oauth_grants (
        id TEXT PRIMARY KEY, client_id TEXT NOT NULL, client_name TEXT NOT NULL, redirect_uri TEXT NOT NULL,
        challenge TEXT NOT NULL, audience TEXT NOT NULL, scope TEXT NOT NULL, team TEXT NOT NULL,
        created REAL NOT NULL, used REAL NOT NULL, code TEXT NOT NULL UNIQUE, family TEXT UNIQUE,
        generation INTEGER NOT NULL, rotated REAL NOT NULL, expires REAL NOT NULL);
INSERT INTO "oauth_grants" VALUES('be191513','cgc1-R1hhTVNkZGsKVGVzdCBjbGllbnQKaHR0cHM6Ly9jbGllbnQuZXhhbXBsZS9jYWxsYmFjaw','Test client','https://client.example/callback','qgjuZII9MamlM-GpYJmFCkTL98j3xsTDubFsoaex5Tc','http://127.0.0.1:36795','execute','',1.79909014115462803835e+09,1.79909014115462803835e+09,'c47e0f0f3505c6ac1ee23b6f26d88692334bc8925ead72843c101a1fc38067a1','fd61ea868062b69be47c57fd20abedeb2a077922f2e1efdb09a59be30bb395bd',1,1.79909014116425299643e+09,1.80686614116425299644e+09);
CREATE TABLE oauth_tokens (
        id INTEGER PRIMARY KEY, grant_id TEXT NOT NULL, access TEXT NOT NULL UNIQUE, refresh TEXT NOT NULL UNIQUE,
        generation INTEGER NOT NULL, scope TEXT NOT NULL, expires REAL NOT NULL);
INSERT INTO "oauth_tokens" VALUES(1,'be191513','9cc0a0bfabb0789f6367b7c43dca153a62432247479e7f39381e5d71b029e859','2ca3d9b82a17c2fa24d223b1db914a87bdaf5cd9426990e419ac713b0bd486ac',1,'execute',1.79909374116433358188e+09);
CREATE TABLE pairing_codes (
        id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL, digest TEXT NOT NULL, team TEXT NOT NULL,
        expires REAL NOT NULL, attempts_left INTEGER NOT NULL);
INSERT INTO "pairing_codes" VALUES(1,'HBK7T','ac6db385d5cfb73c28ae2f0e9395125eeac3bc79f944bfd2fed0efedbe6e99ad','',1.79909074112534403799e+09,0);
INSERT INTO "pairing_codes" VALUES(2,'APDFY','d882b62e03cc98225174a6b8fe805509a75837b9f1a9dcebb958cb7e642b314c','',1799090741.69652,5);
INSERT INTO "pairing_codes" VALUES(3,'5GNWV','f4de791709377277bf7b774d839649b05b96c11a2d12e9cee849644a751d6485','',1.79909074548849964142e+09,5);
INSERT INTO "pairing_codes" VALUES(4,'K1VH4','2692f774bef23708d59f9e40f6c906beb38216591d82c25141805e5261c210fa','',1.7990907464879405498e+09,0);
INSERT INTO "pairing_codes" VALUES(5,'K8YCM','b7aa975d66da21676bc3880bc7a5523d069be0323765af40b12b00c69f14cab3','',1.79909074661076617243e+09,5);
CREATE TABLE runs (
        id TEXT PRIMARY KEY, workspace TEXT NOT NULL, root TEXT NOT NULL, created REAL NOT NULL,
        isolated INTEGER NOT NULL, state TEXT NOT NULL, worktree TEXT NOT NULL, head TEXT NOT NULL, base TEXT NOT NULL,
        thread_id TEXT NOT NULL, landing TEXT NOT NULL);
INSERT INTO "runs" VALUES('run_7009eff76852cf9df09a','project','/sample/project',1.79909014189810371403e+09,1,'applied','','0921ba9bcfd64dfe5a601e46dfbbdb3c24a52842','9ab7eb0529e596ac546fb16448e95235342d297c','01a2e220-fba5-7271-90ab-7e1ca922a622','{"run_id": "run_7009eff76852cf9df09a", "state": "applied", "changed_files": ["requirements.txt"], "checkpoint": "c3", "notes": []}');
CREATE TABLE spans (id INTEGER PRIMARY KEY, root BLOB NOT NULL, keeper TEXT NOT NULL, started REAL NOT NULL, journaled INTEGER NOT NULL DEFAULT 0);
INSERT INTO "spans" VALUES(9,X'2F73616D706C652F6F74686572','keeper-fa9cb0402cc86673.lock',1.79909014653001451487e+09,1);
CREATE TABLE steps (
        id TEXT PRIMARY KEY, run_id TEXT NOT NULL, created REAL NOT NULL, updated REAL NOT NULL,
        author_id TEXT NOT NULL, author_name TEXT NOT NULL, request TEXT NOT NULL, task TEXT NOT NULL,
        outcome TEXT NOT NULL, marks TEXT NOT NULL, cause TEXT NOT NULL, attempt INTEGER NOT NULL,
        note TEXT NOT NULL);
INSERT INTO "steps" VALUES('step_5fee1acef935b39e1053','run_7009eff76852cf9df09a',1.79909014189954066277e+09,1.79909014298992300036e+09,'owner','chatgpt-codex','5cf0851d22cb32ec12149981c79667eafcc0e97f2e1681175c54ec69c2b0d51b','{"goal": "Add Flask.", "profile": "codex", "validations": [{"name": "check", "command": "true"}], "allowed_paths": [], "forbidden_paths": [], "timeout_seconds": 1800}','{"problem": "", "summary": "Added Flask.", "warnings": [], "checks": [{"name": "check", "passed": true, "command": "true", "exit_code": 0, "seconds": 0.06, "output": "", "artifact_id": "artifact_55c358d9f176e80bf9e7"}], "findings": [], "unaudited": false, "usage": {"input_tokens": 200, "cached_input_tokens": 0, "output_tokens": 20}, "changed_files": ["requirements.txt"], "checkpoint": ""}','["9ab7eb0529e596ac546fb16448e95235342d297c"]','passed',1,'');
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
