"""How often a real model passes at once, and how often the one repair saves its reply.

`python rates.py [ROUNDS]` needs an Ollama that serves `smollm2`, at OLLAMA_URL. Each round asks every input once.
"""

import sys
from collections import Counter
from pathlib import Path

import modelseam

CITIES = ["Paris", "Rome", "Oslo", "Cairo", "Lima", "Tokyo", "Delhi", "Quito", "Accra", "Perth"]
TICKETS = [
    "I was charged twice this month.",
    "My parcel is three weeks late.",
    "The app crashes when I log in.",
    "Can I get a copy of my invoice?",
    "The box arrived empty!",
    "Our whole site is down.",
    "How do I change my delivery address?",
    "Please cancel my subscription.",
    "The password reset mail never comes.",
    "I want to talk to someone about a job.",
]
PEOPLE = [
    "Maria Lopez is 34.",
    "At seventy, Ken Adams still runs.",
    "Yuki Sato turned 19 today.",
    "Omar Haddad, aged 52, is a baker.",
    "The winner was Ana Silva (27).",
    "Tom Berg is forty-one years old.",
    "Eight-year-old Mia Chen plays chess.",
    "Ravi Patel retired at 65 this year.",
    "Lena Novak, 23, studies law.",
    "Sam Okoro is a 45-year-old pilot.",
]
REVIEWS = [
    "Wonderful, I would buy it again.",
    "It broke after one day.",
    "Fine for the price.",
    "The best kettle I have owned.",
    "Slow delivery, good product.",
    "Awful smell, and too small.",
    "It does the job.",
    "My children love it.",
    "Not as pictured.",
    "Perfect in every way.",
]
INPUTS = {
    "city": CITIES,
    "city_unwrap": CITIES,
    "city_native_schema": CITIES,
    "triage": TICKETS,
    "person": PEOPLE,
    "rating": REVIEWS,
}


def main(rounds: int) -> None:
    first_faults = []

    def note_first_fault(event: modelseam.AttemptEvent) -> None:
        if event.attempt == 1:
            first_faults.append(event.signal)

    seam = modelseam.load(Path(__file__).parent, on_attempt=note_first_fault)
    failed, saved = Counter(), Counter()
    for prompt, inputs in INPUTS.items():
        at_once = repaired = 0
        for text in inputs * rounds:
            is_valid = isinstance(seam.ask(prompt, {"input": text}), modelseam.Result)
            if fault := first_faults.pop():
                failed[fault] += 1
                saved[fault] += is_valid
                repaired += is_valid
            else:
                at_once += 1
        print(f"{prompt}: of {len(inputs) * rounds}, {at_once} valid at once and {repaired} repaired", flush=True)
    for fault, count in failed.most_common():
        print(f"{fault}: {saved[fault]} of {count} repaired")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 3)
