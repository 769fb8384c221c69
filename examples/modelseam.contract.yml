version: 1
endpoints:
  main:
    api: openai-chat
    url: ${OPENAI_BASE_URL:-https://api.openai.com/v1}
    key_env: OPENAI_API_KEY
    model: gpt-5.6-luna
    params: {max_completion_tokens: 200}
limits:
  timeout: 5s
  total_tokens: 500
prompts:
  triage:
    template: format
    schema:
      type: object
      required: [team, summary]
      properties:
        team: {enum: [billing, bugs, sales]}
        summary: {type: string, maxLength: 200}
    cases:
      double-charge:
        vars: {ticket: "I was charged twice for March."}
        expect: {team: billing}
