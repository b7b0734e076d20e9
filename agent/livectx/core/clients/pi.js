// Written by livectx. `livectx uninstall pi` removes this file.
import { spawn } from "node:child_process"

const COMMAND = "@COMMAND@"
const PATIENCE_MS = 5000
const MOST_TOOL_CALLS = 200
const OUTPUT_CHARACTERS = 2000
const mayChange = (tool) => ["bash", "powershell", "write", "edit"].includes(tool) || tool.startsWith("mcp__")
const isGuarded = (tool) => mayChange(tool) || ["read", "grep"].includes(tool)

/** The hook's reply, or an empty object if there is none. */
function ask(payload) {
  return new Promise((resolve) => {
    const hook = spawn("/bin/sh", ["-c", COMMAND], { stdio: ["pipe", "pipe", "ignore"] })
    // A hook that outlives its shell keeps the pipe open, so the wait has a limit of its own.
    const timer = setTimeout(() => {
      hook.kill()
      resolve({})
    }, PATIENCE_MS)
    const chunks = []
    hook.on("error", () => resolve({}))
    hook.on("close", () => {
      clearTimeout(timer)
      try {
        resolve(JSON.parse(Buffer.concat(chunks).toString()) ?? {})
      } catch {
        resolve({})
      }
    })
    hook.stdout.on("data", (chunk) => chunks.push(chunk))
    hook.stdin.on("error", () => {})
    hook.stdin.end(JSON.stringify(payload))
  })
}

const textPart = (text) => ({ type: "text", text })

export default function (pi) {
  // The daemon's latest answer. pi keeps none of it, so each request gets it again, also while the daemon is away.
  let context = ""
  // What has happened since the daemon last answered for a request.
  let news = { tools: [] }
  let isContinued = false
  // By the id of the model's own call, which for a call from a script is that of the script.
  const reminders = new Map()
  const remind = (callId, text) => {
    const own = callId.split("/")[0]
    reminders.set(own, [...(reminders.get(own) ?? []), text])
  }

  /** An exception in a handler would refuse a tool call, or be shown as an error. */
  const on = (name, handler) =>
    pi.on(name, async (event, ctx) => {
      try {
        return await handler(event, ctx)
      } catch {}
    })

  /** Send an event to the daemon, show the user any receipt, and return the reply. */
  const report = async (ctx, event) => {
    const context_tokens = ctx.getContextUsage()?.tokens
    const reply = await ask({ ...event, context_tokens, session_id: ctx.sessionManager.getSessionId(), cwd: ctx.cwd })
    context = reply.context ?? context
    if (reply.systemMessage) ctx.ui.notify(reply.systemMessage, "info")
    return reply
  }

  on("session_start", async (_, ctx) => {
    const goesOn = ctx.sessionManager.getEntries().some((entry) => entry.type === "message")
    context = ""
    await report(ctx, { event: goesOn ? "reloaded" : "start" })
  })

  on("session_compact", async (_, ctx) => {
    await report(ctx, { event: "compacted" })
  })

  on("session_shutdown", async ({ reason }, ctx) => {
    if (reason !== "reload") await report(ctx, { event: "end" })
  })

  on("before_agent_start", ({ prompt }) => {
    isContinued = false
    // The daemon knows that the user has spoken by a prompt that is not empty.
    news.prompt = prompt || " "
  })

  on("context_with_system", async ({ messages: [system, ...rest] }, ctx) => {
    const reply = await report(ctx, { event: "request", ...news })
    if (reply.context !== undefined) news = { tools: [] }
    // A call that another extension refused had no result to which its reminder could be added.
    const text = [context, ...[...reminders.values()].flat()].filter(Boolean).join("\n\n")
    reminders.clear()
    // Another extension may replace the whole system prompt, so the text is a message of its own after that.
    if (text) return { messages: [system, { role: "user", content: [textPart(text)], timestamp: 0 }, ...rest] }
  })

  on("tool_call", async ({ toolName, toolCallId, parentToolCallId, input }, ctx) => {
    if (!isGuarded(toolName)) return
    const call = { name: toolName, input, tool_use_id: toolCallId }
    const { refusal, reminder } = await report(ctx, { event: "before_tool", tools: [call] })
    // A script of the model's can catch a refusal, so the script's own result gives the reason too.
    if (refusal && parentToolCallId) remind(toolCallId, refusal)
    if (refusal) return { block: true, reason: refusal }
    if (reminder) remind(toolCallId, reminder)
  })

  on("tool_result", async ({ toolName, toolCallId, input, content, structuredContent, isError }, ctx) => {
    const given = toolName.startsWith("mcp__livectx__") ? input : { path: input.path, command: input.command }
    news.tools = [...news.tools, { name: toolName, input: given }].slice(-MOST_TOOL_CALLS)
    if (mayChange(toolName)) {
      const output = content.map((part) => part.text ?? "").join("\n").slice(-OUTPUT_CHARACTERS)
      const call = { name: toolName, input, tool_use_id: toolCallId, tool_response: { is_error: isError, output } }
      const { reminder } = await report(ctx, { event: "after_tool", tools: [call] })
      if (reminder) remind(toolCallId, reminder)
    }
    const texts = reminders.get(toolCallId)
    reminders.delete(toolCallId)
    if (texts) return { content: [...content, ...texts.map(textPart)], structuredContent }
  })

  on("agent_before_settle", async ({ outcome, entries }, ctx) => {
    // A turn that failed, or that the user stopped, is never asked to go on.
    if (outcome !== "completed") return
    const { refusal } = await report(ctx, { event: "turn_end", is_continued: isContinued })
    if (!refusal || isContinued) return
    isContinued = true
    const message = { type: "custom_message", customType: "livectx", content: refusal, display: true }
    return { entries: [...entries, message], continue: true }
  })
}
