// Written by livectx. `livectx uninstall opencode` removes this file.
import { spawn } from "node:child_process"

const COMMAND = "@COMMAND@"
const PATIENCE_MS = 5000
const MOST_SESSIONS = 500
const MOST_TOOL_CALLS = 200
const OUTPUT_CHARACTERS = 2000
// The name of an MCP tool has its server's name and an underscore, as `apply_patch` happens to have one.
const mayChange = (tool) => ["bash", "write", "edit"].includes(tool) || tool.includes("_")
const isGuarded = (tool) => mayChange(tool) || ["read", "grep"].includes(tool)

/** The hook's reply, or an empty object if there is none. */
function ask(payload) {
  return new Promise((resolve) => {
    const hook = spawn("/bin/sh", ["-c", COMMAND], { stdio: ["pipe", "pipe", "ignore"], timeout: PATIENCE_MS })
    const chunks = []
    hook.stdout.on("data", (chunk) => chunks.push(chunk))
    hook.stdin.on("error", () => {})
    hook.on("error", () => resolve({}))
    hook.on("close", () => {
      try {
        resolve(JSON.parse(Buffer.concat(chunks).toString()) ?? {})
      } catch {
        resolve({})
      }
    })
    hook.stdin.end(JSON.stringify(payload))
  })
}

/** An exception in a plugin would fail the user's turn, or refuse a tool call. */
const harmless = (handler) => async (input, output) => {
  try {
    return await handler(input, output)
  } catch {}
}

export const Livectx = async ({ client, directory }) => {
  // What has happened in each session since the daemon last answered for it, and that answer.
  const sessions = new Map()
  const session = (id) => {
    const found = sessions.get(id) ?? { news: { event: "request", tools: [] }, context: "", reminders: new Map() }
    sessions.delete(id)
    sessions.set(id, found)
    if (sessions.size > MOST_SESSIONS) sessions.delete(sessions.keys().next().value)
    return found
  }

  /** The id of the user's own conversation that a subagent works for, at any depth. It is undefined for that one. */
  const topSession = harmless(async (id) => {
    const own = session(id)
    // OpenCode does not announce a session that was created before it was last started.
    own.parent ??= (await client.session.get({ path: { id } })).data.parentID ?? ""
    return own.parent ? ((await topSession(own.parent)) ?? own.parent) : undefined
  })

  /** Send an event of a session to the daemon, show the user any receipt, and return the reply. */
  const report = async (id, event) => {
    const own = session(id)
    const top_session_id = await topSession(id)
    const agent_type = own.parent ? own.agent : undefined
    const reply = await ask({ ...event, agent_type, top_session_id, context_tokens: own.tokens, session_id: id, cwd: directory })
    if (reply.systemMessage) client.tui.showToast({ body: { message: reply.systemMessage, variant: "info" } }).catch(() => {})
    return reply
  }

  /** OpenCode cannot hold a turn open, so the reason to go on is sent as a prompt: once, at most, for each of the user's. */
  const endTurn = async (id) => {
    const own = session(id)
    const { turn } = own
    if (!turn || turn.isOver) return
    turn.isOver = true
    const { refusal } = await report(id, { event: "turn_end", is_continued: turn.isContinued })
    if (!refusal || turn.isContinued || own.turn !== turn) return
    own.continuation = refusal
    const body = { agent: own.agent, model: turn.model, variant: turn.variant, parts: [{ type: "text", text: refusal }] }
    await client.session.promptAsync({ path: { id }, body })
  }

  const askBeforeTool = harmless(async ({ sessionID, tool, callID }, { args }) => {
    if (!isGuarded(tool)) return
    const call = { name: tool, input: args, tool_use_id: callID }
    const { refusal, reminder } = await report(sessionID, { event: "before_tool", tools: [call] })
    if (reminder && !refusal) session(sessionID).reminders.set(callID, reminder)
    return refusal && [refusal, reminder].filter(Boolean).join("\n\n")
  })

  return {
    event: harmless(async ({ event: { type, properties } }) => {
      const id = properties.sessionID ?? properties.info?.sessionID ?? properties.info?.id
      if (type === "session.created") {
        session(id).news.event = "start"
        session(id).parent = properties.info.parentID ?? ""
      } else if (type === "session.compacted") {
        const own = session(id)
        own.news = { event: "compacted", tools: [], prompt: own.news.prompt }
        own.tokens = undefined
      } else if (type === "session.deleted" || (type === "session.idle" && sessions.get(id)?.parent)) {
        await ask({ event: "end", session_id: id, cwd: directory })
      } else if (type === "session.idle") {
        await endTurn(id)
      } else if (type === "session.error" && id) {
        // A turn that failed, or that the user stopped, is never asked to go on.
        session(id).turn = undefined
      } else if (type === "message.updated" && properties.info.role === "assistant" && !properties.info.summary) {
        const { input, cache } = properties.info.tokens
        session(id).tokens = input + cache.read + cache.write || session(id).tokens
      }
    }),
    "chat.message": harmless((input, output) => {
      const own = session(input.sessionID)
      const prompt = output.parts.map((part) => part.text ?? part.filename ?? "").join("\n")
      const isContinued = Boolean(own.continuation) && prompt.includes(own.continuation)
      own.continuation = undefined
      own.agent = input.agent
      own.turn = { isContinued, model: input.model, variant: input.variant }
      // The daemon knows that the user has spoken by a prompt that is not empty.
      if (!isContinued) own.news.prompt = prompt || " "
    }),
    "tool.execute.before": async (input, output) => {
      const refusal = await askBeforeTool(input, output)
      if (refusal) throw new Error(refusal)
    },
    "tool.execute.after": harmless(async ({ sessionID, tool, callID, args }, output) => {
      const { filePath, path, command, patchText, workdir } = args
      const { news, reminders } = session(sessionID)
      const call = { name: tool, input: tool.startsWith("livectx_") ? args : { filePath, path, workdir, command: command ?? patchText } }
      news.tools = [...news.tools, call].slice(-MOST_TOOL_CALLS)
      const tool_response = { exit: output.metadata?.exit, output: output.output?.slice(-OUTPUT_CHARACTERS) }
      const finished = { name: tool, input: args, tool_use_id: callID, tool_response }
      const { reminder } = mayChange(tool) ? await report(sessionID, { event: "after_tool", tools: [finished] }) : {}
      const texts = [reminders.get(callID), reminder].filter(Boolean)
      // The result of an MCP tool has no text to add to, so its reminders go with the next request.
      if (typeof output.output !== "string") return void (texts.length && reminders.set(callID, texts.join("\n\n")))
      output.output = [output.output, ...texts].join("\n\n")
      reminders.delete(callID)
    }),
    "experimental.chat.system.transform": harmless(async ({ sessionID }, output) => {
      if (!sessionID) return
      const own = session(sessionID)
      const { news } = own
      own.news = { event: "request", tools: [] }
      const system = output.system.filter((part) => part.includes("livectx:begin")).join("\n") || "none"
      const reply = await report(sessionID, { ...news, system })
      // OpenCode keeps nothing between requests, so while the daemon is away the last answer stands.
      if (reply.context === undefined) own.news = news
      else own.context = reply.context
      if (own.context) output.system.push(own.context)
      // A call that failed, or that the user declined, had no output to which its reminder could be added.
      output.system.push(...own.reminders.values())
      own.reminders.clear()
    }),
  }
}
