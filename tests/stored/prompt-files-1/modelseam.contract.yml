version: 1
endpoints:
  main: {api: openai-chat, url: "http://127.0.0.1:9/v1", model: demo-1}
prompts:
  reply:
    file: prompts/reply.j2
    cases:
      vip: {vars: {vip: true, email: this}}
  summary:
    file: prompts/summary.md
    template: replace
    cases:
      short: {vars: {article: this}}
  animal:
    file: prompts/animal.prompt.yml
