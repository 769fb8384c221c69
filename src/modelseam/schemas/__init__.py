"""JSON Schema: whether a value is valid, why it is not, and what a schema would let through."""
