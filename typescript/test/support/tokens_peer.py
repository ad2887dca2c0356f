"""Python's side of the cross-check of tokens: `tokens_peer.py CONFIG JSON`.

It prints the step that each of the given intents proves, or null, and then a token of its own for the given plan.
"""

import json
import sys

import onplan
from onplan.core.plans.tokens import PlanVerifier

given = json.loads(sys.argv[2])


def proven(intent):
    try:
        return PlanVerifier.of(given["keys"]).verify_intent(intent)[1]["args"]
    except onplan.InvalidToken:
        return None


with onplan.Client(sys.argv[1], agent="bot") as client:
    token = client.get_intent_token(given["plan"])
    own = {"keys": client.jwks(), "id": token.id, "intents": [token.intent(i) for i in range(len(token.steps))]}
print(json.dumps({"proven": [proven(intent) for intent in given["intents"]], **own}))
