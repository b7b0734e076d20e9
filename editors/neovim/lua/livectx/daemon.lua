-- Talks to the daemon. Nothing here waits, and every callback runs on the main loop.
local wire = require("livectx.wire")

local M = {}

local ANSWER_MS = 30000
local RECONNECT_MS = 2000

---@param socket string
---@param request string
---@param on_body fun(code: integer, piece: string)
---@param on_end fun()
---@return fun() hang_up
local function exchange(socket, request, on_body, on_end)
  local pipe, read = assert(vim.uv.new_pipe()), wire.response_reader()
  local function hang_up()
    if not pipe:is_closing() then
      pipe:close()
      vim.schedule(on_end)
    end
  end
  local function receive(_, bytes)
    if not bytes then
      return hang_up()
    end
    local code, piece = read(bytes)
    if code then
      vim.schedule_wrap(on_body)(code, piece)
    end
  end
  local connecting = pipe:connect(socket, function(failure)
    if failure or not (pipe:write(request) and pipe:read_start(receive)) then
      hang_up()
    end
  end)
  if not connecting then
    hang_up()
  end
  return hang_up
end

---@param socket string
---@param path string
---@param body? table makes the request a POST
---@param done fun(answer: table?, failure: string?)
function M.ask(socket, path, body, done)
  local code, pieces = nil, {}
  local deadline = assert(vim.uv.new_timer())
  local hang_up = exchange(socket, wire.request(path, body and vim.json.encode(body)), function(status, piece)
    code = status
    table.insert(pieces, piece)
  end, function()
    deadline:close()
    local answer = wire.decode(table.concat(pieces))
    if answer and code == 200 then
      done(answer)
    elseif answer and type(answer.detail) == "string" then
      done(nil, answer.detail)
    elseif code then
      done(nil, ("the daemon's answer makes no sense (HTTP %d)."):format(code))
    else
      done(nil, "the daemon does not answer; run `livectx start`.")
    end
  end)
  deadline:start(ANSWER_MS, 0, hang_up)
end

---Follows the event stream, and connects again whenever it ends.
---@param socket string
---@param on_event fun(event: table)
---@param on_connection fun() called when the stream opens, and when an open one ends
---@return fun() stop
function M.follow(socket, on_event, on_connection)
  local stopped, hang_up = false, nil
  local function connect()
    if stopped then
      return
    end
    local open, rest = false, ""
    hang_up = exchange(socket, wire.request("/v1/events"), function(code, piece)
      if stopped or code ~= 200 then
        return
      end
      if not open then
        open = true
        on_connection()
      end
      local events
      events, rest = wire.events(rest .. piece)
      for _, event in ipairs(events) do
        on_event(event)
      end
    end, function()
      vim.defer_fn(connect, RECONNECT_MS)
      if open and not stopped then
        on_connection()
      end
    end)
  end
  connect()
  return function()
    stopped = true
    hang_up()
  end
end

return M
