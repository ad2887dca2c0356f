"""A planner's prompt and the checks of its answers, for the Python SDK and for `/v1`."""
