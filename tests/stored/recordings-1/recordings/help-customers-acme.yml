# Written by `modelseam record`. Commit it. To change it, record again: each exchange has a sha256.
version: 1
endpoint: main
api: openai-chat
path: /chat/completions
request:
  model: demo-1
  tools:
    - type: function
      function:
        name: route
        parameters: {type: object, required: [queue], properties: {queue: {type: string}}}
  seed: 1
  messages:
    - role: system
      content: "\
        You help the customers of Acme. \n\
        Be brief 😀\n\
        "
exchanges:
- name: where-this-parcel
  request:
    messages:
      - role: user
        content:
          - {type: text, text: 'Where is this parcel?'}
          - type: image_url
            image_url:
              url: {$media: '6b7fa434f92a8b80aab02d9bf1a12e49.png', prefix: 'data:image/png;base64,'}
  reply:
    model: demo-1
    choices:
      - index: 0
        message:
          role: assistant
          content: null
          tool_calls: [{id: c, function: {name: route, arguments: '{"queue": "post"}'}}]
        finish_reason: tool_calls
    usage: {prompt_tokens: 12, completion_tokens: 9, total_tokens: 21}
  sha256: afe91ecd70b0d02f3ebcd422cf36550f60e3980f17eb596efd94bcf82ecd9b08
- name: where-this-parcel-2
  after: where-this-parcel
  without: [seed]
  request:
    stream: true
    messages:
      - {role: assistant, tool_calls: [{id: c, function: {name: route, arguments: '{"queue": "post"}'}}]}
      - {role: tool, tool_call_id: c, content: {$json: '"cut \ud83d"'}}
  each_event: {model: demo-1}
  stream:
    - {data: {choices: [{delta: {content: On its way.}, finish_reason: null}]}, deltas: 2}
    - data:
        choices: [{delta: {content: null}, finish_reason: stop}]
        usage: {prompt_tokens: 1, completion_tokens: 2, total_tokens: 3}
    - {data: '[DONE]'}
  sha256: '7776c77fd393abd10f0e9a9b43afa06259030f595cae5be0b7e50ef643afa54e'
