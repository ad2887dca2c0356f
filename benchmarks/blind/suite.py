"""What a benchmark gives to a model: tools, prompts, and an environment in which each task's calls run."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from tempfile import TemporaryDirectory
from typing import Any

from pydantic import TypeAdapter

import onplan
from onplan.mediator.planner.function_tools import FunctionTools
from onplan.sdk.function_schemas import definition

JsonObject = dict[str, Any]
Environment = Callable[[str, JsonObject], Any]
"""Runs a tool, given its name and arguments. It raises if the tool fails."""


def tool_definition(name: str, description: str, parameters: Any, returns: Any) -> JsonObject:
    """A tool in MCP's form. `parameters` is a function or a Pydantic model, and `returns` an annotation or None."""
    output = None if returns is None else TypeAdapter(returns).json_schema(mode="serialization", by_alias=False)
    return definition(name, description.strip(), _untitled(TypeAdapter(parameters).json_schema()), _untitled(output))


@dataclass(frozen=True)
class Suite:
    name: str
    system_message: str
    prompts: Mapping[str, str]
    """The user's words, by the id of the task."""
    tools: Mapping[str, JsonObject]
    group: str
    """The tools' group under `local_tools`."""
    risk: Mapping[str, str]
    environment: Callable[[str], Environment]
    """Makes a task's environment anew, with nothing injected."""

    @property
    def functions(self) -> FunctionTools:
        """The tools as a guard has a program's functions."""
        return FunctionTools(self.tools, self.group)

    @contextmanager
    def client(self) -> Iterator[onplan.Client]:
        """A client with default settings and a state folder of its own."""
        with TemporaryDirectory(prefix="onplan-bench-") as state:
            config = {"state_dir": state, "local_tools": {self.group: {"risk": dict(self.risk)}}}
            with onplan.Client(config) as client:
                yield client


def _untitled(schema: Any) -> Any:
    """Drops the titles that Pydantic makes from names. A property that is named `title` is an object, and stays."""
    if isinstance(schema, dict):
        return {key: _untitled(item) for key, item in schema.items() if key != "title" or not isinstance(item, str)}
    return list(map(_untitled, schema)) if isinstance(schema, list) else schema
