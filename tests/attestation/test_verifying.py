"""`verify_call` and the middleware by themselves: the vectors, the canonical form, keys, clocks and memory."""

import asyncio
import json
import random
import struct
import subprocess
import sys
import threading
import time
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from mcp import MCPError
from mcp.server.context import ServerRequestContext

import onplan
from onplan.attestation import seen
from onplan.core.attestations.digest import digest_of
from onplan.core.plans.tokens import PlanKeys

VECTORS = json.loads((Path(__file__).parent / "vectors.json").read_text())
FIRST, SECOND, STRANGER = (PlanKeys("onplan/test", [Ed25519PrivateKey.generate()]) for _ in range(3))


def signed(keys=FIRST, **claims):
    now = time.time()
    return keys.signed("onplan-call-v1+jwt", VECTORS["claims"] | {"iat": now, "exp": int(now) + 60} | claims)


def through(middleware, attestation, result=None):
    """What the handler finds in `_meta`."""
    params = {"name": "pay", "_meta": {"onplan/attestation": attestation, "onplan/claims": {"sub": "root"}}}

    async def handler(ctx):
        if isinstance(result, MCPError):
            raise result
        return result or ctx.params["_meta"]

    unused = {"session": None, "lifespan_context": None, "protocol_version": ""}
    return asyncio.run(middleware(ServerRequestContext(method="tools/call", params=params, **unused), handler))


def test_the_vectors(monkeypatch):
    monkeypatch.setattr(time, "time", lambda: VECTORS["now"])
    for case in VECTORS["cases"]:
        given = (case["attestation"], "pay", json.loads(case["arguments"]))
        if "refused" in case:
            with pytest.raises(onplan.InvalidToken, match=case["refused"]):
                onplan.verify_call(*given, keys=VECTORS["keys"], audience="bank")
        else:
            claims = onplan.verify_call(*given, keys=VECTORS["keys"], audience="bank")
            assert (claims["digest"], claims["user"]) == (sha256(case["canonical"].encode()).hexdigest(), "ada")


def test_doubles_are_written_as_javascript_writes_them():
    chance = random.Random(1)
    numbers = [each for each in struct.unpack("2000d", chance.randbytes(16000)) if each - each == 0]
    numbers += [
        round(chance.uniform(-9, 9), chance.randrange(17)) * 10.0 ** chance.randint(-9, 24) for _ in range(2000)
    ]
    script = "process.stdout.write(JSON.stringify(JSON.parse(fs.readFileSync(0, 'utf8'))))"
    done = subprocess.run(["node", "-e", script], input=json.dumps({"n": numbers}).encode(), capture_output=True)
    assert digest_of({"n": numbers}) == sha256(done.stdout).hexdigest()


@pytest.mark.parametrize(
    "options",
    [{"keys": each} for each in (None, {}, {"keys": [1]}, "jwks.json", "file:///jwks.json", "http://onplan.invalid/")]
    + [{"audience": ""}, {"audience": None}],
)
def test_a_wrong_setting_is_named_at_the_start(options):
    with pytest.raises(onplan.ConfigError, match=next(iter(options))):
        onplan.RequireAttestation(**{"keys": FIRST.jwks(), "audience": "bank"} | options)


def test_keys_are_fetched_once_then_after_a_rotation_and_at_a_bounded_rate(monkeypatch):
    fetched, served, clock = [], {"status": 200, "keys": FIRST.jwks()}, [time.monotonic()]

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            fetched.append(self.path)
            self.send_response_only(served["status"])
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write(json.dumps(served["keys"]).encode())

    def verify(keys):
        return onplan.verify_call(signed(keys), "pay", {}, keys=url, audience="bank")

    monkeypatch.setattr(time, "monotonic", lambda: clock[0])
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/jwks"
        assert verify(FIRST) and verify(FIRST) and len(fetched) == 1
        served["keys"] = SECOND.jwks()
        assert verify(SECOND) and len(fetched) == 2
        for _ in range(20):
            with pytest.raises(onplan.InvalidToken, match="unknown key"):
                verify(STRANGER)
        assert verify(SECOND) and len(fetched) == 3
        served["status"], clock[0] = 302, clock[0] + 301
        with pytest.raises(onplan.InvalidToken, match=r"cannot fetch.*HTTP 302"):
            verify(SECOND)
        assert fetched == ["/jwks"] * 4
        server.shutdown()


def test_a_restart_allows_no_replay_even_if_the_signers_clock_is_ahead():
    middleware = onplan.RequireAttestation(keys=FIRST.jwks(), audience="bank")
    attestation = signed(iat=time.time() + 0.05)
    meta = through(middleware, attestation)
    assert (list(meta), meta["onplan/claims"]["sub"]) == (["onplan/claims"], "bot")
    with pytest.raises(MCPError, match="older than the server's process"):
        through(onplan.RequireAttestation(keys=FIRST.jwks(), audience="bank"), attestation)


def test_replicas_share_a_store_and_a_round_follows_only_one_that_asked_for_input():
    asks, store = signed(jti="asks"), seen.MemoryStore()
    one, other = (onplan.RequireAttestation(keys=FIRST.jwks(), audience="bank", store=store) for _ in range(2))
    through(one, asks, {"resultType": "input_required"})
    with pytest.raises(MCPError, match="used before"):
        through(other, asks)
    assert through(other, signed(jti="ends", follows="asks"))
    with pytest.raises(MCPError, match="Visit"):
        through(one, signed(jti="visit"), MCPError(-32042, "Visit the URL."))
    assert through(other, signed(jti="visited", follows="visit"))
    for earlier in ("asks", "ends"):
        with pytest.raises(MCPError, match="waits for no input"):
            through(one, signed(jti=f"after {earlier}", follows=earlier))


def test_a_full_memory_refuses_calls_until_its_entries_expire(monkeypatch):
    monkeypatch.setattr(seen, "_MOST_KEYS", 1)
    middleware, later = onplan.RequireAttestation(keys=FIRST.jwks(), audience="bank"), time.time() + 100
    through(middleware, signed(jti="1"))
    with pytest.raises(MCPError, match="more calls than it can remember"):
        through(middleware, signed(jti="2"))
    monkeypatch.setattr(time, "time", lambda: later)
    assert through(middleware, signed(jti="3"))


def test_verifying_loads_little():
    script = "import onplan, sys; onplan.verify_call; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert {"onplan.attestation"} == set(loaded) & {"onplan.attestation", "onplan.config", "mcp", "asyncio", "ssl"}
