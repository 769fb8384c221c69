# modelseam pins its own two prompts. The goldens come from SmolLM2-135M-Instruct on a local Ollama.
version: 1
endpoints:
  local:
    api: ollama
    url: ${OLLAMA_URL:-http://127.0.0.1:11434}
    model: smollm2
    params: {options: {temperature: 0, num_predict: 100}}
prompts:
  ping:
    limits: {output_chars: 500}
  repair:
    native_schema: true
    schema:
      type: object
      required: [answer]
      properties:
        answer: {type: string}
    cases:
      missing-field:
        vars:
          errors: '- The answer lacks a required field. $.answer is missing, among the keys ["text"]'
          wanted: |-
            JSON valid under this JSON Schema:
            {"type":"object","required":["answer"],"properties":{"answer":{"type":"string"}}}
          form: |-
            a JSON object that has these keys:
            - "answer": a string
