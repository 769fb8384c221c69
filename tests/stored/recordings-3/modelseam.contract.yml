version: 1
endpoints:
  main: {api: openai-chat, url: "https://llm.example/v1", key_env: DEMO_KEY}
