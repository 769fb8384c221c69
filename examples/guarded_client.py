"""The same program on modelseam. It passes every drill: modelseam drill -- python guarded_client.py"""

import sys
from pathlib import Path

import modelseam

seam = modelseam.load(Path(__file__).parent)
match seam.ask("triage", {"ticket": "I was charged twice for March."}):
    case modelseam.Result(value=ticket):
        print(f"{ticket['team']}: {ticket['summary']}")
    case modelseam.Rejected(signal=signal, message=message):
        sys.exit(f"no answer ({signal}): {message}")
