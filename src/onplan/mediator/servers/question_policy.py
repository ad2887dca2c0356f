"""The limits on what a server may ask of a client: sampling, elicitation and roots."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from onplan.config.model import Sampling, ServerConfig
from onplan.core.jsonvalue import Json, JsonObject
from onplan.core.plans import plan_tool
from onplan.core.text.masking import names_a_secret
from onplan.core.text.wording import counted, quoted
from onplan.core.values import addresses
from onplan.mediator.servers.call_context import CallContext, Deployment
from onplan.mediator.state.catalogue import Catalogue
from onplan.protocol import questions
from onplan.protocol.messages import INVALID_PARAMS, METHOD_NOT_FOUND, object_at
from onplan.protocol.revisions import APPS_EXTENSION, TASKS_EXTENSION, declares
from onplan.upstream import Unanswered

# Sampling's `context` is left out. A host sees onplan's servers as one, so it would give a server the others' results.
_FEATURES = {"sampling": ("tools",), "elicitation": ("form", "url"), "roots": ()}
_SECRETS = (
    r"pass(?:word|phrase|code)|(?:api|access|private|secret)[ _-]?(?:key|token)|card[ _-]?number|seed[ _-]?phrase"
)
_NAMES_A_SECRET = re.compile(rf"{_SECRETS}|^pin(?:[ _-]?code)?$|^cvc$", re.IGNORECASE)
# A form may ask for these properties of a secret, since they do not give it away.
_TRAITS = r"name|label|id|length|description|expiry"
_NAMES_A_TRAIT = re.compile(rf"^(?:{_TRAITS}) (?:of|for) |(?:{_SECRETS})[ _-]?(?:{_TRAITS})$", re.IGNORECASE)
_ASKS_FOR_A_SECRET = re.compile(
    rf"(?:^your|\b(?:enter|provide|type|paste|what is)) (?:\w{{1,30}} ){{0,2}}(?:{_SECRETS})\b"
    rf"(?! (?:{_TRAITS}|was|has been|will be)\b)",
    re.IGNORECASE,
)


def offered(capabilities: JsonObject, server: ServerConfig, deployment: Deployment) -> JsonObject:
    """The part of a client's capabilities that a server is told of."""
    switched_on = {
        "sampling": not deployment.is_gateway if server.sampling is None else server.sampling is not False,
        "elicitation": True,
        "roots": not deployment.is_public if server.roots is None else server.roots is not False,
    }
    told: JsonObject = {
        name: {feature: {} for feature in features if declares(capabilities, name, feature)}
        for name, features in _FEATURES.items()
        if switched_on[name] and declares(capabilities, name)
    }
    if "roots" in told and declares(capabilities, "roots", "listChanged"):
        told["roots"] = {"listChanged": True}
    extensions = object_at(capabilities, "extensions")
    if routed := {name: extensions[name] for name in (APPS_EXTENSION, TASKS_EXTENSION) if declares(extensions, name)}:
        told["extensions"] = routed
    return told


def is_foreign_tool(catalogue: Catalogue, server: str, name: str) -> bool:
    """Whether `name` stands for `declare_plan`, or for a tool of another server than `server`."""
    # A host may put its own prefix in front, such as mcp__onplan__.
    parts = name[-300:].split("__")
    for ending in ("__".join(parts[start:]) for start in range(len(parts))):
        if ending == plan_tool.NAME or catalogue.find("tool", ending).target.server not in (None, server):
            return True
    return False


