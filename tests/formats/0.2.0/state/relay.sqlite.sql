BEGIN TRANSACTION;
CREATE TABLE formats (area TEXT PRIMARY KEY, version INTEGER NOT NULL);
INSERT INTO "formats" VALUES('relay_machines',1);
INSERT INTO "formats" VALUES('relay_tokens',1);
INSERT INTO "formats" VALUES('pairing',1);
CREATE TABLE pairing_codes (
        id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL, digest TEXT NOT NULL, team TEXT NOT NULL,
        expires REAL NOT NULL, attempts_left INTEGER NOT NULL);
INSERT INTO "pairing_codes" VALUES(1,'BWKS0','e5b31b3a94a80f3451fe5e92413e8a3b4031fde173761d63ea1b772f849ab18a','',1.79909205385288715368e+09,5);
CREATE TABLE relay_invitations (
        team TEXT NOT NULL, name TEXT NOT NULL, code TEXT NOT NULL UNIQUE, expires REAL NOT NULL,
        PRIMARY KEY (team, name));
CREATE TABLE relay_machines (
        team TEXT NOT NULL, name TEXT NOT NULL, token TEXT NOT NULL UNIQUE, key TEXT NOT NULL UNIQUE,
        address TEXT NOT NULL, workspaces TEXT NOT NULL, PRIMARY KEY (team, name));
INSERT INTO "relay_machines" VALUES('','laptop','2ce44ac7ef65a5bdd3769fba046de512a7153e97dc13fcaa4d53bb12c20cbbb0','cgk_cx9Am7oF5J82t6aq7bFG9aaFH2bIWUSKpQsqMjvQa3c','http://127.0.0.1:35203','project');
CREATE TABLE relay_tokens (
        id INTEGER PRIMARY KEY AUTOINCREMENT, team TEXT NOT NULL, name TEXT NOT NULL, digest TEXT NOT NULL UNIQUE,
        scope TEXT NOT NULL, instances TEXT NOT NULL, created REAL NOT NULL, UNIQUE (team, name));
INSERT INTO "relay_tokens" VALUES(1,'','ci','4180c9e51c17be7472f6ea23af43770c32fd300ff4acd7a21e6150bf0a228241','execute','',1.79909145458063673972e+09);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('pairing_codes',1);
INSERT INTO "sqlite_sequence" VALUES('relay_tokens',1);
COMMIT;
