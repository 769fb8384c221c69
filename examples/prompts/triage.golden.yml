# Written by `modelseam record` and `modelseam pin`. Commit it with its prompt.
version: 3
pins:
  prompt:
    sha256: "94c55585806363e732226b054d530e5b624b66973ce6d83f60788b3c2d5b7e59"
    text: |
      You route support tickets. Reply with one JSON object and nothing else.
      "team" is billing, bugs or sales. "summary" is one short sentence.

      Ticket: {ticket}
conversations:
  - case: double-charge
    exchanges:
      - reply: '{"team": "billing", "summary": "The customer was charged twice for March."}'
        model_id: gpt-5.6-luna
        source: written
        meta: '{"at":"2027-01-02T12:58:46Z","request_sha256":"3e4917c3132a971ed6b4dcb1fca6aadf2a4d53f072a9d4dd8e4126c629e88eb0"}'
    endpoint: main
