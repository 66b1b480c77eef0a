"""`builder`: fill in ChatGPT's forms in a browser of its own. `--dry-run` starts, installs and saves nothing."""

from __future__ import annotations

import contextlib
import os
import re
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from urllib.parse import urljoin

from chatgpt_codex.builder import forms, playwright
from chatgpt_codex.builder.forms import TARGETS, FormAction, form, gpt_payload, plugin_payload
from chatgpt_codex.builder.playwright import BrowserEvent, BrowserJob, BrowserScript
from chatgpt_codex.checks.result import CheckResult, attempt, optional
from chatgpt_codex.cli.check import report_checks
from chatgpt_codex.cli.parser import Command, count
from chatgpt_codex.cli.terminal import Terminal
from chatgpt_codex.cli.tunnel import url
from chatgpt_codex.errors import BridgeError
from chatgpt_codex.i18n import phrase
from chatgpt_codex.process import start_thread
from chatgpt_codex.state import channel
from chatgpt_codex.tunnel.settings import endpoint

_POLL_SECONDS = 0.3
_SMOKE_TOOL = "workspace_status"


def register(root: Command) -> None:
    group = root.command("builder", "builder.help")
    quiet = {"payload": _payload, "profile-path": _profile_path}
    browsing = {"open-login": _login, "doctor": _doctor, "configure": _configure, "sniff": _sniff, "smoke": _smoke}
    for name, run in {**quiet, **browsing}.items():
        command = group.command(name, "builder." + name.replace("-", "_"), run, json=True)
        command.option("--dry-run", help="builder.dry_run", action="store_true")
        if name != "profile-path":
            command.option("--target", help="builder.target", choices=TARGETS, default=TARGETS[0])
        if name in ("payload", "configure", "smoke"):
            command.option("--name", help="builder.name")
        if name in browsing:
            command.option("--url", help="builder.url", type=url)
            command.option("--browser", help="builder.browser", metavar="PATH")
            command.option("--headless", help="builder.headless", action="store_true")
            command.option("--wait", help="builder.wait_option", type=count, default=300, metavar="SECONDS")


def _payload(terminal: Terminal) -> None:
    values = _values(terminal)
    rows = [(name, value) for name, value in values.items() if name != "schema"]
    rows += [("token", phrase("builder.the_token"))] if terminal.args.target == "gpt" else []
    terminal.report({"target": terminal.args.target, **values}, terminal.table(rows))


def _profile_path(terminal: Terminal) -> None:
    path = str(playwright.profile_path(terminal.state))
    terminal.report({"profile_path": path}, [path])


def _login(terminal: Terminal) -> int:
    job = _job(terminal)
    if terminal.args.dry_run:
        return _show_plan(terminal, job)
    return _report_outcome(terminal, _finishes(terminal, job), "builder.logged_in", "builder.logged_out")


def _doctor(terminal: Terminal) -> int:
    state, allowed = terminal.state, terminal.state.permissions.read().shared
    results = [
        attempt("node", lambda: playwright.require_node(state)),
        attempt("browser", lambda: _browser(terminal)),
        optional("playwright", playwright.find_playwright(state), phrase("builder.will_install")),
        CheckResult("consent", "ok")
        if allowed.browser
        else CheckResult("consent", "note", phrase("builder.no_consent")),
    ]
    if not terminal.args.dry_run and all(result.state == "ok" for result in results):
        if _finishes(terminal, _job(terminal)._replace(wait_seconds=0)):
            results.append(CheckResult("login", "ok"))
        else:
            results.append(CheckResult("login", "failed", phrase("builder.logged_out")))
    results.append(attempt("address", lambda: endpoint(state).openai_tunnel or endpoint(state).require_url()))
    return report_checks(terminal, results)


def _configure(terminal: Terminal) -> int:
    state, args = terminal.state, terminal.args
    values = _values(terminal)
    if args.target == "gpt":
        values["token"] = "" if args.dry_run else channel.ensure_token(state)
    # A new plugin still has to sign in, in this window.
    job = _job(terminal, form(args.target, values), stay=args.target == "plugin" and not args.headless)
    if args.dry_run:
        return _show_plan(terminal, job)
    if endpoint(state).temporary:
        terminal.warn(phrase("tunnel.temporary"))
    finished = False
    for event in _run_browser(terminal, job):
        if event.event == "exists":
            raise BridgeError("already_exists", phrase("builder.exists", name=values["name"]))
        if event.event == "finished":
            finished = True
            forms.configured(state).update(name=values["name"])
            if gpt := re.search(r"/(g-[\w-]+)", event.url):
                forms.configured(state).update(gpt_url=urljoin(event.url, "/g/" + gpt[1]))
            if job.stay:
                terminal.warn(phrase("builder.sign_in" if "mcp_url" in values else "builder.install_it"))
    return _report_outcome(terminal, finished, "builder.configured", "builder.unfinished")


def _sniff(terminal: Terminal) -> int:
    job = _job(terminal, stay=True, sniff=True)
    if terminal.args.dry_run:
        return _show_plan(terminal, job)
    routes: list[forms.SeenRoute] = []
    for event in _run_browser(terminal, job):
        if event.event == "finished":
            terminal.warn(phrase("builder.sniffing", seconds=job.wait_seconds))
        if event.route is not None and event.route not in routes:
            routes.append(event.route)
            forms.save_routes(terminal.state, routes)
    path = str(forms.routes_path(terminal.state))
    lines = [f"{route.status} {route.method} {route.path}" for route in routes]
    summary = phrase("builder.sniffed", count=len(routes), path=path)
    terminal.report({"path": path, "routes": [route._asdict() for route in routes]}, [*lines, summary])
    return 0 if routes else 1


