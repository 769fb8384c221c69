# Written by `modelseam record` and `modelseam pin`. Commit it with its prompt.
version: 1
files:
  prompt:
    sha256: 04c9c13abf4dcb29c30469b45da7a412b71f57c09e9c41d03dc0769fce415fa6
    text: |
      Your last reply was rejected:
      {{ errors }}

      It must be {{ wanted }}

      Send the whole corrected reply and nothing else: no apology, no explanation, no Markdown fence.
cases:
  missing-field:
    local:
      reply: |-
        {
          "answer": "{\"text\": \"Hello World!\"}}, {\n  }{},"
        }
      source: recorded
      model_id: smollm2
      usage:
        input_tokens: 96
        output_tokens: 27
        total_tokens: 123
      recorded_at: '2027-01-02T09:24:24Z'
      request_sha256: 96bca98f6caf4ae7df5aaa05c1285c02f060eefd2e6c97cb0b162a3e2b003a64
