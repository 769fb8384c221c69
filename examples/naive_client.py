"""How most programs call a model. To see what garbage does to it: modelseam drill -- python naive_client.py"""

import json
from pathlib import Path

from openai import OpenAI

prompt = (Path(__file__).parent / "prompts/triage.txt").read_text(encoding="utf-8")
response = OpenAI(max_retries=0).chat.completions.create(
    model="gpt-5.6-luna",
    max_completion_tokens=200,
    messages=[{"role": "user", "content": prompt.format(ticket="I was charged twice for March.")}],
)
ticket = json.loads(response.choices[0].message.content or "")
print(f"{ticket['team']}: {ticket['summary']}")
