# Written by `modelseam record` and `modelseam pin`. Commit it with its prompt.
version: 1
files:
  prompt:
    sha256: 94c55585806363e732226b054d530e5b624b66973ce6d83f60788b3c2d5b7e59
    text: |
      You route support tickets. Reply with one JSON object and nothing else.
      "team" is billing, bugs or sales. "summary" is one short sentence.

      Ticket: {ticket}
cases:
  double-charge:
    main:
      reply: '{"team": "billing", "summary": "The customer was charged twice for March."}'
      source: written
      model_id: gpt-4o-mini
      usage: null
      recorded_at: '2027-01-02T09:24:56Z'
      request_sha256: e9e2d5140c07c3ae738bdf90a45065f0942651a7c241c3e991aa5076c24a49c0
