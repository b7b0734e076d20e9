"""Made-up secrets in the prompts and tool calls of every client."""

import json
import random
import string

from support.sandbox import PAYLOADS

PROMPTS = (
    "Write to {0}@example.com, and see src/cart.py.",
    "The password is `{0}_x`, or `A{0}.b`, or {0}(). Mend `round_half`.",
    "Use key ab/{0}/cd and '{0} two.words' for [it](src/{0}.py#L3), @{0}.txt and /{0}/*.py",
)
COMMANDS = (
    "export KEY=ab/{0}/ef && cat src/cart.py",
    "psql postgres://me:{0}@host/db --password={0}.b",
    "cd src && curl -H 'Authorization: Bearer {0}.{0}.sig' -u me:{0}/x",
    "cat <<E > {0}.env\nTOKEN={0}.py\nE",
    "git -C src login {{{0},b}}.py {0}/* 'unclosed",
    "echo edited > private/{0}.txt",
)
RULES = {
    "all": "---\nglobs: '**'\n---\nEverything.",
    "star": "---\nglobs: ['*', '!docs']\n---\nNearly everything.",
    "dotted": "---\nglobs: '*.*'\n---\nDotted.",
    "python": "---\nglobs: src/**/*.py\n---\nAnnotate.",
    "guards": '- Take care. <!-- livectx: remind edit "**" -->\n'
    '- Test. <!-- livectx: require "make test" before "git commit" -->',
}
SHELLS = {"opencode": "bash", "pi": "bash", "cursor": "Shell"}


def prepare(box):
    box.configure(exclude=[str(box.project / "private")])
    box.write("src/cart.py", "def round_half(x): ...\n")
    for name, text in RULES.items():
        box.write(f".livectx/rules/{name}.md", text)


class Typist:
    """Sends each client's payloads, and keeps the secrets that were in them and the replies."""

    def __init__(self, box, seed):
        self.box, self.secrets, self.replies, self._chance = box, [], [], random.Random(seed)

    def converse(self, client):
        for payload in self._payloads(client):
            self.replies.append(json.dumps(self.box.hook(payload, client)))

    def leaks(self):
        stored = {str(path): path.read_bytes() for path in self.box.home.rglob("*") if path.is_file()}
        places = stored | {"a reply": "".join(self.replies).encode()}
        return sorted(name for name, data in places.items() if any(one.encode() in data for one in self.secrets))

    def _filled(self, templates):
        self.secrets.append(secret := "".join(self._chance.choices(string.ascii_letters, k=14)))
        # A path in an excluded project must stay out even if it exists.
        self.box.write(f"private/{secret}.txt", "")
        return "\n".join(self._chance.sample(templates, len(templates) - 1)).format(secret)

    def _command(self):
        return self._filled(COMMANDS if self._chance.random() < 0.2 else [c for c in COMMANDS if "unclosed" not in c])

    def _payloads(self, client):
        place = {"cwd": str(self.box.project), "session_id": client, "sessionId": client}
        for sample in self._samples(client):
            payload = sample | place | {key: str(self.box.root / "none") for key in sample if "transcript" in key}
            if "prompt" in payload:
                payload["prompt"] = self._filled(PROMPTS)
            for call in payload.get("tool_calls", [payload]):
                for given in filter(None, (call.get(key) for key in ("tool_input", "toolArgs"))):
                    given |= {"command": self._command(), "pattern": f"{self.secrets[-1]}_x"}
            yield payload

    def _samples(self, client):
        if client in RECORDED:
            return [json.loads((PAYLOADS / client / f"{name}.json").read_text()) for name in RECORDED[client].split()]
        common = {"workspace_roots": [str(self.box.project)], "prompt": "", "tool_name": SHELLS[client]}
        return [
            common | {"event": name, "hook_event_name": name, "tool_input": {"command": ""}}
            for name in WRITTEN[client].split()
        ]


RECORDED = {
    "claude-code": "SessionStart UserPromptSubmit PreToolUse.shell PostToolUse PostToolBatch SessionStart.compact",
    "codex": "SessionStart UserPromptSubmit PreToolUse.shell PostToolUse SessionStart.compact",
    "copilot": "sessionStart userPromptSubmitted preToolUse.shell postToolUse preCompact postToolUse",
    "gemini-cli": "SessionStart BeforeAgent BeforeTool.shell AfterTool PreCompress.manual BeforeAgent",
    "qwen-code": "SessionStart UserPromptSubmit PreToolUse.shell PostToolUse PostToolBatch UserPromptSubmit",
}
WRITTEN = {
    "cursor": "sessionStart beforeSubmitPrompt preToolUse postToolUse preCompact postToolUse",
    "opencode": "start request before_tool after_tool compacted request",
    "pi": "start request before_tool after_tool reloaded request",
}
