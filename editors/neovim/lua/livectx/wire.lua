-- HTTP and server-sent events as strings, since Neovim has no client for a Unix socket. No I/O.
local M = {}

---@param path string
---@param body? string JSON, which makes the request a POST
---@return string
function M.request(path, body)
  return table.concat({
    ("%s %s HTTP/1.1"):format(body and "POST" or "GET", path),
    "Host: livectx",
    "Connection: close",
    "Content-Type: application/json",
    "Content-Length: " .. #(body or ""),
    "",
    body or "",
  }, "\r\n")
end

---@param bytes string
---@return string content of the whole chunks
---@return string rest
local function unchunk(bytes)
  local content, at = {}, 1
  while true do
    local digits, start = bytes:match("^(%x+)\r\n()", at)
    local stop = digits and start + tonumber(digits, 16)
    if not stop or #bytes <= stop then
      return table.concat(content), bytes:sub(at)
    end
    table.insert(content, bytes:sub(start, stop - 1))
    at = stop + 2
  end
end

---Makes a reader for one response. It takes bytes as they arrive, and returns the status code, once that
---is known, with the next piece of the body.
---@return fun(bytes: string): integer?, string
function M.response_reader()
  local waiting, code, chunked = "", nil, false
  return function(bytes)
    waiting = waiting .. bytes
    if not code then
      local head, rest = waiting:match("^(.-\r\n)\r\n(.*)")
      if not head then
        return nil, ""
      end
      code = tonumber(head:match("^HTTP/%S+ (%d+)")) or 0
      chunked = head:lower():find("\ntransfer-encoding: chunked", 1, true) ~= nil
      waiting = rest
    end
    local piece = waiting
    if chunked then
      piece, waiting = unchunk(waiting)
    else
      waiting = ""
    end
    return code, piece
  end
end

---@param text string
---@return table? value nil unless the text is a JSON object or list
function M.decode(text)
  local ok, value = pcall(vim.json.decode, text, { luanil = { object = true } })
  return ok and type(value) == "table" and value or nil
end

---@param text string
---@return table[] events on the whole lines
---@return string rest
function M.events(text)
  local lines, events = vim.split(text, "\n", { plain = true }), {}
  local rest = table.remove(lines)
  for _, line in ipairs(lines) do
    events[#events + 1] = M.decode(line:match("^data:(.*)") or "")
  end
  return events, rest
end

return M
