BEGIN TRANSACTION;
CREATE TABLE access_requests (
        id TEXT PRIMARY KEY, workspace TEXT NOT NULL, root TEXT NOT NULL, credential TEXT NOT NULL,
        client TEXT NOT NULL, kind TEXT NOT NULL, value TEXT NOT NULL, reason TEXT NOT NULL, detail TEXT NOT NULL,
        cut_offs INTEGER NOT NULL, created REAL NOT NULL, expires REAL NOT NULL, state TEXT NOT NULL,
        choice TEXT NOT NULL, outcome TEXT NOT NULL, reported INTEGER NOT NULL);
INSERT INTO "access_requests" VALUES('c776d620f8d1','other','/sample/other','owner','chatgpt-codex','host','granted.test','','',0,1799088454.2899,1.7990920543908317089e+09,'approved','hour','',0);
INSERT INTO "access_requests" VALUES('894e5e32604c','other','/sample/other','owner','chatgpt-codex','host','waiting.test','Run the migrations.','',0,1.79908845443011188502e+09,1.79909025443011188509e+09,'pending','','',0);
CREATE TABLE activity (
        id INTEGER PRIMARY KEY, time REAL NOT NULL, client TEXT NOT NULL, workspace TEXT NOT NULL,
        tool TEXT NOT NULL, target TEXT NOT NULL, outcome TEXT NOT NULL, milliseconds REAL NOT NULL);
INSERT INTO "activity" VALUES(1,1.79908838428837180136e+09,'Test client','','sign-in','client.example (execute)','ok',0.0);
INSERT INTO "activity" VALUES(2,1.79908838467969560623e+09,'chatgpt-codex','project','write_file','a.txt','ok',244.12);
INSERT INTO "activity" VALUES(3,1.7990883885939090252e+09,'chatgpt-codex','project','exec_command','echo third > a.txt; echo printed','ok',3894.96);
INSERT INTO "activity" VALUES(4,1.79908839619287919996e+09,'chatgpt-codex','project','submit_task','requirements.txt','ok',7586.82);
INSERT INTO "activity" VALUES(5,1.79908839624590611455e+09,'chatgpt-codex','project','approve_gate','gate_f1838f439ae287a432d4','ok',2.4);
INSERT INTO "activity" VALUES(6,1.79908839655077791219e+09,'chatgpt-codex','project','finish_run','run_fb3c9ed7bd350d82594c','ok',278.15);
INSERT INTO "activity" VALUES(7,1.7990884329198970795e+09,'chatgpt-codex','other','exec_command','echo second > guessed; echo new > made','ok',10955.2);
INSERT INTO "activity" VALUES(8,1.79908843306951165197e+09,'chatgpt-codex','other','undo_changes','guessed','ok',111.13);
INSERT INTO "activity" VALUES(9,1.79908845290575814248e+09,'chatgpt-codex','other','exec_command','echo second >> brokered; mkdir new; echo new > new/file','ok',16464.73);
INSERT INTO "activity" VALUES(10,1.7990884535726141929e+09,'chatgpt-codex','other','apply_patch','large','ok',400.17);
INSERT INTO "activity" VALUES(11,1.79908845384089565279e+09,'chatgpt-codex','other','write_file','.env','ok',257.86);
INSERT INTO "activity" VALUES(12,1.79908845417254328728e+09,'Safari, iPhone','','sign-in','approval page','ok',0.0);
INSERT INTO "activity" VALUES(13,1.79908845429016208653e+09,'chatgpt-codex','other','request','c776d620f8d1 host granted.test','pending',0.0);
INSERT INTO "activity" VALUES(14,1.79908845431049132352e+09,'chatgpt-codex','other','request_access','','ok',21.21);
INSERT INTO "activity" VALUES(15,1.79908845439096140867e+09,'Safari, iPhone','other','request','c776d620f8d1 host granted.test hour','approved',0.0);
INSERT INTO "activity" VALUES(16,1.79908845443031525611e+09,'chatgpt-codex','other','request','894e5e32604c host waiting.test','pending',0.0);
INSERT INTO "activity" VALUES(17,1.79908845445099401473e+09,'chatgpt-codex','other','request_access','','ok',21.27);
INSERT INTO "activity" VALUES(18,1.7990884549757494926e+09,'chatgpt-codex','other','exec_command','rm cut; sleep 60','ok',518.81);
CREATE TABLE agent_runs (
        id TEXT PRIMARY KEY, root TEXT NOT NULL, agent TEXT NOT NULL, started REAL NOT NULL, thread_id TEXT NOT NULL,
        instructions TEXT NOT NULL);
