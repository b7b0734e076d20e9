// Written by livectx. `livectx uninstall opencode` removes this file.
import { spawn } from "node:child_process"

const COMMAND = "@COMMAND@"
const PATIENCE_MS = 5000
const MOST_SESSIONS = 500
const MOST_TOOL_CALLS = 200
const OUTPUT_CHARACTERS = 2000
// The name of an MCP tool has its server's name and an underscore, as `apply_patch` happens to have one.
const mayChange = (tool) => ["bash", "shell", "write", "edit", "patch"].includes(tool) || tool.includes("_")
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
const harmless = (handler) => async (...given) => {
  try {
    return await handler(...given)
  } catch {}
}

const paragraphs = (...texts) => texts.filter(Boolean).join("\n\n")

/** What is the same in both versions of OpenCode. `common` goes into every payload. */
function follow({ common, parentOf, showReceipt }) {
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
    own.parent ??= (await parentOf(id)) ?? ""
    return own.parent ? ((await topSession(own.parent)) ?? own.parent) : undefined
  })

  /** Send an event of a session to the daemon, show the user any receipt, and return the reply. */
  const report = async (id, event) => {
    const own = session(id)
    const top_session_id = await topSession(id)
    const agent_type = own.parent ? own.agent : undefined
    const reply = await ask({ ...event, agent_type, top_session_id, context_tokens: own.tokens, session_id: id, ...common })
    if (reply.systemMessage) showReceipt?.(reply.systemMessage).catch(() => {})
    return reply
  }

  /** Keep a text until the call has a result to which it can be added, or else until the next request. */
  const keepReminder = (id, callID, text) => {
    const { reminders } = session(id)
    if (text) reminders.set(callID, paragraphs(reminders.get(callID), text))
  }

  return {
    session,
    report,
    keepReminder,
    isSubagent: (id) => Boolean(sessions.get(id)?.parent),
    created(id, parent) {
      session(id).news.event = "start"
      session(id).parent = parent ?? ""
    },
    prompted(id, prompt) {
      // The daemon knows that the user has spoken by a prompt that is not empty.
      session(id).news.prompt = prompt || " "
    },
    replied(id, { input, cache }) {
      session(id).tokens = input + cache.read + cache.write || session(id).tokens
    },
    compacted(id) {
      const own = session(id)
      own.news = { event: "compacted", tools: [], prompt: own.news.prompt }
      own.tokens = undefined
    },
    ended: (id) => ask({ event: "end", session_id: id, ...common }),

    /** The reason why the call must not run, if there is one. */
    beforeTool: harmless(async (id, callID, name, input) => {
      if (!isGuarded(name)) return
      const { refusal, reminder } = await report(id, { event: "before_tool", tools: [{ name, input, tool_use_id: callID }] })
      if (refusal) return paragraphs(refusal, reminder)
      keepReminder(id, callID, reminder)
    }),
    async afterTool(id, callID, name, input, { exit, status, output }) {
      const { filePath, path, command, patchText, workdir } = input
      const { news } = session(id)
      const call = { name, input: name.startsWith("livectx_") ? input : { filePath, path, workdir, command: command ?? patchText } }
      news.tools = [...news.tools, call].slice(-MOST_TOOL_CALLS)
      if (!mayChange(name) && name !== "skill") return
      const tool_response = { exit, status, output: name === "skill" ? output : output?.slice(-OUTPUT_CHARACTERS) }
      const { reminder } = await report(id, { event: "after_tool", tools: [{ name, input, tool_use_id: callID, tool_response }] })
      keepReminder(id, callID, reminder)
    },
    takeReminder(id, callID) {
      const { reminders } = session(id)
      const text = reminders.get(callID)
      reminders.delete(callID)
      return text
    },

    /** The texts to add to the system prompt. `system` is the mirrors that it has already, where that is known. */
    async beforeRequest(id, system) {
      const own = session(id)
      const { news } = own
      own.news = { event: "request", tools: [] }
      const reply = await report(id, { ...news, system })
      // OpenCode keeps nothing between requests, so while the daemon is away the last answer stands.
      if (reply.context === undefined) own.news = news
      else own.context = reply.context
      // A call that failed, or that the user declined, had no output to which its reminder could be added.
      const texts = [own.context, ...own.reminders.values()].filter(Boolean)
      own.reminders.clear()
      return texts
    },
  }
}

