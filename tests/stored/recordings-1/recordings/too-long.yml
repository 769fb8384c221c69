# Written by `modelseam record`. Commit it. To change it, record again: each exchange has a sha256.
version: 1
endpoint: main
api: openai-chat
allow: [error.bad_request]
path: /chat/completions
request: {model: demo-1}
exchanges:
- name: too-long
  request: {messages: [{role: user, content: Too long}]}
  status: 400
  reply: {error: {message: 'no'}}
  sha256: '030c12d15ef814315828df4ef9be0467f4898ccbbc40df17a6f769fab2812b80'
