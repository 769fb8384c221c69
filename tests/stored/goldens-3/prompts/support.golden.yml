# Written by `modelseam record` and `modelseam pin`. Commit it with its prompt.
version: 3
pins:
  prompt:
    sha256: e0ae3565879d535e77b025670fafd49c74246f33549041937aecbd39903e0eca
    text: |
      messages:
        - {role: system, content: "You help the customers of {{ shop }}."}
        - history: turns
        - role: user
          content:
            - text: "{{ question }}"
            - media: photo
conversations:
  - case: late
    exchanges:
      - reply: One moment.
        calls:
          - lookup: { order: 7 }
          - refund: { order: 7, amount: 9.5 }
        model_id: demo-1
        source: recorded
        meta: '{"asked_for":"demo-1","at":"2027-01-02T13:02:24Z","request_sha256":"8b22a5f5020576e7cd287e08081ce3a901920893768634c63a37669a3bde125e","tokens":[12,9,21],"sha256":"cdc1769d756e0b2d"}'
      - reply: It is lost, and paid back.
        model_id: demo-1
        source: recorded
        meta: '{"asked_for":"demo-1","at":"2027-01-02T13:02:24Z","request_sha256":"8b22a5f5020576e7cd287e08081ce3a901920893768634c63a37669a3bde125e","tokens":[12,9,21],"sha256":"520335989cacb168"}'
    endpoint: main
