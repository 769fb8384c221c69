"""Keeps its own OpenAI SDK call, and has modelseam judge the reply: modelseam mock -- python own_sdk.py"""

import sys
from pathlib import Path

import openai

import modelseam

seam = modelseam.load(Path(__file__).parent)
request = seam.render("triage", {"ticket": "I was charged twice for March."})
client = openai.OpenAI(timeout=5, max_retries=0)
try:
    response = client.chat.completions.create(model=request.model, messages=request.messages, **request.params)
    outcome = seam.accept(request, response)
except openai.APIError as error:
    outcome = seam.accept(request, error)
except ValueError as error:  # the SDK kept no reply to judge
    sys.exit(f"no answer: {error}")

if isinstance(outcome, modelseam.Rejected):
    sys.exit(f"no answer ({outcome.signal}): {outcome.message}")
print(f"{outcome.value['team']}: {outcome.value['summary']} (by {outcome.model_id})")
