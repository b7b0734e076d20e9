-- What the user is told, given what the daemon said. No I/O.
local M = {}

---@class livectx.Status
---@field project string
---@field served boolean
---@field state string
---@field sessions table[]
---@field problems string[]
---@field review table[] what waits for review

local STATES = { paused = "paused", ["rolled-back"] = "rolled back" }
local NAMES_SHOWN = 3

---@param text string
---@return string
function M.one_line(text)
  return (text:gsub("%c", " "))
end

---@param names string[]
---@return string
local function some(names)
  local more = #names > NAMES_SHOWN and (" and %d more"):format(#names - NAMES_SHOWN) or ""
  return table.concat(names, ", ", 1, math.min(#names, NAMES_SHOWN)) .. more
end

---The command comes before the names, since a long message is cut.
---@param entries table[] that wait for review
---@return string
function M.review_announcement(entries)
  local names = {}
  for _, entry in ipairs(entries) do
    if entry.reason ~= "proposal" then
      table.insert(names, entry.origin)
    end
  end
  local proposed = #entries - #names
  if proposed > 0 then
    table.insert(names, 1, proposed == 1 and "a proposed rule" or proposed .. " proposed rules")
  end
  return "run `livectx review` to decide on " .. some(names)
end

---A held file gets a new id each time it is saved, and that is no news.
---@param entries table[] that wait for review
---@param known table<string, boolean> what the last call returned for this project
---@return table[] news
---@return table<string, boolean> known
function M.new_to_review(entries, known)
  local news, now = {}, {}
  for _, entry in ipairs(entries) do
    local key = entry.reason == "proposal" and entry.id or entry.origin
    now[key] = true
    if not known[key] then
      table.insert(news, entry)
    end
  end
  return news, now
end

---One project's part of the daemon's status.
---@param report table
---@param project string
---@return livectx.Status
function M.status(report, project)
  local own = vim.iter(report.projects or {}):find(function(one)
    return one.path == project
  end)
  return {
    project = project,
    served = own ~= nil,
    state = own and own.state or "live",
    problems = own and own.problems or {},
    review = own and own.review or {},
    sessions = vim.tbl_filter(function(session)
      return session.project == project
    end, report.sessions or {}),
  }
end

---It holds no text from the daemon, because a status line would run any `%{...}` in it.
---@param status? livectx.Status nil while the daemon is down
---@return string
function M.indicator(status)
  if not status then
    return "livectx: down"
  end
  local all, problems = #status.sessions, #status.problems
  local behind = #vim.tbl_filter(function(session)
    return not session.current
  end, status.sessions)
  local parts =
    { all == 0 and "no sessions" or behind == 0 and all .. " current" or behind .. " of " .. all .. " behind" }
  parts[#parts + 1] = STATES[status.state]
  if #status.review > 0 then
    parts[#parts + 1] = #status.review .. " to review"
  end
  if problems > 0 then
    parts[#parts + 1] = problems .. (problems == 1 and " problem" or " problems")
  end
  return "livectx: " .. table.concat(parts, ", ")
end

---@param status livectx.Status
---@return string[]
function M.details(status)
  local lines = { M.indicator(status) }
  for _, session in ipairs(status.sessions) do
    local state = session.current and "current" or "behind"
    table.insert(lines, ("%s %s: %s"):format(session.client, session.short_id, state))
  end
  if #status.review > 0 then
    table.insert(lines, M.review_announcement(status.review))
  end
  return vim.tbl_map(M.one_line, vim.list_extend(lines, status.problems))
end

---@param event table a refresh event
---@return string
function M.announcement(event)
  if not event.success then
    local throttled = event.metadata and event.metadata.throttled
    return (throttled and "" or "refresh failed: ") .. tostring(event.error)
  end
  local names = event.changes_detected or {}
  if #names == 0 then
    return "nothing changed"
  end
  return "refreshed " .. some(names)
end

---A refresh that the user asked for arrives twice, as the answer and on the stream. A failed one is
---tried again and again, and only the first failure is news.
---@param event table
---@param last? table the event that was last announced
---@param asked boolean whether the event answers the user's command
---@return boolean
function M.is_news(event, last, asked)
  if not last then
    return true
  end
  if event.id == last.id and event.time == last.time then
    return false
  end
  return asked or event.success or event.error ~= last.error
end

return M
