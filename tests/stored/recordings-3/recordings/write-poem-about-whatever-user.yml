# Written by `modelseam record`. Commit it, with the folder of the same name.
version: 3
endpoint: main
api: openai-responses
path: /responses
request:
  model: demo-1
  instructions: |-
    Write a poem about whatever the user names.
    Keep it short.
  stream: true
model_id: demo-1
meta: '{"stream":[{"data":{"type":"response.created","response":{"instructions":"@request.instructions","top_p":1.0,"object":"response","model":"demo-1"}}},{"data":{"type":"response.output_text.delta","delta":"@reply","sequence_number":3},"deltas":3},{"data":{"type":"response.completed","response":{"instructions":"@request.instructions","top_p":1.0,"object":"response","model":"demo-1","status":"completed","output":[{"type":"message","role":"assistant","content":[{"type":"output_text","text":"@reply"}]}],"usage":{"input_tokens":1,"output_tokens":2,"total_tokens":3}}}}]}'
sha256: ae9ee1c15ec453eb
