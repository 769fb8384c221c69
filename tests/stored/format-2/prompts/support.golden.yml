# Written by `modelseam record` and `modelseam pin`. Commit it with its prompt.
version: 2
files:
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
cases:
  late:
    main:
      steps:
      - text: One moment.
        calls:
        - name: lookup
          arguments:
            order: 7
        - name: refund
          arguments:
            order: 7
            amount: 9.5
        usage:
          input_tokens: 12
          output_tokens: 9
          total_tokens: 21
      reply: It is lost, and paid back.
      source: recorded
      asked_for: demo-1
      model_id: demo-1
      usage:
        input_tokens: 12
        output_tokens: 9
        total_tokens: 21
      recorded_at: '2027-01-02T13:02:24Z'
      request_sha256: 8b22a5f5020576e7cd287e08081ce3a901920893768634c63a37669a3bde125e
      sha256: 8b2f3cf091366781bd1246497a47811a04ac65305d3d3d618f85174cce6e4cd1
