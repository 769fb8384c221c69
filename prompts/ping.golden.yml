# Written by `modelseam record` and `modelseam pin`. Commit it with its prompt.
version: 3
pins:
  prompt:
    sha256: c6f101dd0c01d59ddb4988e09dec40a92052582f8f77f7966c5cd39b4383e78e
    text: |
      Reply with the single word: ok
conversations:
  - case: default
    exchanges:
      - reply: ok
        model_id: smollm2
        source: recorded
        meta: '{"asked_for":"smollm2","at":"2027-01-02T09:24:23Z","request_sha256":"d4087beded149112b9b75f4a4b8dbad0564b31f558216a1f985ad4bc261bd428","tokens":[18,2,20],"sha256":"e27363119e57fa96"}'
    endpoint: local
