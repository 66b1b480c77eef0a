"""A state folder as text, with its paths and times made portable.

To keep a release's formats, run `PYTHONPATH=tests python3 -m unittest formats.sample.MakeSample` on Linux, with Codex
installed. It uses the product once and writes the folder that is named after the version. Never edit that by hand, nor
make it again once the version is released.
"""

import contextlib
import gzip
import hashlib
import json
import re
import shutil
import sqlite3
import time
from datetime import datetime
from pathlib import Path

from chatgpt_codex import __version__
from chatgpt_codex.builder import forms
from chatgpt_codex.state.config import format_time
from chatgpt_codex.state.home import State
from chatgpt_codex.tunnel import settings
from support import scripted_model, wait_until, write_tree
from support.approvals import Phone
from support.codex import CodexCase
from support.endurance import envelope, update
from support.oauth import OAuthClient

SAMPLES = Path(__file__).parent
PLACE = "/sample"
LARGE = "a line\n" * 200_000
_WORKSPACES = ("project", "other")
# Caches, live facts, what is in git's own format, and an agent's transcript, which describes the machine.
_LEFT_OUT = re.compile(
    r"(index|scratch|transfers|worktrees)/.*|(route-health|sandbox-trial|console)\.json|evidence/agent_.*"
    r"|.*(\.lock|-wal|-shm|/screened|\.git/.*)"
)
_ZIPPED_PAST = 100_000
_EARLIEST_TIME = 1e9


def _spellings(folder, root_of):
    """How a folder and its workspaces are stored: as a blob, as a digest of two lengths, and as text."""
    for root in map(root_of, _WORKSPACES):
        digest = hashlib.sha256(root.encode()).hexdigest()
        yield from (root.encode().hex().upper(), digest[:16], digest[:12], root)
    yield folder


def _moves(case, escape=str):
    """Each spelling in the case's scratch folder, with the portable one."""
    here = _spellings(escape(str(case.scratch)), lambda name: escape(str(case.scratch / name)))
    return list(zip(here, _spellings(PLACE, lambda name: f"{PLACE}/{name}")))


def _move(text, moves):
    for old, new in moves:
        text = text.replace(old, new)
    return text


def save(case, folder, facts):
    files = {"facts.json": json.dumps({**facts, "saved": time.time()}, indent=2) + "\n"}
    for top, root in {"state": case.state, **{name: case.scratch / name for name in _WORKSPACES}}.items():
        for path in sorted(filter(Path.is_file, root.rglob("*"))):
            if _LEFT_OUT.fullmatch(name := path.relative_to(root).as_posix()):
                continue
            if path.suffix == ".sqlite":
                with contextlib.closing(sqlite3.connect(path)) as database:
                    files[f"{top}/{name}.sql"] = "\n".join(database.iterdump()) + "\n"
            else:
                files[f"{top}/{name}"] = path.read_bytes().decode(errors="surrogateescape")
    shutil.rmtree(folder, ignore_errors=True)
    for name, text in files.items():
        name, data = _move(name, _moves(case)), _move(text, _moves(case)).encode(errors="surrogateescape")
        is_plain = len(data) <= _ZIPPED_PAST and not re.search("[\0\r\udc80-\udcff]", text)
        write_tree(folder, {name: data} if is_plain else {name + ".gz": gzip.compress(data, mtime=0)})


def stored_files(folder):
    """Each file's name and text."""
    for path in filter(Path.is_file, folder.glob("*/**/*")):
        data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        yield path.relative_to(folder).as_posix().removesuffix(".gz"), data.decode(errors="surrogateescape")


def restore(case, folder):
    """Lay a sample out as the case's workspaces and state, as if it had just been saved, and return its facts."""
    facts = json.loads((folder / "facts.json").read_text())
    age = time.time() - facts["saved"]

    def later(found):
        return format_time(datetime.fromisoformat(found[0].replace("Z", "+00:00")).timestamp() + age)

    for name, text in stored_files(folder):
        escape = (lambda place: json.dumps(place)[1:-1]) if name.endswith(".json") else str
        top, _, name = _move(name, map(reversed, _moves(case))).partition("/")
        text = re.sub(r'(?<="expires_at": ")[^"]+', later, _move(text, map(reversed, _moves(case, escape))))
        root = case.state if top == "state" else case.scratch / top
        write_tree(root, {name: text.encode(errors="surrogateescape")})
        if name.endswith(".sql"):
            _load(root / name, age)
    return facts


def _load(script, age):
    with contextlib.closing(sqlite3.connect(script.with_suffix(""))) as database, database:
        database.executescript(script.read_text(encoding="utf-8"))
        columns = "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c WHERE c.type = 'REAL'"
        for table, column in database.execute(columns).fetchall():
            database.execute(f"UPDATE {table} SET {column} = {column} + ? WHERE {column} > ?", (age, _EARLIEST_TIME))
    script.unlink()


