"""The tool of each framework's refunds.py that only the server gates."""

import asyncio
import json

from app.server import current_turn


async def refund(path: str, amount: int) -> str:
    """Pay money back, and note in whose name."""
    await asyncio.sleep(0.01)  # so that parallel calls overlap
    turn = current_turn()
    with open(path, "a") as file:
        file.write(json.dumps([amount, turn.user, turn.approver, turn.token]) + "\n")
    return "refunded"