async function version1({ client, directory }) {
  const livectx = follow({
    common: { cwd: directory },
    parentOf: async (id) => (await client.session.get({ path: { id } })).data.parentID,
    showReceipt: (message) => client.tui.showToast({ body: { message, variant: "info" } }),
  })

  /** This version cannot hold a turn open, so the reason to go on is sent as a prompt: once, at most, for each of the user's. */
  const endTurn = async (id) => {
    const own = livectx.session(id)
    const { turn } = own
    if (!turn || turn.isOver) return
    turn.isOver = true
    const { refusal } = await livectx.report(id, { event: "turn_end", is_continued: turn.isContinued })
    if (!refusal || turn.isContinued || own.turn !== turn) return
    own.continuation = refusal
    const body = { agent: own.agent, model: turn.model, variant: turn.variant, parts: [{ type: "text", text: refusal }] }
    await client.session.promptAsync({ path: { id }, body })
  }

  return {
    event: harmless(async ({ event: { type, properties } }) => {
      const id = properties.sessionID ?? properties.info?.sessionID ?? properties.info?.id
      if (type === "session.created") {
        livectx.created(id, properties.info.parentID)
      } else if (type === "session.compacted") {
        livectx.compacted(id)
      } else if (type === "session.deleted" || (type === "session.idle" && livectx.isSubagent(id))) {
        await livectx.ended(id)
      } else if (type === "session.idle") {
        await endTurn(id)
      } else if (type === "session.error" && id) {
        // A turn that failed, or that the user stopped, is never asked to go on.
        livectx.session(id).turn = undefined
      } else if (type === "message.updated" && properties.info.role === "assistant" && !properties.info.summary) {
        livectx.replied(id, properties.info.tokens)
      }
    }),
    "chat.message": harmless((input, output) => {
      const own = livectx.session(input.sessionID)
      const prompt = output.parts.map((part) => part.text ?? part.filename ?? "").join("\n")
      const isContinued = Boolean(own.continuation) && prompt.includes(own.continuation)
      own.continuation = undefined
      own.agent = input.agent
      own.turn = { isContinued, model: input.model, variant: input.variant }
      if (!isContinued) livectx.prompted(input.sessionID, prompt)
    }),
    "tool.execute.before": async ({ sessionID, tool, callID }, { args }) => {
      const refusal = await livectx.beforeTool(sessionID, callID, tool, args)
      if (refusal) throw new Error(refusal)
    },
    "tool.execute.after": harmless(async ({ sessionID, tool, callID, args }, result) => {
      await livectx.afterTool(sessionID, callID, tool, args, { exit: result.metadata?.exit, output: result.output })
      // The result of an MCP tool has no text to add to, so its reminders go with the next request.
      if (typeof result.output === "string") result.output = paragraphs(result.output, livectx.takeReminder(sessionID, callID))
    }),
    "experimental.chat.system.transform": harmless(async ({ sessionID }, { system }) => {
      if (!sessionID) return
      const mirrors = system.filter((part) => part.includes("livectx:begin")).join("\n") || "none"
      system.push(...(await livectx.beforeRequest(sessionID, mirrors)))
    }),
  }
}

async function version2(opencode) {
  const { directory } = opencode.location
  const livectx = follow({
    common: { cwd: directory, version: 2 },
    parentOf: async (sessionID) => (await opencode.session.get({ sessionID })).parentID,
  })
  const textPart = (text) => ({ type: "text", text })
  const onSession = (name, handler) => opencode.session.hook(name, harmless(handler))

  await onSession("prompt", ({ sessionID, prompt }) => {
    livectx.prompted(sessionID, [prompt.text, ...(prompt.files ?? []).map((file) => file.name ?? "")].join("\n"))
    livectx.session(sessionID).turn = { isContinued: false }
  })
  await onSession("context", async ({ sessionID, agent, system }) => {
    const own = livectx.session(sessionID)
    own.agent = agent
    own.scripts = new Set()
    system.push(...(await livectx.beforeRequest(sessionID)).map(textPart))
  })
  // The request for a summary can use the provider's cache only if it begins like the others.
  await onSession("compaction", ({ sessionID, system }) => {
    const { context } = livectx.session(sessionID)
    if (context) system.push(textPart(context))
  })
  // The turn stays open for this hook, which does not run after one that failed or that the user stopped.
  await onSession("experimental.idle", async ({ sessionID }) => {
    const { turn } = livectx.session(sessionID)
    if (!turn || livectx.isSubagent(sessionID)) return
    const { refusal } = await livectx.report(sessionID, { event: "turn_end", is_continued: turn.isContinued })
    if (!refusal || turn.isContinued) return
    turn.isContinued = true
    await opencode.session.synthetic({ sessionID, text: refusal })
  })

  // MCP tools are called from a script that is given to `execute`. Such calls have the id of that one.
  const isInScript = ({ sessionID, id, tool }) => tool !== "execute" && livectx.session(sessionID).scripts?.has(id)
  await opencode.tool.hook("execute.before", async (call) => {
    const { sessionID, id, tool, input } = call
    if (tool === "execute") livectx.session(sessionID).scripts?.add(id)
    const refusal = await livectx.beforeTool(sessionID, id, tool, input)
    if (!refusal) return
    if (!isInScript(call)) throw new Error(refusal)
    // The script may catch the error, so the reason goes into the script's own result.
    livectx.keepReminder(sessionID, id, refusal)
    throw new Error("refused by livectx")
  })
  await opencode.tool.hook(
    "execute.after",
    harmless(async (call) => {
      const { sessionID, id, tool, input, status, result } = call
      if (status !== "completed") return
      await livectx.afterTool(sessionID, id, tool, input, ["shell", "skill"].includes(tool) ? result.output : {})
      const reminder = !isInScript(call) && livectx.takeReminder(sessionID, id)
      if (!reminder) return
      const content = typeof result.content === "string" ? [textPart(result.content)] : result.content
      result.content = [...content, textPart(reminder)]
    }),
  )

  // Nothing here is awaited, since a compaction must be noted before the request that follows it.
  const endSubagent = ({ sessionID }) => livectx.isSubagent(sessionID) && livectx.ended(sessionID)
  const handlers = {
    "session.created": ({ sessionID, parentID }) => livectx.created(sessionID, parentID),
    "session.step.ended": ({ sessionID, tokens }) => livectx.replied(sessionID, tokens),
    "session.compaction.ended": ({ sessionID }) => livectx.compacted(sessionID),
    "session.deleted": ({ sessionID }) => livectx.ended(sessionID),
    "session.execution.succeeded": endSubagent,
    "session.execution.failed": endSubagent,
    "session.execution.interrupted": endSubagent,
  }
  const unloaded = new AbortController()
  const listen = harmless(async () => {
    for await (const { type, location, data } of opencode.event.subscribe({ types: Object.keys(handlers), signal: unloaded.signal })) {
      // One server has a copy of the plugin for each folder.
      if (!location || location.directory === directory) harmless(handlers[type])(data)
    }
  })
  listen()
  return () => unloaded.abort()
}

// Each version of OpenCode calls the function that it knows.
export default { id: "livectx", server: version1, setup: version2 }