INSERT INTO "agent_runs" VALUES('agent_caa5bbdebcd1ff37bf64','/sample/project','planner',1.79908840190311932567e+09,'01a2e206-6d27-7fc3-a952-4ff45f31868c','You plan a change to this project. You do not make it.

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
INSERT INTO "artifacts" VALUES('artifact_b1a86f68062eaa3c603c','step_a454e46c3d9301a7c08d','changes.diff',151,'21bbea8d15ff2a9048ca9a2487d237463ff958f4dfe00d6ffa98915638e49286');
INSERT INTO "artifacts" VALUES('artifact_6b9ff2d3c5644cfc5000','step_a454e46c3d9301a7c08d','validation: check',0,'e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855');
INSERT INTO "artifacts" VALUES('artifact_ab75bb469fc043a11954','step_a454e46c3d9301a7c08d','result.json',383,'ab82ac584877ecd65223a6164dccf97a55d06187df4deb6007898df35a7edabc');
INSERT INTO "artifacts" VALUES('artifact_16f22c189d5a17516b4f','agent_caa5bbdebcd1ff37bf64','prompt.md',17,'d94bee1ce4bdc9a8f2e8bd0c94b37261dc5d09c29ea483439dae379a73887a8c');
INSERT INTO "artifacts" VALUES('artifact_43d46e3e63b1bcba3c57','agent_caa5bbdebcd1ff37bf64','answer.md',5,'ed251864987c367e9641fbdc89c1d83e9bf0fa2e3eecef8f301c79f619bfac81');
INSERT INTO "artifacts" VALUES('artifact_a808ecef22b7c9f6d0cc','agent_caa5bbdebcd1ff37bf64','trace.jsonl',17770,'712a6391637ad5e2e6bce3e11e09f25949e525e6a07df7ac8ffa868ad2172984');
CREATE TABLE browsers (
        id TEXT PRIMARY KEY, name TEXT NOT NULL, audience TEXT NOT NULL, grant_id TEXT NOT NULL, key TEXT NOT NULL,
        created REAL NOT NULL, used REAL NOT NULL, cut_offs INTEGER NOT NULL, secret TEXT NOT NULL UNIQUE);
INSERT INTO "browsers" VALUES('ae84d189','browser','http://127.0.0.1:40549','e3f0f535','',1.79908838429226398472e+09,1.79908838429226398472e+09,0,'3c52e00aa84d817cfc7c304843999cae1f956e96833987f5e93a1d181fefaaf2');
INSERT INTO "browsers" VALUES('caa46535','Safari, iPhone','http://127.0.0.1:40549','','',1.79908845418328738213e+09,1.79908845433197116855e+09,0,'cea4be8452a93b27ee205b25a7937cdffe24c14c87aef815e41407665ba06138');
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
INSERT INTO "changes" VALUES(11,7,7,X'6C61726765','100644 3f3abad68f09218c4b4936e9f8cc8bd4e6ef75163df7ce9e2f89a656d1910074 0 0:0',NULL,'pack-130a82c36e3a32db 0 1400000',X'',0,0,NULL);
INSERT INTO "changes" VALUES(12,8,8,X'2E656E76',NULL,'100644 37469f4b50d8677075a7199fd57cc0f2af663d9bf20d0dcc8bb222e5b0e80594 0 ',X'',X'',0,0,X'00000000000000004B45593D66726F6D206120636861740A');
CREATE TABLE chats (id TEXT PRIMARY KEY, workspace TEXT NOT NULL, active_then TEXT NOT NULL, time REAL NOT NULL);
INSERT INTO "chats" VALUES('owner/chat','project','project',1.79908838442928433421e+09);
CREATE TABLE checkpoints (
        id INTEGER PRIMARY KEY AUTOINCREMENT, root BLOB NOT NULL, time REAL NOT NULL,
        author TEXT NOT NULL, name TEXT NOT NULL, label TEXT NOT NULL, kind TEXT NOT NULL,
        fingerprint TEXT, undoes INTEGER, undone INTEGER NOT NULL DEFAULT 0,
        span INTEGER, doubtful INTEGER NOT NULL DEFAULT 0, dropped TEXT NOT NULL DEFAULT '',
        files INTEGER NOT NULL DEFAULT 0, bytes INTEGER NOT NULL DEFAULT 0, covers TEXT, passed INTEGER NOT NULL DEFAULT 0, unsaved TEXT NOT NULL DEFAULT '', head TEXT NOT NULL DEFAULT '', way_back TEXT NOT NULL DEFAULT '');
INSERT INTO "checkpoints" VALUES(1,X'2F73616D706C652F70726F6A656374',1.79908838462002301219e+09,'owner/chat','chatgpt-codex','write a.txt','edit',NULL,NULL,0,NULL,0,'',1,220,NULL,0,'','','');
INSERT INTO "checkpoints" VALUES(2,X'2F73616D706C652F70726F6A656374',1.79908838739734506604e+09,'owner','chatgpt-codex','echo third > a.txt; echo printed','command',NULL,NULL,0,2,0,'',1,219,NULL,0,'','["main", "37a4cd186955dd4940948299730bfb96ac7b1f7c", ""]','');
INSERT INTO "checkpoints" VALUES(3,X'2F73616D706C652F70726F6A656374',1.79908839644663715367e+09,'owner','chatgpt-codex','run_fb3c9ed7bd350d82594c','edit',NULL,NULL,0,NULL,0,'',1,214,NULL,0,'','','');
INSERT INTO "checkpoints" VALUES(4,X'2F73616D706C652F6F74686572',1.79908842866198039056e+09,'owner','chatgpt-codex','patch patched; echo second > guessed; echo new > made','edit','13a2abcadeb1d68bf8eda975b22a3690371d7f7c445cfd40f304597c0c13a173',NULL,0,4,0,'',3,652,NULL,0,'','','');
INSERT INTO "checkpoints" VALUES(5,X'2F73616D706C652F6F74686572',1.79908843302111148831e+09,'owner','chatgpt-codex','undo c4','undo',NULL,4,0,NULL,0,'',1,220,'["guessed"]',0,'','','');
INSERT INTO "checkpoints" VALUES(6,X'2F73616D706C652F6F74686572',1799088446.39647,'owner','chatgpt-codex','echo second >> brokered; mkdir new; echo new > new/file','command',NULL,NULL,0,6,0,'',2,633,NULL,0,'','','');
INSERT INTO "checkpoints" VALUES(7,X'2F73616D706C652F6F74686572',1.79908845346054363251e+09,'owner','chatgpt-codex','patch large','edit','66bb01f3a44abadebbe91d5a1a34b82ffb7bfe31e22c8714ce238d913d0653ea',NULL,0,NULL,0,'',1,1400200,NULL,0,'','','');
INSERT INTO "checkpoints" VALUES(8,X'2F73616D706C652F6F74686572',1.79908845376018595692e+09,'owner','chatgpt-codex','write .env','edit',NULL,NULL,0,NULL,0,'',1,224,NULL,0,'','','');
INSERT INTO "checkpoints" VALUES(9,X'2F73616D706C652F6F74686572',1.79908845448195433614e+09,'owner','chatgpt-codex','rm cut; sleep 60','command',NULL,NULL,0,9,0,'',0,0,NULL,0,'','','');
CREATE TABLE conversations (
        path TEXT PRIMARY KEY, id TEXT NOT NULL, folder TEXT NOT NULL, branch TEXT NOT NULL, offset INTEGER NOT NULL,
        title TEXT NOT NULL, words TEXT NOT NULL);
INSERT INTO "conversations" VALUES('/sample/home/.codex/sessions/2027/01/04/rollout-2027-01-04T18-46-29-01a2e206-3d7a-7fb0-b99e-ddf7fd26a36d.jsonl','01a2e206-3d7a-7fb0-b99e-ddf7fd26a36d','','',0,'','');
INSERT INTO "conversations" VALUES('/sample/home/.codex/sessions/2027/01/04/rollout-2027-01-04T18-46-41-01a2e206-6d27-7fc3-a952-4ff45f31868c.jsonl','01a2e206-6d27-7fc3-a952-4ff45f31868c','','main',0,'','');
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
INSERT INTO "gates" VALUES('gate_f1838f439ae287a432d4','run_fb3c9ed7bd350d82594c','step_a454e46c3d9301a7c08d',1.79908839619165205952e+09,'dependencies','Dependencies may change: requirements.txt.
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
INSERT INTO "jobs" VALUES('j96526f745c','project','echo third > a.txt; echo printed',1.79908838761761689191e+09,NULL,'b2fa7e5f2617075e9538d9b23805dd541fbd1753826a15d30db4ee5a80f555ea','c2',0,'',9.66634035110473632812e-01,'[]','["a.txt"]',8,8);
INSERT INTO "jobs" VALUES('jbc1c0fa67b','project','true',1.79908839186051440232e+09,NULL,'04d0d3eb80a68af1296045e889d6a94b5cebd0cfc1e12bba4a2e5f237c5dfc6d','',0,'',4.18584656715393066406e+00,'[]','[]',0,0);
INSERT INTO "jobs" VALUES('j358b71ef3c','other','echo second > guessed; echo new > made',1.79908842952844738962e+09,NULL,'bf086a7717b951921cc3bafb364a6883aa5f249f66b64665dd5cf560ed237e88','c4',0,'',3.03093504905700683593e+00,'[]','["guessed", "made", "patched"]',0,0);
INSERT INTO "jobs" VALUES('ja522242557','other','echo second >> brokered; mkdir new; echo new > new/file',1.79908844695730257032e+09,NULL,'3e3e80e0000b4577dc53393f477448833c86067b06b5f184ab04cbeeb57807ca','c6',0,'',5.83614230155944824218e+00,'[]','["brokered", "new/file"]',0,0);
INSERT INTO "jobs" VALUES('jb92d0982d3','other','rm cut; sleep 60',1.79908845468914389614e+09,NULL,'b065b89d93f7ed27c177c95145ef4f7c4c597a67bfd5a616769a33cfc32db5cb','c9',NULL,'shutdown',0.0,'[]','[]',NULL,NULL);
CREATE TABLE last_work (team TEXT NOT NULL, workspace TEXT NOT NULL, PRIMARY KEY (team, workspace));
INSERT INTO "last_work" VALUES('','project');
INSERT INTO "last_work" VALUES('','other');
CREATE TABLE notes (
        root BLOB NOT NULL, checkpoint TEXT NOT NULL, caller TEXT NOT NULL, job_id TEXT NOT NULL, time REAL NOT NULL,
        text TEXT NOT NULL, PRIMARY KEY (root, checkpoint, caller));
INSERT INTO "notes" VALUES(X'2F73616D706C652F6F74686572','c8','owner','',1.79908845384069180492e+09,'Set the key. Next: test.');
CREATE TABLE oauth_grants (
        id TEXT PRIMARY KEY, client_id TEXT NOT NULL, client_name TEXT NOT NULL, redirect_uri TEXT NOT NULL,
        challenge TEXT NOT NULL, audience TEXT NOT NULL, scope TEXT NOT NULL, team TEXT NOT NULL,
        created REAL NOT NULL, used REAL NOT NULL, code TEXT NOT NULL UNIQUE, family TEXT UNIQUE,
        generation INTEGER NOT NULL, rotated REAL NOT NULL, expires REAL NOT NULL);
INSERT INTO "oauth_grants" VALUES('e3f0f535','cgc1-UF8xTmo1eUQKVGVzdCBjbGllbnQKaHR0cHM6Ly9jbGllbnQuZXhhbXBsZS9jYWxsYmFjaw','Test client','https://client.example/callback','FD93GwwQdUb7Je-iggt_mO9WfWXrxSfDuQzMu2Su864','http://127.0.0.1:40549','execute','',1.79908838429155302045e+09,1.79908838429155302045e+09,'557a26099596239f19593f01b98c576b177cbb3192b774b51204629a100ee1d1','1935d138046edd8c20fb3428585ce83d2176919858a52ec95c0e960333aa8314',1,1.79908838431987094883e+09,1.80686438431987094876e+09);
CREATE TABLE oauth_tokens (
        id INTEGER PRIMARY KEY, grant_id TEXT NOT NULL, access TEXT NOT NULL UNIQUE, refresh TEXT NOT NULL UNIQUE,
        generation INTEGER NOT NULL, scope TEXT NOT NULL, expires REAL NOT NULL);
INSERT INTO "oauth_tokens" VALUES(1,'e3f0f535','3a6c88de51b4b9f1e634ff8acfe9ae8f2118b73ecd5b1e6d0828bcb2635c18e9','1c6d88463dabbd23c11a516e1f7ae03fc65816cbec29636083fcf06496c4d194',1,'execute',1.79909198431995534898e+09);
CREATE TABLE pairing_codes (
        id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL, digest TEXT NOT NULL, team TEXT NOT NULL,
        expires REAL NOT NULL, attempts_left INTEGER NOT NULL);
INSERT INTO "pairing_codes" VALUES(1,'SNA0F','595bd987daab8f393f8805ba57fa3c57718d7e042fd6af1251b8c3638f660b4c','',1.7990889840977156162e+09,0);
INSERT INTO "pairing_codes" VALUES(2,'KEY3F','dd5a421443f4d6d1a264808a3caa10480b8c628639cbc6cef5d6da26409e80fb','',1.79908898727294611933e+09,5);
INSERT INTO "pairing_codes" VALUES(3,'H7K7A','d5e3eb4d0b9dc6f5f49916f043b46f862e6032270f29ac94557b90e41939956a','',1.79908902830112314222e+09,5);
INSERT INTO "pairing_codes" VALUES(4,'H04BB','3f57521a207d54d1b0d6f9815fa116eea7cd909ad0d0a8ddecf20178ad2ef41d','',1.7990890458578546047e+09,5);
INSERT INTO "pairing_codes" VALUES(5,'BXCNG','e465196a0866e38398198f2ef5a7fae729d3ed7d29d5b55364af46f710e58bf1','',1.79908905385034608836e+09,0);
CREATE TABLE runs (
        id TEXT PRIMARY KEY, workspace TEXT NOT NULL, root TEXT NOT NULL, created REAL NOT NULL,
        isolated INTEGER NOT NULL, state TEXT NOT NULL, worktree TEXT NOT NULL, head TEXT NOT NULL, base TEXT NOT NULL,
        thread_id TEXT NOT NULL, landing TEXT NOT NULL);
INSERT INTO "runs" VALUES('run_fb3c9ed7bd350d82594c','project','/sample/project',1.79908838867683887482e+09,1,'applied','','37a4cd186955dd4940948299730bfb96ac7b1f7c','9ab7eb0529e596ac546fb16448e95235342d297c','01a2e206-3d7a-7fb0-b99e-ddf7fd26a36d','{"run_id": "run_fb3c9ed7bd350d82594c", "state": "applied", "changed_files": ["requirements.txt"], "checkpoint": "c3", "notes": []}');
CREATE TABLE spans (id INTEGER PRIMARY KEY, root BLOB NOT NULL, keeper TEXT NOT NULL, started REAL NOT NULL, journaled INTEGER NOT NULL DEFAULT 0);
INSERT INTO "spans" VALUES(9,X'2F73616D706C652F6F74686572','keeper-087a86ea9b7621e0.lock',1.79908845448207736013e+09,1);
CREATE TABLE steps (
        id TEXT PRIMARY KEY, run_id TEXT NOT NULL, created REAL NOT NULL, updated REAL NOT NULL,
        author_id TEXT NOT NULL, author_name TEXT NOT NULL, request TEXT NOT NULL, task TEXT NOT NULL,
        outcome TEXT NOT NULL, marks TEXT NOT NULL, cause TEXT NOT NULL, attempt INTEGER NOT NULL,
        note TEXT NOT NULL);
INSERT INTO "steps" VALUES('step_a454e46c3d9301a7c08d','run_fb3c9ed7bd350d82594c',1.79908838868174386022e+09,1799088396.24512,'owner','chatgpt-codex','a1145afda40bfefe4657c39c11df94a3fe4359eec695157ba0725d78c8055435','{"goal": "Add Flask.", "profile": "codex", "validations": [{"name": "check", "command": "true"}], "allowed_paths": [], "forbidden_paths": [], "timeout_seconds": 1800}','{"problem": "", "summary": "Added Flask.", "warnings": [], "checks": [{"name": "check", "passed": true, "command": "true", "exit_code": 0, "seconds": 4.19, "output": "", "artifact_id": "artifact_6b9ff2d3c5644cfc5000"}], "findings": [], "unaudited": false, "usage": {"input_tokens": 200, "cached_input_tokens": 0, "output_tokens": 20}, "changed_files": ["requirements.txt"], "checkpoint": ""}','["9ab7eb0529e596ac546fb16448e95235342d297c"]','passed',1,'');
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
