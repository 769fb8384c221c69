version: 1
endpoints:
  local:
    api: ollama
    url: ${OLLAMA_URL:-http://127.0.0.1:11434}
    model: smollm2
    params: {options: {num_predict: 120}}
limits: {timeout: 10m}
prompts:
  city: &city
    file: prompts/city.txt
    schema:
      type: object
      required: [city]
      properties:
        city: {type: string}
  city_unwrap: {<<: *city, unwrap: true}
  city_native_schema: {<<: *city, native_schema: true}
  triage:
    unwrap: true
    schema:
      type: object
      required: [team, urgent]
      additionalProperties: false
      properties:
        team: {enum: [billing, shipping, technical]}
        urgent: {type: boolean}
  person:
    unwrap: true
    schema:
      type: object
      required: [full_name, age]
      properties:
        full_name: {type: string}
        age: {type: integer}
  rating:
    unwrap: true
    schema:
      type: object
      required: [stars]
      properties:
        stars: {type: integer, minimum: 1, maximum: 3}
