"""Write tickets.csv: synthetic messages to a shop's help desk, on four subjects.

Run it as ``python examples/make_tickets.py``. The file is the same on every run.
"""

from pathlib import Path

import numpy as np
import pandas as pd

OPENINGS = ["", "", "Hello. ", "Hi, ", "Please help: "]
# A message is one of a subject's problems, and then one of its requests.
SUBJECTS = [
    (
        "My parcel has not arrived|The courier lost my parcel|The delivery is a week late|"
        "Tracking shows no delivery|The parcel went to the wrong address",
        "Where is the parcel|When is the delivery|Can the courier try again|"
        "Send me the tracking link|Can I change the delivery address",
    ),
    (
        "I forgot my password|My account is locked|The login page rejects my password|"
        "The reset email never came|My login code has expired",
        "Can you reset the password|How do I unlock my account|Send another reset email|"
        "I need a new login code|Why does the login fail",
    ),
    (
        "My card was charged twice|The invoice shows the wrong price|I was charged a fee|"
        "The refund is missing from my card|My payment was taken twice",
        "I want a refund|Correct the invoice|Refund the fee|"
        "When is the payment returned|Why was I charged",
    ),
    (
        "The shoes are too small|The jacket does not fit|I ordered the wrong size|"
        "The shirt is too large|These shoes fit badly",
        "Can I exchange for another size|Is a larger size in stock|Which size would fit|"
        "I would like an exchange|Is the size chart right",
    ),
]

if __name__ == "__main__":
    rng = np.random.default_rng(0)
    messages = []
    for subject in rng.choice(len(SUBJECTS), 400, p=[0.35, 0.28, 0.22, 0.15]):
        problem, request = (rng.choice(part.split("|")) for part in SUBJECTS[subject])
        end = "." if request.startswith(("I ", "Send", "Correct", "Refund")) else "?"
        messages.append(f"{rng.choice(OPENINGS)}{problem}. {request}{end}")
    table = pd.DataFrame({"ticket_id": 1001 + np.arange(len(messages)), "message": messages})
    table.to_csv(Path(__file__).with_name("tickets.csv"), index=False, lineterminator="\n")
