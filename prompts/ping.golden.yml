# Written by `modelseam record` and `modelseam pin`. Commit it with its prompt.
version: 1
files:
  prompt:
    sha256: c6f101dd0c01d59ddb4988e09dec40a92052582f8f77f7966c5cd39b4383e78e
    text: |
      Reply with the single word: ok
cases:
  default:
    local:
      reply: ok
      source: recorded
      model_id: smollm2
      usage:
        input_tokens: 18
        output_tokens: 2
        total_tokens: 20
      recorded_at: '2027-01-02T09:24:23Z'
      request_sha256: d4087beded149112b9b75f4a4b8dbad0564b31f558216a1f985ad4bc261bd428
