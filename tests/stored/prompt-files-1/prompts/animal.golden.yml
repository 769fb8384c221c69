# Written by `modelseam record` and `modelseam pin`. Commit it with its prompt.
version: 2
files:
  prompt:
    sha256: 416aacbb8253b196f41761e5b996e1e92529a809258898e5c7c9e93ce26dcca1
    text: |
      model: openai/demo-1
      modelParameters: {maxTokens: 50}
      responseFormat: json_schema
      jsonSchema: '{"name": "a", "schema": {"type": "object", "required": ["a"], "properties": {"a": {"type": "integer"}}}}'
      messages:
        - {role: user, content: "How many legs has a {{animal}}?"}
      testData:
        - {animal: spider}
cases:
  test-1:
    main:
      reply: '{"a": 8}'
      source: written
      model_id: demo-1
      usage: null
      recorded_at: '2027-01-02T13:22:20Z'
      request_sha256: 8897169bec2aff65a8ade6606545f148e1afb849ab3b35debce295458606c711
