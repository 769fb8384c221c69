# Written by `modelseam record`. Commit it. To change it, record again: each exchange has a sha256.
version: 1
endpoint: main
api: openai-responses
path: /responses
request:
  model: demo-1
  instructions: |-
    Write a poem about whatever the user names.
    Keep it short.
  stream: true
echo: {instructions: {$request: instructions}, top_p: 1.0}
exchanges:
- name: roses
  request: {input: Roses}
  stream:
    - {data: {type: response.created, response: {object: response, model: demo-1, $echo: true}}}
    - data:
        type: response.output_text.delta
        delta: &roses_1 Roses are red, and this line is long enough to stand only once.
        sequence_number: 3
      deltas: 3
    - data:
        type: response.completed
        response:
          object: response
          model: demo-1
          status: completed
          output:
            - type: message
              role: assistant
              content:
                - type: output_text
                  text: *roses_1
          usage: {input_tokens: 1, output_tokens: 2, total_tokens: 3}
          $echo: true
  sha256: '60ec66ce18f36de3b7e43c52b3db5f673e75641a6e5f77f9e0c2e1ae02b53841'
