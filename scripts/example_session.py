#!/usr/bin/env python3
"""Writes examples/session.json.gz: a made-up session in the format of `opencode export`.

An agent adds discounts to a shop's checkout in four turns, with a coffee break and a lunch between them. The usage
is what a provider with a five-minute cache would report at 3.3 characters a token and Claude Sonnet's prices.
"""

from __future__ import annotations

import gzip
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

Json = dict[str, Any]

START_MS = 1_788_253_200_000
HEAD_TOKENS = 9_500
CHARS_PER_TOKEN = 3.3
CACHE_MS = 300_000
STEP_MS = 20_000
DOLLARS_PER_MILLION = {"output": 15, "read": 0.3, "write": 3.75}

TURNS = [
    (0, "Add percentage discounts to the checkout.", ["cart", "pricing", "checkout", "discounts"]),
    (12, "Now apply them to invoices and refunds as well.", ["invoices", "refunds", "ledger", "tax"]),
    (55, "The order e-mails should show the discount.", ["mail", "templates", "orders", "locale"]),
    (8, "Add discounts to the admin pages and the export.", ["admin", "export", "reports", "audit"]),
]


@dataclass
class Session:
    messages: list[Json] = field(default_factory=list)
    now: int = START_MS
    chars: int = 0
    cached: int = 0
    cached_at: int = 0

    def prompt(self, text: str) -> None:
        info = {"role": "user", "time": {"created": self.now}}
        self.messages.append({"info": info, "parts": [{"type": "text", "text": text}]})
        self.chars += len(text)

    def answer(self, part: Json, written: str, result: str = "") -> None:
        prompt = HEAD_TOKENS + round(self.chars / CHARS_PER_TOKEN)
        read = self.cached if self.now - self.cached_at <= CACHE_MS else 0
        counts = {"output": 40 + round(len(written) / CHARS_PER_TOKEN), "read": read, "write": prompt - read}
        cache = {"read": read, "write": counts["write"]}
        info = {
            "role": "assistant",
            "providerID": "anthropic",
            "modelID": "claude-sonnet-4-6",
            "time": {"created": self.now, "completed": self.now + STEP_MS},
            "tokens": {"input": 0, "output": counts["output"], "reasoning": 0, "cache": cache},
            "cost": round(sum(counts[kind] * rate for kind, rate in DOLLARS_PER_MILLION.items()) / 1e6, 8),
        }
        self.messages.append({"info": info, "parts": [part]})
        self.cached, self.cached_at = prompt, self.now
        self.chars += len(written) + len(result)
        self.now += STEP_MS

    def call(self, tool: str, arguments: Json, output: str) -> None:
        state = {"status": "completed", "input": arguments, "output": output}
        part = {"type": "tool", "tool": tool, "callID": f"call_{len(self.messages)}", "state": state}
        self.answer(part, json.dumps(arguments), output)


def total(module: str, number: int) -> str:
    return f"    return sum(line.amount for line in {module}.lines[{number}:])"


def source(module: str) -> str:
    lines = [line for n in range(85) for line in (f"def {module}_total_{n}({module}):", total(module, n), "")]
    return "\n".join(f"{number}: {line}" for number, line in enumerate(lines, 1))


def test_log(seconds: int) -> str:
    passes = [f"tests/test_shop.py::test_order_total_is_rounded_once[case-{n}] PASSED" for n in range(620)]
    return "\n".join([*passes, f"620 passed in {seconds}s"])


def work_on(session: Session, module: str) -> None:
    path = f"/shop/src/{module}.py"
    matches = "\n".join(f"  Line {3 * n + 1}: def {module}_total_{n}({module}):" for n in range(30))
    session.call("grep", {"pattern": f"{module}_total"}, f"Found 30 matches\n{path}:\n{matches}")
    session.call("read", {"filePath": path}, source(module))
    for number in (4, 17):
        old = total(module, number)
        change = {"filePath": path, "oldString": old, "newString": f"{old} * (1 - {module}.discount)"}
        session.call("edit", change, "Edit applied successfully.")


def main() -> None:
    session = Session()
    for pause_minutes, request, modules in TURNS:
        session.now += pause_minutes * 60_000
        session.prompt(request)
        for module in modules:
            work_on(session, module)
        session.call("bash", {"command": "pytest -v"}, test_log(pause_minutes + 9))
        done = f"Discounts now apply in {', '.join(modules)}, and the tests pass."
        session.answer({"type": "text", "text": done}, done)
    info = {"id": "ses_example", "title": "Add discounts to a shop (a made-up example)", "directory": "/shop"}
    export = json.dumps({"info": info, "messages": session.messages}, indent=2)
    target = Path(__file__).resolve().parent.parent / "examples" / "session.json.gz"
    target.write_bytes(gzip.compress(export.encode(), mtime=0))


if __name__ == "__main__":
    main()
