# Written by `modelseam record`. Commit it, with the folder of the same name.
version: 3
endpoint: main
api: openai-chat
path: /embeddings
request: { model: demo-1 }
meta: '{"reply":"@body"}'
sha256: "386a571c09c4b276"
