# Written by `modelseam record` and `modelseam pin`. Commit it with its prompt.
version: 3
pins:
  prompt:
    sha256: ae05842f2d3ff9373581445aeba5154f6e805cc27590cdc7c951309c3e616cb0
    text: |
      Your last reply was rejected:
      {{ errors }}

      It must be {{ wanted }}

      Write a new reply, with nothing but {{ form }}
conversations:
  - case: missing-field
    exchanges:
      - reply: |-
          {
            "answer": "Hello World!"
          }
        model_id: smollm2
        source: recorded
        meta: '{"asked_for":"smollm2","at":"2027-01-02T13:13:20Z","request_sha256":"a51abdb0b7887120a044accb2c592dbcbd0a569cac5cde4190bbba7697e93e91","tokens":[100,12,112],"sha256":"85fb509bf181b42f"}'
    endpoint: local
