version: 1
endpoints:
  local:
    api: ollama
    url: ${OLLAMA_URL:-http://127.0.0.1:11434}
    model: smollm2
    params: {options: {num_predict: 150}}
prompts:
  plain: &city
    file: prompts/city.txt
    schema:
      type: object
      required: [city]
      properties:
        city: {type: string}
    cases:
      paris:
        vars: {city: Paris}
  unwrap: {<<: *city, unwrap: true}
  native_schema: {<<: *city, native_schema: true}
