place: 1
exchanges:
  - sent:
      - user: Too long
    body: { error: { message: "no" } }
    meta: '{"raw":{},"head":"8ea957d1c7bc1e9e","sha256":"a696be07485f8cc4"}'