class MakeSample(CodexCase):
    def runTest(self):
        self.write({"a.txt": "first\n"})
        self.commit()
        self.cli("authorize", "--hide", "*.private")
        client = OAuthClient(self.bridge)
        facts = {"client_id": client.id, "tokens": client.sign_in(self.cli_json("pair")["code"])}
        self.call("write_file", chat="chat", path="a.txt", content="second\n", overwrite=True)
        facts["job_id"] = self.call("exec_command", command="echo third > a.txt; echo printed")["job_id"]
        self.model.play(
            scripted_model.patch("*** Add File: requirements.txt\n+flask"), scripted_model.say("Added Flask.")
        )
        step = self.call("submit_task", goal="Add Flask.", validations=[{"name": "check", "command": "true"}])
        self.call("approve_gate", gate_id=step["gates"][0]["gate_id"])
        self.call("finish_run", run_id=step["run_id"], action="apply")
        self.cli("codex", "agent", "run", "planner", "Plan the release.")
        self.cli("codex", "resolve", "continue the release")
        facts.update(step_id=step["step_id"], token=self.bridge.token, **self.join_a_relay())
        facts.update(self.work_in_another_workspace())
        state = State(self.state)
        settings.remember(state, settings.Choice("ngrok", "sample.example"), "")
        forms.save_routes(state, [forms.SeenRoute("GET", "/api", 200, (), ())])
        with forms.configured(state).edit() as raw:
            raw["name"] = "sample"
        save(self, SAMPLES / __version__, facts)
        self.assertTrue((SAMPLES / __version__ / "state" / "state.sqlite.sql").is_file())

    def work_in_another_workspace(self):
        """Approvals, notes, and each way in which a change is saved. It ends with a killed bridge."""
        other, facts = self.scratch / "other", {}
        write_tree(other, dict.fromkeys(["patched", "guessed", "brokered", "cut"], "first\n"))
        self.cli("workspace", "add", "other", other)

        def call(tool, **arguments):
            return self.call(tool, workspace="other", **arguments)

        def restart(broker):
            self.bridge.stop()
            self.env["CHATGPT_CODEX_BROKER"] = broker
            self.serve("--port", self.bridge.port)

        restart("off")
        self.cli("authorize", "--accept", "new-settings")
        patch = envelope(update("patched", "first", "second"))
        facts["compared"] = call("exec_command", patch=patch, command="echo second > guessed; echo new > made")
        facts["partial_undo"] = call("undo_changes", paths=["guessed"])
        restart("")
        facts["brokered"] = call("exec_command", command="echo second >> brokered; mkdir new; echo new > new/file")
        write_tree(other, {"large": LARGE})
        facts["large"] = call("apply_patch", patch=envelope("*** Delete File: large\n"))
        call("write_file", path=".env", content="KEY=from a chat\n", note="Set the key. Next: test.")
        write_tree(other, {"linked": "KEY=the owner's\n"})
        (other / "prod.env").symlink_to("linked")
        self.refused("secret_file", "read_file", workspace="other", path="linked")
        (other / "prod.env").unlink()
        phone = Phone().pair(self.bridge.url + "/approve", self.state)
        phone.submit(call("request_access", kind="host", value="granted.test")["approval_url"], choice="hour")
        request = call("request_access", kind="host", value="waiting.test", reason="Run the migrations.")
        call("exec_command", command="rm cut; sleep 60", wait_seconds=0)
        wait_until(lambda: not (other / "cut").exists())
        self.bridge.kill()
        checkpoints = {name: result["checkpoint"] for name, result in facts.items()}
        return {"checkpoints": checkpoints, "cookies": phone.cookies, "approval_id": request["approval_id"]}

    def join_a_relay(self):
        """The relay's own store goes into the sample as `relay.sqlite`."""
        env = {**self.env, "CHATGPT_CODEX_HOME": str(self.scratch / "relay")}
        self.start(["relay", "serve", "--port", "0"], env)
        self.cli("connector", "join", self.cli_json("relay", "enroll", "laptop", env=env)["join"])
        self.cli("connector", "share", "project")
        wait_until(lambda: "project" in self.cli("relay", "status", env=env).stdout)
        token = self.cli_json("relay", "token", "create", "ci", env=env)["token"]
        with contextlib.closing(sqlite3.connect(self.scratch / "relay" / "state.sqlite")) as database:
            database.execute("VACUUM INTO ?", (str(self.state / "relay.sqlite"),))
        return {"relay_token": token}