def _smoke(terminal: Terminal) -> int:
    """The proof is the call's arrival at the bridge, not anything that the page says."""
    state, args, name = terminal.state, terminal.args, _name(terminal)
    chat = form(f"{args.target} chat", {"name": name, "mention": f"@{name}", "prompt": f" Call {_SMOKE_TOOL}."})
    saved_gpt = forms.configured(state).read().gpt_url if args.target == "gpt" else ""
    job = _job(terminal, chat._replace(url=saved_gpt or chat.url), stay=True)
    if args.dry_run:
        return _show_plan(terminal, job)
    if args.target == "gpt" and not (saved_gpt or args.url):
        raise BridgeError("not_found", phrase("builder.no_gpt"))
    if not state.is_serving():
        raise BridgeError("not_running", phrase("verify.not_running"))
    began = time.time()

    def arrived() -> bool:
        return any(e.time >= began and (e.tool, e.outcome) == (_SMOKE_TOOL, "ok") for e in state.audit_log.recent(50))

    for event in _run_browser(terminal, job, arrived):
        if event.event == "finished":
            terminal.warn(phrase("builder.sent", seconds=job.wait_seconds))
    return _report_outcome(terminal, arrived(), "builder.arrived", "builder.not_arrived")


def _values(terminal: Terminal) -> dict[str, str]:
    address, name = endpoint(terminal.state), _name(terminal)
    if terminal.args.target == "gpt":
        return gpt_payload(terminal.state, name, address.require_url())
    return plugin_payload(name, "" if address.openai_tunnel else address.require_url(), address.openai_tunnel)


def _name(terminal: Terminal) -> str:
    return str(terminal.args.name or forms.configured(terminal.state).read().name)


def _job(terminal: Terminal, page: forms.Form | None = None, stay: bool = False, sniff: bool = False) -> BrowserJob:
    """Without a form, a job that only opens the target's page."""
    args = terminal.args
    page = page or form(args.target, {"name": ""})._replace(steps=[])
    return BrowserJob(args.url or page.url, page.steps, args.wait, args.headless, stay=stay, sniff=sniff)


def _finishes(terminal: Terminal, job: BrowserJob) -> bool:
    return "finished" in [event.event for event in _run_browser(terminal, job)]


def _show_plan(terminal: Terminal, job: BrowserJob) -> int:
    profile = str(playwright.profile_path(terminal.state))
    steps = [_describe(step) for step in job.steps]
    lines = [phrase("builder.plan", url=job.url, profile=profile)]
    numbered = [f"{number}. {terminal.local(step)}" for number, step in enumerate(steps, 1)]
    terminal.report({"dry_run": True, "url": job.url, "profile_path": profile, "steps": steps}, [*lines, *numbered])
    return 0


def _report_outcome(terminal: Terminal, ok: bool, success: str, failure: str) -> int:
    message = phrase(success if ok else failure)
    terminal.report({"ok": ok, "message": message}, [message])
    return 0 if ok else 1


def _run_browser(terminal: Terminal, job: BrowserJob, done: Callable[[], bool] | None = None) -> Iterator[BrowserEvent]:
    """Get consent, open the window, and yield what happens in it until the job ends or `done()` holds."""
    playwright.require_node(terminal.state)
    browser = _browser(terminal)
    if not terminal.consented("browser", phrase("builder.ask_browser")):
        raise BridgeError("permission_denied", phrase("builder.no_consent"))
    package = _ensure_playwright(terminal)
    if terminal.args.browser:
        forms.configured(terminal.state).update(browser=browser)
    script, over = BrowserScript(terminal.state, job, package, browser), threading.Event()

    def pass_on_enter() -> None:
        # Not sys.stdin, whose lock a thread must not hold when Python exits.
        while os.read(0, 1024):
            script.done_by_hand()

    def end_when_done() -> None:
        while done is not None and not over.wait(_POLL_SECONDS):
            if done():
                script.end()

    with contextlib.closing(script), contextlib.ExitStack() as stack:
        if terminal.interactive:
            start_thread(pass_on_enter)
        stack.callback(start_thread(end_when_done).join)
        stack.callback(over.set)
        for event in script.events():
            _prompt_owner(terminal, job, event)
            yield event


def _browser(terminal: Terminal) -> str:
    state = terminal.state
    return playwright.require_browser(state, terminal.args.browser or forms.configured(state).read().browser)


def _describe(step: FormAction) -> str:
    """A step as the human would do it. The token is named, not shown."""
    shown = {"token": phrase("builder.the_token"), "schema": phrase("builder.the_schema")}
    value = shown.get(step.value, step.text) or " / ".join(step.options)
    return phrase(f"builder.step_{step.action}", label=" / ".join(step.labels), value=value)


def _ensure_playwright(terminal: Terminal) -> Path:
    package = playwright.find_playwright(terminal.state)
    if package is not None:
        return package
    if not terminal.consented("install", phrase("builder.ask_install", version=playwright.PLAYWRIGHT_VERSION)):
        raise BridgeError("permission_denied", phrase("builder.no_playwright"))
    terminal.warn(phrase("builder.installing", version=playwright.PLAYWRIGHT_VERSION))
    return playwright.install_playwright(terminal.state)


def _prompt_owner(terminal: Terminal, job: BrowserJob, event: BrowserEvent) -> None:
    if not job.wait_seconds or event.event not in ("login", "waiting"):
        return
    if event.event == "login":
        terminal.warn(phrase("builder.log_in"))
    else:
        step = job.steps[event.step]
        terminal.warn(_describe(step) if step.action == "consent" else phrase("builder.missing", step=_describe(step)))
    terminal.warn(phrase("builder.wait_enter" if terminal.interactive else "builder.wait", seconds=job.wait_seconds))
