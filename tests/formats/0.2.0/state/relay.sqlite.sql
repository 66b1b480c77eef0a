BEGIN TRANSACTION;
CREATE TABLE formats (area TEXT PRIMARY KEY, version INTEGER NOT NULL);
INSERT INTO "formats" VALUES('relay_machines',1);
INSERT INTO "formats" VALUES('relay_tokens',1);
INSERT INTO "formats" VALUES('pairing',1);
CREATE TABLE pairing_codes (
        id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL, digest TEXT NOT NULL, team TEXT NOT NULL,
        expires REAL NOT NULL, attempts_left INTEGER NOT NULL);
INSERT INTO "pairing_codes" VALUES(1,'8AVE1','41c6e597276f418126bf8507fc03c8b10792f8a39acd97269000e8117a5eee16','',1.79909074402926778789e+09,5);
CREATE TABLE relay_invitations (
        team TEXT NOT NULL, name TEXT NOT NULL, code TEXT NOT NULL UNIQUE, expires REAL NOT NULL,
        PRIMARY KEY (team, name));
CREATE TABLE relay_machines (
        team TEXT NOT NULL, name TEXT NOT NULL, token TEXT NOT NULL UNIQUE, key TEXT NOT NULL UNIQUE,
        address TEXT NOT NULL, workspaces TEXT NOT NULL, PRIMARY KEY (team, name));
INSERT INTO "relay_machines" VALUES('','laptop','78b1a252ae5f7bf73f7180096746bbc29343a5fe8afa2af8244249054bcd169e','cgk_XQE0XL6KvbDt2kWbftAbaw6p2UebTzhjbDiGsEvBilY','http://127.0.0.1:36795','project');
CREATE TABLE relay_tokens (
        id INTEGER PRIMARY KEY AUTOINCREMENT, team TEXT NOT NULL, name TEXT NOT NULL, digest TEXT NOT NULL UNIQUE,
        scope TEXT NOT NULL, instances TEXT NOT NULL, created REAL NOT NULL, UNIQUE (team, name));
INSERT INTO "relay_tokens" VALUES(1,'','ci','12bd5edb64b573c36ac701756068c443cea35aaa016de20e4850b12ca208aee2','execute','',1.79909014470639514924e+09);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('pairing_codes',1);
INSERT INTO "sqlite_sequence" VALUES('relay_tokens',1);
COMMIT;
