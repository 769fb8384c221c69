version: 1
endpoints:
  main: {api: openai-chat, url: "${URL}", model: demo-1, params: {temperature: 0.5}}
prompts:
  answer:
    native_schema: true
    schema: {type: object, required: [answer], properties: {answer: {type: string}}}
    cases:
      sum: {vars: {question: "is 2+2 4?"}}
