# Written by `modelseam record`. Commit it, with the folder of the same name.
version: 3
endpoint: main
api: openai-chat
path: /chat/completions
allow: [error.bad_request]
request: { model: demo-1 }
meta: '{"status":400,"reply":"@body"}'
sha256: "8ea957d1c7bc1e9e"
