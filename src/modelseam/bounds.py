"""The limits on what we read. docs/security.md states each one."""

MIB = 1024 * 1024

FILE_BYTES = 16 * MIB
MEDIA_BYTES = 32 * MIB
YAML_DEPTH = 100
YAML_VALUES = 2_000_000  # made by aliases, as are YAML_CHARS
YAML_CHARS = 64 * MIB
PROMPT_CHARS = 8 * MIB
TEMPLATE_TAGS = 5_000
TEMPLATE_STEPS = 200_000
BYTES_FOR_EACH_CONTAINER = 8  # a reply may hold one JSON object or array for this many of its `body_bytes`
RENDERED_CHARS = 256 * MIB  # of all cases together
KEPT_REPLY_BYTES = MIB
MOCK_REQUEST_BYTES = 64 * MIB

# Evidence is cut twice: generously before redaction, so that no key is cut in half, then to a readable length.
EVIDENCE_CHARS = 64 * 1024
MESSAGE_CHARS = 500
NAME_CHARS = 200
