BEGIN TRANSACTION;
CREATE TABLE formats (area TEXT PRIMARY KEY, version INTEGER NOT NULL);
INSERT INTO "formats" VALUES('relay_machines',1);
INSERT INTO "formats" VALUES('relay_tokens',1);
INSERT INTO "formats" VALUES('pairing',1);
CREATE TABLE pairing_codes (
        id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL, digest TEXT NOT NULL, team TEXT NOT NULL,
        expires REAL NOT NULL, attempts_left INTEGER NOT NULL);
INSERT INTO "pairing_codes" VALUES(1,'HD1KT','9709d107a72db5728becf7c6909a360425319ceb06175d29adcf4c97810a9d4e','',1.79890345720721530915e+09,5);
CREATE TABLE relay_invitations (
        team TEXT NOT NULL, name TEXT NOT NULL, code TEXT NOT NULL UNIQUE, expires REAL NOT NULL,
        PRIMARY KEY (team, name));
CREATE TABLE relay_machines (
        team TEXT NOT NULL, name TEXT NOT NULL, token TEXT NOT NULL UNIQUE, key TEXT NOT NULL UNIQUE,
        address TEXT NOT NULL, workspaces TEXT NOT NULL, PRIMARY KEY (team, name));
INSERT INTO "relay_machines" VALUES('','laptop','93976ecb956d0b4280f3e1dbbc798b1ab0f525705e4ab5e8ab489eb03102a5c3','cgk_n31vqCFOM6KPPhfy-1Pkz6uTA7Pmu6hgzvkNymE_wCQ','http://127.0.0.1:43435','project');
CREATE TABLE relay_tokens (
        id INTEGER PRIMARY KEY AUTOINCREMENT, team TEXT NOT NULL, name TEXT NOT NULL, digest TEXT NOT NULL UNIQUE,
        scope TEXT NOT NULL, instances TEXT NOT NULL, created REAL NOT NULL, UNIQUE (team, name));
INSERT INTO "relay_tokens" VALUES(1,'','ci','d87b67c66b03eea6109acd24f866fc47b842ebf56e7a9f92624de57ec9ec449a','execute','',1.79890285778866910936e+09);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('pairing_codes',1);
INSERT INTO "sqlite_sequence" VALUES('relay_tokens',1);
COMMIT;
