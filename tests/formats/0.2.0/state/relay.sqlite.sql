BEGIN TRANSACTION;
CREATE TABLE formats (area TEXT PRIMARY KEY, version INTEGER NOT NULL);
INSERT INTO "formats" VALUES('relay_machines',1);
INSERT INTO "formats" VALUES('relay_tokens',1);
INSERT INTO "formats" VALUES('pairing',1);
CREATE TABLE pairing_codes (
        id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL, digest TEXT NOT NULL, team TEXT NOT NULL,
        expires REAL NOT NULL, attempts_left INTEGER NOT NULL);
INSERT INTO "pairing_codes" VALUES(1,'CG6ZY','723e0e38e4fac7e46cba6bfd9c91b9d74315de5f8b7398c00ac7bba35cdece4b','',1.79908900640870571133e+09,5);
CREATE TABLE relay_invitations (
        team TEXT NOT NULL, name TEXT NOT NULL, code TEXT NOT NULL UNIQUE, expires REAL NOT NULL,
        PRIMARY KEY (team, name));
CREATE TABLE relay_machines (
        team TEXT NOT NULL, name TEXT NOT NULL, token TEXT NOT NULL UNIQUE, key TEXT NOT NULL UNIQUE,
        address TEXT NOT NULL, workspaces TEXT NOT NULL, PRIMARY KEY (team, name));
INSERT INTO "relay_machines" VALUES('','laptop','e5420918a8dd7c3ea41780ff3ea14e9c7d52a7e1badeb4c92ebfc510717fe242','cgk_NkoNdPRJEHn2wCFb-u5ouxUkns2VncqDVPHfMqPjdRc','http://127.0.0.1:40549','project');
CREATE TABLE relay_tokens (
        id INTEGER PRIMARY KEY AUTOINCREMENT, team TEXT NOT NULL, name TEXT NOT NULL, digest TEXT NOT NULL UNIQUE,
        scope TEXT NOT NULL, instances TEXT NOT NULL, created REAL NOT NULL, UNIQUE (team, name));
INSERT INTO "relay_tokens" VALUES(1,'','ci','82f983694cd59e261de333062b7801e97ca1b0cc625b24d24d0d6668389be971','execute','',1.79908841511645865439e+09);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('pairing_codes',1);
INSERT INTO "sqlite_sequence" VALUES('relay_tokens',1);
COMMIT;
