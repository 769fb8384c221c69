place: 1
exchanges:
  - request: { input: parcel }
    body:
      data:
        - embedding: [0.5]
    meta: '{"raw":{},"head":"386a571c09c4b276","sha256":"9d2dbe910d37eb67"}'
