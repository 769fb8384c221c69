# Written by `modelseam record`. Commit it. To change it, record again: each exchange has a sha256.
version: 1
endpoint: main
api: openai-chat
path: /embeddings
request: {model: demo-1}
exchanges:
- name: parcel
  request: {input: parcel}
  reply: {data: [{embedding: [0.5]}]}
  sha256: '8c7dc0ba67e23e4dc85e1164d439b1d1c03781be1f36b2d26ea3717242d5e83a'
