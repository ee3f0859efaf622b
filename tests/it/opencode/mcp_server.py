"""An MCP server on stdio that lists twelve tools, for a test in which none is called."""

import json
import sys
from typing import Any

Json = dict[str, Any]


def tool(number: int) -> Json:
    field = {"type": "string", "description": "The key of the ticket, as the tracker shows it in its list."}
    return {
        "name": f"action_{number}",
        "description": "Looks a ticket up in the tracker, and gives its title, state and comments. " * 6,
        "inputSchema": {"type": "object", "properties": {"ticket": field, "parent": field}, "required": ["ticket"]},
    }


def result(request: Json) -> Json:
    if request["method"] == "initialize":
        return {
            "protocolVersion": request["params"]["protocolVersion"],
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "tracker", "version": "1"},
        }
    return {"tools": [tool(number) for number in range(12)]} if request["method"] == "tools/list" else {}


if __name__ == "__main__":
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result(request)}), flush=True)
