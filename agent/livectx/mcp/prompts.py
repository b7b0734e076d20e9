"""The prompts that a user can pick in a client. A model reads their texts."""

DESCRIPTIONS = {
    "recall": "Search the shared memory.",
    "handoff": "Record where the work stands, for the next session.",
    "guard": "Propose marks that make this project's rules hold at tool calls, and try them.",
    "check-memory": "See what the shared memory holds for this project.",
}
_ARGUMENTS = {"recall": [{"name": "question", "required": False}]}

_GUARD = r"""Help me make this project's rules hold, with livectx guards.
A guard refuses a tool call that would break a rule, or reminds of the rule. It is made by a mark: an HTML comment at
the end of the sentence or list item that states the rule, outside any code span or fence.

- Install packages with pnpm. <!-- livectx: deny run "npm" except "npm view" -->
- Never edit generated code. <!-- livectx: deny edit "src/generated/**" -->
- Leave secrets unread. <!-- livectx: deny read ".env*" except ".env.example" -->
- Work on a branch. <!-- livectx: deny run "git commit" on "main" -->
- Check with me before you file a ticket. <!-- livectx: ask tool "jira/create_*" -->
- Take a backup before a migration. <!-- livectx: interrupt run "alembic upgrade" -->
- Log with the logger. <!-- livectx: remind write "console\.log\(" in "src/**/*.ts" -->
- Test before you commit. <!-- livectx: require "pnpm test*" "vitest" before "git commit" in "src/**" -->
- Leave the tree formatted. <!-- livectx: require "make fmt" before stop -->
- Answer in British English. <!-- livectx: repeat -->

`deny` refuses each time, `ask` asks me, `interrupt` refuses once, and `remind` lets the call run and shows the rule.
Each takes one trigger, with one or more texts in double quotes:
- `run`: a program and its leading arguments. Flags may stand anywhere, more arguments and other spellings match,
  and `*` stands for any characters in a word. No `&&` or `|`.
- `edit`, `read`: globs of files, counted from the project.
- `write`: RE2 expressions for text that an edit adds, optionally followed by `in` and globs.
- `tool`: an MCP tool, as SERVER/NAME.
`except` takes cases out, and `on` names branches.
`require` refuses the command after `before`, or the end of a turn, until one of the first has run since the last edit.
`repeat` has the rule sent again in a long session.

1. Run `livectx show` to find the rule files and `livectx audit` for the guards and suggestions, and read the files.
2. Propose marks only for rules that plainly concern a command, a path or written text. Use `deny` only where the rule
   allows no exception. Run `livectx audit --mark 'MARK'` to see what each would have refused in past sessions, and
   narrow one that refuses honest work. Show me each mark with its sentence and that count, and wait for my answer.
3. Add the marks that I accept, and change no other words. They hold at once, for you too.
4. Try each on a call that it should match and on one that it should not. These commands run nothing, and exit 1 for a
   refusal: `livectx guards try 'COMMAND'` and `livectx guards try --edit PATH --text 'TEXT'`.
5. Run `livectx check`, mend the marks that it names, and tell me what each guard does."""


def listed() -> list[dict[str, object]]:
    return [
        {"name": name, "description": description, "arguments": _ARGUMENTS.get(name, [])}
        for name, description in DESCRIPTIONS.items()
    ]


def filled_in(name: str, question: object, *, core_only: bool) -> dict[str, object]:
    about = f"this question: {question}" if question else "what we are working on"
    tools = "memory_whereami" if core_only else "memory_whereami and memory_stats"
    texts = {
        "recall": f"Use memory_search to find what is remembered about {about}\n"
        "Say what you found, and when it was recorded.",
        "handoff": "Record each decision that is not in the memory yet with memory_note. "
        "Then call memory_handoff with what is done, next, pending and blocked.",
        "guard": _GUARD,
        "check-memory": f"Call {tools}. "
        "Sum up the handoff, the decisions, the open threads, the pinned context and any conflicts.",
    }
    message = {"role": "user", "content": {"type": "text", "text": texts[name]}}
    return {"description": DESCRIPTIONS[name], "messages": [message]}