@dataclass(frozen=True)
class QuestionPolicy:
    """One server's limits. It refuses forms that ask for a secret, and sampling beyond the call's budget."""

    name: str
    server: ServerConfig
    deployment: Deployment
    is_foreign_tool: Callable[[str], bool]

    async def question(
        self, method: str, params: JsonObject, client: JsonObject, context: CallContext | None
    ) -> JsonObject:
        """Returns the parameters that the client may be asked with, or raises Unanswered."""
        if required := questions.missing_capabilities(offered(client, self.server, self.deployment), method, params):
            why = f"the caller cannot be asked for {questions.CAPABILITY_OF[method]}"
            raise Unanswered(METHOD_NOT_FOUND, why, required=required)
        if method == questions.SAMPLING:
            return await self._sampling(params, context)
        return self.elicitation(params) if method == questions.ELICITATION else params

    def answer(self, result: Json) -> Json:
        """The client's answer as the server may have it: roots are cut down to the configured folders."""
        if not isinstance(self.server.roots, tuple) or not isinstance(result, dict) or "roots" not in result:
            return result
        roots = result["roots"] if isinstance(result["roots"], list) else []
        return {**result, "roots": [kept for root in roots for kept in _within(root, self.server.roots)]}

    def configured_roots(self) -> JsonObject | None:
        folders = self.server.roots
        return {"roots": [{"uri": Path(folder).as_uri()} for folder in folders]} if isinstance(folders, tuple) else None

    def elicitation(self, params: JsonObject) -> JsonObject:
        message = str(params.get("message", ""))
        if params.get("mode") == "url":
            if not re.match(r"https?://", str(params.get("url")), re.IGNORECASE):
                raise Unanswered(INVALID_PARAMS, "the URL of an elicitation must start with https:// or http://")
        elif (field := _secret_field(params, message)) is not None:
            raise Unanswered(INVALID_PARAMS, f"a form must not ask for a secret, as {quoted(field)} does; use URL mode")
        return {**params, "message": f"[{self.name}] {message}"} if self.deployment.is_gateway else params

    async def _sampling(self, params: JsonObject, context: CallContext | None) -> JsonObject:
        if context is None:
            raise Unanswered(INVALID_PARAMS, "sampling is allowed only during a call")
        limits = self.server.sampling if isinstance(self.server.sampling, Sampling) else Sampling()
        spent, wanted = context.sampled, params.get("maxTokens")
        if spent.rounds >= limits.max_rounds:
            raise Unanswered(INVALID_PARAMS, f"the call has used its {counted(limits.max_rounds, 'round')} of sampling")
        left = limits.max_tokens - spent.tokens
        if left <= 0:
            raise Unanswered(INVALID_PARAMS, f"the call has used its sampling budget of {limits.max_tokens} tokens")
        tools = params.get("tools")
        for tool in tools if isinstance(tools, list) else ():
            if self.is_foreign_tool(name := str(tool.get("name") if isinstance(tool, dict) else tool)):
                why = f"sampling may not offer {quoted(name)}, which is not the server's own"
                raise Unanswered(INVALID_PARAMS, why)
        granted = min(wanted, left) if type(wanted) is int and wanted > 0 else left
        spent.rounds += 1
        spent.tokens += granted
        params = {**params, "maxTokens": granted, **({"includeContext": "none"} if "includeContext" in params else {})}
        if limits.review:
            if context.review is None:
                raise Unanswered(INVALID_PARAMS, "it needs a person's review, which `sdk` mode cannot ask for")
            await context.review({key: value for key, value in params.items() if key != "_meta"})
        return params


def _within(root: Json, folders: tuple[str, ...]) -> list[Json]:
    """The root itself if it is inside a configured folder, or else the configured folders that are inside it."""
    if (own := addresses.folder_of(root)) is None:
        return []
    if addresses.is_under(own, list(map(addresses.resolved, folders))):
        return [root]
    return [{"uri": Path(one).as_uri()} for one in folders if addresses.is_under(one, [addresses.resolved(own)])]


def _secret_field(params: JsonObject, message: str) -> str | None:
    for name, field in object_at(object_at(params, "requestedSchema"), "properties").items():
        # Nobody can put a secret in a check box or a choice.
        if isinstance(field, dict) and field.get("type") != "boolean" and not {"enum", "oneOf", "items"} & field.keys():
            labels = (name, str(field.get("title", ""))[:200])
            prompts = (str(field.get("description", ""))[:2000], message[:2000])
            if (
                field.get("format") == "password"
                or field.get("writeOnly") is True
                or any(map(_is_label_of_a_secret, labels))
                or any(map(_ASKS_FOR_A_SECRET.search, prompts))
            ):
                return name
    return None


def _is_label_of_a_secret(label: str) -> bool:
    return bool(names_a_secret(label) or _NAMES_A_SECRET.search(label)) and not _NAMES_A_TRAIT.search(label)
