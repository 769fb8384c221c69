version: 1
endpoints:
  main: {api: openai-chat, url: "${OPENAI_BASE_URL}", key_env: OPENAI_API_KEY, model: demo-1}
prompts:
  weather:
    cases:
      paris: {vars: {city: Paris}}
  place:
    native_schema: true
    schema:
      type: object
      required: [city]
      properties:
        city: {type: string}
    cases:
      louvre: {vars: {sight: the Louvre}}
