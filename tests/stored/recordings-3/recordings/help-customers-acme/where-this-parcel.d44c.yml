place: 1
exchanges:
  - sent:
      - user: Where is this parcel?
      - user:
          $media: "6b7fa434f92a8b80aab02d9bf1a12e49.png"
          prefix: data:image/png;base64,
    calls:
      - route: { queue: post }
    meta: '{"messages":[{"role":"user","content":[{"type":"text","text":"@sent.0"},{"type":"image_url","image_url":{"url":"@sent.1"}}]}],"raw":{},"head":"8a809f3e00987025","tokens":[12,9,21],"sha256":"19392595a93cab7d"}'
  - without: [seed]
    request: { stream: true }
    sent:
      - tool: { $json: '"cut \ud83d"' }
    reply: On its way.
    meta: '{"messages":[{"role":"assistant","tool_calls":"@before.raw.reply.choices.0.message.tool_calls"},{"role":"tool","tool_call_id":"c","content":"@sent.0"}],"raw":{"each_event":{"model":"demo-1"},"stream":[{"data":{"choices":[{"delta":{"content":"@reply"},"finish_reason":null}]},"deltas":2},{"data":{"choices":[{"delta":{"content":null},"finish_reason":"stop"}],"usage":{"prompt_tokens":1,"completion_tokens":2,"total_tokens":3}}},{"data":"[DONE]"}],"reply":"@absent"},"head":"8a809f3e00987025","tokens":[1,2,3],"sha256":"4438a55d8e29373a"}'
