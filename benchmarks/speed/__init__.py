"""onplan with every check on, beside other gateways with none. docs/measurements/speed.md has the method."""
