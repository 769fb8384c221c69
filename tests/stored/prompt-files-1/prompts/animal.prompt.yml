model: openai/demo-1
modelParameters: {maxTokens: 50}
responseFormat: json_schema
jsonSchema: '{"name": "a", "schema": {"type": "object", "required": ["a"], "properties": {"a": {"type": "integer"}}}}'
messages:
  - {role: user, content: "How many legs has a {{animal}}?"}
testData:
  - {animal: spider}
