version: 1
endpoints:
  main: {api: openai-chat, url: "${AGENT_URL}", model: demo-1}
prompts:
  support:
    file: prompts/support.yml
    tools:
      lookup: {description: Finds an order., schema: {type: object, properties: {order: {type: integer}}}}
      refund:
    cases:
      late:
        vars: {shop: Acme, question: "Where is order 7?", turns: [{role: user, content: Hello}]}
        files: {photo: fixtures/parcel.png}
        tool_results: {lookup: {status: lost}, refund: paid}
