# Written by `modelseam record` and `modelseam pin`. Commit it with its prompt.
version: 2
files:
  prompt:
    sha256: ae05842f2d3ff9373581445aeba5154f6e805cc27590cdc7c951309c3e616cb0
    text: |
      Your last reply was rejected:
      {{ errors }}

      It must be {{ wanted }}

      Write a new reply, with nothing but {{ form }}
cases:
  missing-field:
    local:
      reply: |-
        {
          "answer": "Hello World!"
        }
      source: recorded
      asked_for: smollm2
      model_id: smollm2
      usage:
        input_tokens: 100
        output_tokens: 12
        total_tokens: 112
      recorded_at: '2027-01-02T13:13:20Z'
      request_sha256: a51abdb0b7887120a044accb2c592dbcbd0a569cac5cde4190bbba7697e93e91
      sha256: b6177202fd34920f93bebe335e529dd8763a8b2681a91b4d9c7bd74a663b9fec
