# Written by `modelseam record` and `modelseam pin`. Commit it with its prompt.
version: 1
files:
  prompt:
    sha256: a5b598998333e92364a70a43fa6856dae29d58674232aecb3047d3e8bf67f71d
    text: |
      Answer in JSON.
      Question: {{ question }}
cases:
  sum:
    main:
      reply: '{"answer": "café ✓", "confidence": 0.9}'
      source: recorded
      model_id: demo-1
      usage:
        input_tokens: 12
        output_tokens: 9
        total_tokens: 21
      recorded_at: '2027-01-02T09:30:01Z'
      request_sha256: 8817780fd450a7c2b4fb0ebcf2f878e400533608473989eefa999aec76ef73b5
