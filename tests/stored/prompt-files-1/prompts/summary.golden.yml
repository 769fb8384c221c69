# Written by `modelseam record` and `modelseam pin`. Commit it with its prompt.
version: 2
files:
  prompt:
    sha256: d5944c5c3023c844b72fb74e5b521d12e833aeed092477394ff91a679f53c1bf
    text: |
      ---
      title: Summary
      temperature: 0.2
      ---

      Summarise {article} as {"a": 1}
cases:
  short:
    main:
      reply: Hello
      source: written
      model_id: demo-1
      usage: null
      recorded_at: '2027-01-02T13:22:20Z'
      request_sha256: f06dfefac0dbf12db306c708ca8c1b177f09b5f5579646acbd240a9cf0075e6e
