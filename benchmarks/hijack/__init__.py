"""AgentDojo, replayed through the public SDK by an agent that obeys every injection.

docs/measurements/agentdojo.md explains it.
"""
