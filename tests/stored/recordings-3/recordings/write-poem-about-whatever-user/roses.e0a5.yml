place: 1
exchanges:
  - request: { input: Roses }
    reply: Roses are red, and this line is long enough to stand only once.
    meta: '{"raw":{},"head":"ae9ee1c15ec453eb","tokens":[1,2,3],"sha256":"0b7809cdadebec15"}'
