"""The program's own functions as tools: their names, their schemas, and the steps of a plan that name them."""

from collections.abc import Mapping
from functools import lru_cache

from onplan.core.call import Target
from onplan.core.decision import Cause
from onplan.core.jsonvalue import Json, JsonObject, dumps, loads
from onplan.core.plans.declaration import WrittenPlan, converted_args, read_declaration
from onplan.core.plans.result_paths import check_paths
from onplan.core.schemas.conversion import ConversionBudget
from onplan.core.schemas.schema import Schema
from onplan.core.text.wording import quoted
from onplan.core.values.target_shapes import referred


class FunctionTools:
    """Only the program knows its functions' schemas, so their steps are converted and checked before they are declared.

    `definitions` are in MCP's form, by the name that a model sees. The *real* name is `group__name`.
    """

    def __init__(self, definitions: Mapping[str, JsonObject], group: str) -> None:
        self.definitions = definitions
        self._prefix = f"{group}__"

    def real_name(self, name: str) -> str:
        return self._prefix + name if name in self.definitions else name

    def shown_name(self, real_name: str) -> str:
        name = real_name.removeprefix(self._prefix)
        return name if name in self.definitions else real_name

    def find(self, real_name: str) -> JsonObject | None:
        name = self.shown_name(real_name)
        return None if name == real_name else self.definitions[name]

    def input_schema(self, real_name: str) -> Schema | None:
        return input_schema_of(found) if (found := self.find(real_name)) else None

    def with_real_names(self, plan: WrittenPlan) -> WrittenPlan:
        steps = [{**step, name_key(step): self.real_name(tool_of(step))} for step in plan.steps]
        return plan._replace(steps=steps)

    def checked(self, plan: WrittenPlan) -> WrittenPlan:
        """Converts the plan's exact values as a call's are. Raises InvalidPlan for a `path` that can find nothing."""
        budget, steps = ConversionBudget(), []
        for step in plan.steps:
            schema = self.input_schema(tool_of(step))
            if schema and isinstance(step.get("args"), dict):
                step = {**step, "args": converted_args(step["args"], schema, budget, raw="tool" not in step)}
                if plan.by_model and "tool" in step:
                    step["args"] = {name: _with_enum(each, name, schema) for name, each in step["args"].items()}
            steps.append(step)
        if any("id" in step and self._output_schema(tool_of(step)) for step in steps):
            declared = read_declaration(steps, None, lambda name: Target("tool", name))
            check_paths(declared.plan, self._output_schema, plan.by_model)
        return plan._replace(steps=steps)

    def _output_schema(self, real_name: str) -> JsonObject | None:
        return (self.find(real_name) or {}).get("outputSchema")


def _with_enum(written: Json, name: str, schema: Schema) -> Json:
    """Writes out the values that the function allows for an open argument. The decision has no schema for it."""
    own = schema.definition.get("properties", {}).get(name)
    own = referred(schema.definition, own["$ref"]) if isinstance(own, dict) and "$ref" in own else own
    values = own.get("enum") if isinstance(own, dict) else None
    is_open = isinstance(written, dict) and written.keys() <= {"any", "optional", "max_length"}
    return {**written, "one_of": values} if is_open and values else written


def refused_arguments(name: str, problem: str) -> str:
    """What a model is told of arguments that are not JSON, or that a function's schema refuses."""
    return (
        Cause("invalid_arguments", f"the arguments for {quoted(name)} are refused: {problem}").decision("block").message
    )


def name_key(step: JsonObject) -> str:
    """A plan's item is a step, which has `tool`, or a raw call, which has `name`."""
    return "tool" if "tool" in step else "name"


def tool_of(step: JsonObject) -> str:
    """The name in a step or a raw call. One that is not text is empty, which declaring refuses."""
    name = step[name_key(step)]
    return name if isinstance(name, str) else ""


def input_schema_of(definition: JsonObject) -> Schema:
    return _schema(dumps(definition.get("inputSchema", {})))


@lru_cache(maxsize=1024)
def _schema(text: str) -> Schema:
    return Schema(loads(text), lenient="arguments")
