# Written by `modelseam record` and `modelseam pin`. Commit it with its prompt.
version: 2
files:
  prompt:
    sha256: d6540958c11f96a671cbd2393be875b922c4ca1f2474e5b04df7b2854b813b05
    text: |
      {% include "parts/tone.j2" %}
      {% if vip %}Offer a gift.{% endif %}
      Reply to {{ email }}
  include:prompts/parts/tone.j2:
    sha256: 96fb1c7f068c5ce63e2b45fc4aea602d48d5302be6ca033f3e1f0c7148558a49
    text: |
      Be brief.
cases:
  vip:
    main:
      reply: Hello
      source: written
      model_id: demo-1
      usage: null
      recorded_at: '2027-01-02T13:22:20Z'
      request_sha256: f3af371d872e1cf82dff3c2794aae91cd46c0771afe46cb327a5adb6721b6b24
