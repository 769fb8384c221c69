"""A program that keeps its prompt in code, with no modelseam in it: modelseam init -- python prompt_in_code.py"""

import json
import os
import urllib.error
import urllib.request

PROMPT = """\
You route support tickets. Reply with one JSON object and nothing else.
"team" is billing, bugs or sales. "summary" is one short sentence.

Ticket: {ticket}
"""


def triage(ticket):
    url = os.environ.get("OPENAI_BASE_URL", "https://api.openai.com/v1") + "/chat/completions"
    headers = {"authorization": f"Bearer {os.environ['OPENAI_API_KEY']}", "content-type": "application/json"}
    body = {"model": "gpt-5.6-luna", "messages": [{"role": "user", "content": PROMPT.format(ticket=ticket)}]}
    with urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode(), headers), timeout=30) as reply:
        return json.loads(json.load(reply)["choices"][0]["message"]["content"])


try:
    print("This ticket goes to", triage("I was charged twice for March.")["team"])
except urllib.error.HTTPError as error:
    raise SystemExit(f"no answer: {error}") from None
