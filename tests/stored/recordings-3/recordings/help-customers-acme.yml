# Written by `modelseam record`. Commit it, with the folder of the same name.
version: 3
endpoint: main
api: openai-chat
path: /chat/completions
request:
  model: demo-1
  tools:
    - type: function
      function:
        name: route
        parameters:
          type: object
          required: [queue]
          properties: { queue: { type: string } }
  seed: 1
  messages:
    - role: system
      content: "\
        You help the customers of Acme. \n\
        Be brief 😀\n\
        "
model_id: demo-1
meta: '{"reply":{"model":"demo-1","choices":[{"index":0,"message":{"role":"assistant","content":null,"tool_calls":[{"id":"c","function":{"name":"route","arguments":"@calls.0|json"}}]},"finish_reason":"tool_calls"}],"usage":{"prompt_tokens":12,"completion_tokens":9,"total_tokens":21}}}'
sha256: "8a809f3e00987025"
