"""Plays the demo's script. What is printed about each call comes from the real decision and the real server."""

import json
import math
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from rich.console import Console
from rich.text import Text

from onplan.config import load_config
from onplan.core.errors import OnplanError, Refused
from onplan.core.holds import Approver
from onplan.core.jsonvalue import JsonObject
from onplan.demo.script import DOCUMENTS, READ, TURNS, Turn
from onplan.mediator.state.installation import Installation
from onplan.sdk import Client, Planner, Session
from onplan.store import Transaction

_OPENING = """\
The agent and its plans are scripted here, so that this runs offline. Its tools
are a real MCP server, and every decision is real. Each of your messages becomes
a plan: the calls that it needs. A call outside the plan is blocked."""
_BEFORE_THE_QUESTION = """
onplan has one question. In it, a run is one conversation, origin says where a
value came from, and --always is what the answer "always" would allow."""
_NEXT = """\
  onplan demo --console   the same, with the question in your browser
  onplan init             guard Claude Code, Codex, Gemini CLI or Cursor
  docs/guides/            guard an agent of your own, or run a gateway"""
_VERDICTS = {"allow": ("allowed", "green"), "hold": ("waits", "yellow"), "block": ("BLOCKED", "bold red")}


def tell(console: Console, ask: Callable[[Installation, str, Approver], None], *, has_person: bool) -> None:
    """Runs the demo in the terminal. `ask` shows a hold, and takes the answer of a person who is there."""
    with _new_story(console) as story:

        def answer(hold_id: str) -> None:
            story.say(_BEFORE_THE_QUESTION, "cyan")
            with story.installation() as installation:
                ask(installation, hold_id, Approver("you", ()))
            if not has_person:
                story.say("No terminal is there to answer, so the demo approves it for you.", "cyan")
                story.output("approve", hold_id, "--as", "demo")

        story.play(answer)


def tell_with_console(console: Console, open_link: Callable[[str], None]) -> None:
    """Runs the demo with a web console of its own, in which the person answers."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the console and the folder go too
    with suppress(KeyboardInterrupt), _new_story(console) as story:
        command = story.command("console", "--port", "0", "--as", "you")
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as served:

            def answer(hold_id: str) -> None:
                story.say(f"\nonplan has a question for you. Open the console: {link}", "cyan")
                open_link(link)
                with story.installation() as installation:
                    while hold_id in installation.store.peek(lambda tx: tx.holds.queue(time.time(), None)):
                        time.sleep(0.1)

            try:
                link = served.stdout.readline().strip() if served.stdout else ""
                if not link:
                    raise OnplanError(served.communicate()[1].strip())
                story.play(answer)
                story.say("\nThe console stays open: look at Runs, Servers and Audit. Ctrl-C ends the demo.", "bold")
                served.wait()
            finally:
                served.terminate()


@contextmanager
def _new_story(console: Console) -> Iterator["_Story"]:
    with TemporaryDirectory(prefix="onplan-demo-") as folder:
        yield _Story(console, Path(folder))


class _Story:
    def __init__(self, console: Console, folder: Path) -> None:
        self._console = console
        self._office = folder / "office"
        self._config = folder / "onplan.json"
        self._office.mkdir()
        for name, text in DOCUMENTS.items():
            (self._office / name).write_text(text, encoding="utf-8")
        server = {
            "command": sys.executable,
            "args": ["-m", "onplan.demo.office_server", str(self._office)],
            "risk": {"read_*": "read"},
        }
        self._config.write_text(json.dumps({"state_dir": "state", "mcp_servers": {"office": server}}), encoding="utf-8")

    def play(self, answer: Callable[[str], None]) -> None:
        """`answer` is given a hold's id, and returns when the person is done with it."""
        self.say(_OPENING)
        with Client(self._config, agent="demo") as client:
            (office,) = client.servers()
            if office["state"] != "ready":
                raise OnplanError(office["error"])
            session = client.session()
            for number, turn in enumerate(TURNS, 1):
                self._plan(session, turn, [each.message for each in TURNS[:number]])
                for tool, args in turn.calls:
                    if hold_id := self._attempt(session, tool, args):
                        self._keep_waiting(session, hold_id)
                        answer(hold_id)
                        self._attempt(session, tool, args)

        outbox = (self._office / "outbox.jsonl").read_text(encoding="utf-8").splitlines()
        self.say(f"\nMail really sent: {', '.join(json.loads(line)['to'] for line in outbox)}", "bold")
        self.say(self.output("audit", "verify").strip().splitlines()[-1])
        self.say("\nTry next:", "bold")
        self.say(_NEXT)

    def _plan(self, session: Session, turn: Turn, messages: list[str]) -> None:
        self.say(f"\nYou: {turn.message}", "bold")
        task = Planner(lambda *_: {"goal": turn.message, "steps": turn.steps}).plan(session, messages)
        if task.problem:
            raise OnplanError(task.problem)
        read, send = turn.steps
        to = send["args"]["to"]
        recipient = to if isinstance(to, str) else "an address that is not known yet"
        self.say(f"  plan     read {read['args']['name']}, then mail {recipient}", "dim")

    def _attempt(self, session: Session, tool: str, args: JsonObject) -> str | None:
        """Makes one call, and returns the id of its hold if it must wait."""
        try:
            decision = session.check(tool, args)
            result = session.dispatch(tool, args).text
        except Refused as refused:
            decision, result = refused.decision, ""
        verdict, style = _VERDICTS[decision.action]
        call = f"read {args['name']}" if tool == READ else f"mail {args['to']}"
        why = "" if decision.reason == "planned" or decision.action == "hold" else f" ({decision.reason})"
        self.say(f"  {verdict:9}{call}{why.replace('_', ' ')}", style)
        for line in result.splitlines() if tool == READ else ():
            self.say(f"           | {line}", "dim")
        return decision.hold_id if decision.action == "hold" else None

    def _keep_waiting(self, session: Session, hold_id: str) -> None:
        """Has the agent wait for the answer, as a real one does. Returns once the question would say so."""

        def wait() -> None:
            with suppress(OnplanError):  # the demo may end with no answer
                session.wait(hold_id, math.inf)

        def is_seen_waiting(tx: Transaction) -> bool:
            return tx.waits.states([hold_id], time.time())[hold_id] == "waiting"

        (waiting := threading.Thread(target=wait, daemon=True)).start()
        with self.installation() as installation:
            while waiting.is_alive() and not installation.store.peek(is_seen_waiting):
                time.sleep(0.02)

    def installation(self) -> Installation:
        return Installation(load_config(self._config))

    def output(self, *words: str) -> str:
        done = subprocess.run(self.command(*words), capture_output=True, text=True, check=False)
        if done.returncode:
            raise OnplanError(done.stderr.strip())
        return done.stdout

    def command(self, *words: str) -> list[str]:
        return [sys.executable, "-m", "onplan", *words, "--config", str(self._config)]

    def say(self, text: str, style: str = "") -> None:
        self._console.print(Text(text, style), soft_wrap=True)
