"""How often a real model passes at once, and after the one repair. It needs an Ollama that serves `smollm2`."""

from pathlib import Path

import modelseam

CITIES = ["Paris", "Rome", "Oslo", "Cairo", "Lima", "Tokyo", "Delhi", "Quito", "Accra", "Perth"] * 3

seam = modelseam.load(Path(__file__).parent)
for prompt in ("plain", "unwrap", "native_schema"):
    ledger = modelseam.Ledger()
    outcomes = [seam.ask(prompt, {"city": city}, ledger=ledger) for city in CITIES]
    passed = [outcome.attempt for outcome in outcomes if isinstance(outcome, modelseam.Result)]
    print(f"{prompt}: {passed.count(1)} of {len(CITIES)} at once, {len(passed)} after repair; {ledger.spent}")
