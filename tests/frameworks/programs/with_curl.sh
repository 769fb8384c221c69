curl --silent --show-error --fail https://api.groq.com/openai/v1/chat/completions \
  -H "Authorization: Bearer $GROQ_API_KEY" -H "Content-Type: application/json" \
  -d '{"model": "demo-1", "messages": [{"role": "user", "content": "Be terse. What is the weather in Paris?"}]}'
