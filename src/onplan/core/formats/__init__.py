"""Tool definitions in the forms that model APIs take. Nothing here bears on how a call is checked."""

from typing import Literal

ToolFormat = Literal["mcp", "openai", "openai-responses", "anthropic", "gemini", "portable"]
