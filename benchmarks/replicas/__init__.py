"""`make bench-replicas`: gateways on a PostgreSQL that is a set delay away."""
