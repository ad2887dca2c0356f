"""MCP clients that cost little, so that the gateway is what is measured."""

import asyncio
import itertools

import httptools
import msgspec

MODERN, LEGACY = "2026-07-28", "2025-11-25"
META = {"io.modelcontextprotocol/protocolVersion": MODERN, "io.modelcontextprotocol/clientCapabilities": {}}
HELLO = {"protocolVersion": LEGACY, "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}}
_ids = itertools.count(1)


def payment(**changes):
    """No two are alike."""
    number = next(_ids)
    memo = f"Invoice {number}, for the work that was done in the week before last, as we agreed"
    return {"account": "main", "to": f"payee{number % 997}@example.com", "amount": number % 400, "memo": memo} | changes


class Caller:
    def __init__(self, era):
        self.era = era

    async def greet(self):
        if self.era == "legacy":
            await self.ask("initialize", HELLO)
            await self.send({"jsonrpc": "2.0", "method": "notifications/initialized"})
        return self

    async def ask(self, method, params):
        params = params | {"_meta": META} if self.era == "modern" else params
        reply = await self.send({"jsonrpc": "2.0", "id": next(_ids), "method": method, "params": params})
        assert "result" in reply, reply
        return reply["result"]

    async def pay(self, **changes):
        args = payment(**changes)
        result = await self.ask("tools/call", {"name": "pay", "arguments": args})
        assert result["content"][0]["text"] == args["memo"] + "." * args.get("size", 0), str(result)[:500]


class HttpCaller(Caller, asyncio.Protocol):
    def __init__(self, era, port, headers):
        super().__init__(era)
        common = {"Host": f"127.0.0.1:{port}", "Content-Type": "application/json"}
        version = {"MCP-Protocol-Version": MODERN if era == "modern" else LEGACY}
        self._headers = {**common, "Accept": "application/json, text/event-stream", **version, **headers}
        self._parser = httptools.HttpResponseParser(self)

    @classmethod
    async def connect(cls, era, port, headers):
        loop = asyncio.get_running_loop()
        return await (await loop.create_connection(lambda: cls(era, port, headers), "127.0.0.1", port))[1].greet()

    async def send(self, message):
        body, headers = msgspec.json.encode(message), self._headers
        if self.era == "modern":
            headers = headers | {"Mcp-Method": message["method"], "Mcp-Name": message["params"]["name"]}
        reply = await self._request("POST", headers, body)
        return msgspec.json.decode(reply if reply[:1] == b"{" else reply.rpartition(b"data: ")[2] or b"null")

    async def leave(self):
        """It ends its session, so that no gateway's memory holds those of earlier rounds."""
        if "Mcp-Session-Id" in self._headers:
            await self._request("DELETE", self._headers, b"")
        self._transport.close()

    async def _request(self, verb, headers, body):
        head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        self._pieces, self._done = [], asyncio.get_running_loop().create_future()
        self._transport.write(f"{verb} /mcp HTTP/1.1\r\n{head}Content-Length: {len(body)}\r\n\r\n".encode() + body)
        await self._done
        return b"".join(self._pieces)

    def connection_made(self, transport):
        self._transport, self._done = transport, None

    def connection_lost(self, error):
        if self._done and not self._done.done():
            self._done.set_exception(ConnectionError())

    def data_received(self, data):
        self._parser.feed_data(data)

    def on_header(self, name, value):
        if name.lower() == b"mcp-session-id":
            self._headers["Mcp-Session-Id"] = value.decode()

    def on_body(self, piece):
        self._pieces.append(piece)

    def on_message_complete(self):
        self._done.set_result(None)


class PipeCaller(Caller):
    """Straight to a stdio server, which answers in order."""

    def __init__(self, era, process):
        super().__init__(era)
        self._process, self._turn = process, asyncio.Lock()

    async def send(self, message):
        self._process.stdin.write(msgspec.json.encode(message) + b"\n")
        async with self._turn:
            return msgspec.json.decode(await self._process.stdout.readline()) if "id" in message else None

    async def leave(self):
        pass
