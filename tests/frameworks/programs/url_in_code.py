import os

from openai import OpenAI

client = OpenAI(base_url="https://api.groq.com/openai/v1", api_key=os.environ["GROQ_API_KEY"])
messages = [{"role": "user", "content": "Be terse. What is the weather in Paris?"}]
for chunk in client.chat.completions.create(model="demo-1", messages=messages, stream=True):
    print(chunk.choices[0].delta.content or "", end="")
print()
