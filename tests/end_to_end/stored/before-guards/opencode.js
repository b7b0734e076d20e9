// Written by livectx. `livectx uninstall opencode` removes this file.
import { spawn } from "node:child_process"

const COMMAND = "\"${LIVECTX_HOME:-$HOME/.livectx}/bin/hook\" opencode 2>/dev/null || true"
const PATIENCE_MS = 5000
const MOST_SESSIONS = 500
const MOST_TOOL_CALLS = 200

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
        resolve(JSON.parse(Buffer.concat(chunks).toString()))
      } catch {
        resolve({})
      }
    })
    hook.stdin.end(JSON.stringify(payload))
  })
}

/** An exception in a plugin would fail the user's turn. */
const harmless = (handler) => async (input, output) => {
  try {
    await handler(input, output)
  } catch {}
}

export const Livectx = async ({ client, directory }) => {
  // What has happened in each session since the daemon last answered for it, and that answer.
  const sessions = new Map()
  const session = (id) => {
    const found = sessions.get(id) ?? { news: { event: "request", tools: [] }, context: "" }
    sessions.delete(id)
    sessions.set(id, found)
    if (sessions.size > MOST_SESSIONS) sessions.delete(sessions.keys().next().value)
    return found
  }

  return {
    event: harmless(async ({ event: { type, properties } }) => {
      const id = properties.sessionID ?? properties.info?.id
      if (type === "session.created") {
        session(id).news.event = "start"
        session(id).subagent = Boolean(properties.info.parentID)
      } else if (type === "session.compacted") {
        session(id).news = { event: "compacted", tools: [] }
      } else if (type === "session.deleted" || (type === "session.idle" && sessions.get(id)?.subagent)) {
        await ask({ event: "end", session_id: id, cwd: directory })
      }
    }),
    "chat.message": harmless((input, output) => {
      const own = session(input.sessionID)
      own.agent = input.agent
      own.news.prompt = output.parts.map((part) => part.text ?? part.filename ?? "").join("\n")
    }),
    "tool.execute.after": harmless(({ sessionID, tool, args }) => {
      const { filePath, path, command, patchText } = args
      const { news } = session(sessionID)
      const call = { name: tool, input: tool.startsWith("livectx_") ? args : { filePath, path, command: command ?? patchText } }
      news.tools = [...news.tools, call].slice(-MOST_TOOL_CALLS)
    }),
    "experimental.chat.system.transform": harmless(async ({ sessionID }, output) => {
      if (!sessionID) return
      const own = session(sessionID)
      const { news } = own
      own.news = { event: "request", tools: [] }
      const agent_type = own.subagent ? own.agent : undefined
      const system = output.system.filter((part) => part.includes("livectx:begin")).join("\n") || "none"
      const reply = await ask({ ...news, system, agent_type, session_id: sessionID, cwd: directory })
      // OpenCode keeps nothing between requests, so while the daemon is away the last answer stands.
      if (reply.context === undefined) own.news = news
      else own.context = reply.context
      if (own.context) output.system.push(own.context)
      if (reply.systemMessage) client.tui.showToast({ body: { message: reply.systemMessage, variant: "info" } }).catch(() => {})
    }),
  }
}
