#!/usr/bin/env python3
"""Makes config/models.json from OpenCode 2's list of models.

With a key variable set for each provider below (any value will do):

    opencode --standalone api GET /api/model > list.json
    scripts/model_table.py < list.json > config/models.json
"""

import json
import sys
from typing import Any

Json = dict[str, Any]

PROVIDERS = (
    "anthropic",
    "openai",
    "google",
    "xai",
    "deepseek",
    "mistral",
    "groq",
    "cerebras",
    "moonshotai",
    "zai",
    "minimax",
    "github-copilot",
    "opencode",
    "opencode-go",
    "amazon-bedrock",
    "openrouter",
)


def rates(cost: Json) -> Json:
    cache = {f"cache_{kind}": price for kind, price in cost["cache"].items() if price}
    return {"input": cost["input"], "output": cost["output"]} | cache


def entry(model: Json) -> Json:
    """The model in the shape of OpenCode 1's catalogue."""
    base, *tiers = model["cost"]
    # The list shows an unknown price as zero.
    if not base["input"] and "free" not in model["id"]:
        return {"limit": model["limit"]}
    cost = rates(base)
    if tiers:
        cost["tiers"] = [rates(tier) | {"tier": {"size": tier["tier"]["size"]}} for tier in tiers]
    return {"limit": model["limit"], "cost": cost}


def section(provider: str, models: list[Json]) -> str:
    # A model under another id is a mode of it, such as `-fast`, and a request does not carry that id.
    own = (m for m in models if m["providerID"] == provider and m["id"] == m["modelID"])
    usable = sorted((m for m in own if m["capabilities"]["tools"]), key=lambda m: str(m["id"]))
    lines = (f"  {json.dumps(m['id'])}: {json.dumps(entry(m), separators=(',', ':'))}" for m in usable)
    return f'"{provider}": {{"models": {{\n' + ",\n".join(lines) + "\n}}"


def main() -> None:
    models = json.load(sys.stdin)["data"]
    print("{\n" + ",\n".join(section(provider, models) for provider in PROVIDERS) + "\n}")


if __name__ == "__main__":
    main()
