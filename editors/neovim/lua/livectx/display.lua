-- Puts plain text on the screen.
local wording = require("livectx.wording")

local M = {}

---The message is cut to fit, since a longer one stops the editor at "Press ENTER".
---@param text string
---@param level? integer
function M.notify(text, level)
  local line, room = wording.one_line("livectx: " .. text), math.max(vim.v.echospace, 2)
  if vim.fn.strdisplaywidth(line) > room then
    line = vim.fn.strcharpart(line, 0, room)
    while vim.fn.strdisplaywidth(line) >= room do
      line = vim.fn.slice(line, 0, -1)
    end
    line = line .. ">"
  end
  vim.notify(line, level or vim.log.levels.INFO)
end

---@param text string
function M.warn(text)
  M.notify(text, vim.log.levels.WARN)
end

---@type table<string, integer>
local buffers = {}

---Shows lines in a read-only split, which the next lines of that name replace.
---@param name string
---@param lines string[]
---@param filetype string
function M.split(name, lines, filetype)
  if not (buffers[name] and vim.api.nvim_buf_is_loaded(buffers[name])) then
    -- A scratch buffer has modelines off, so no rule can set an option.
    buffers[name] = vim.api.nvim_create_buf(false, true)
    vim.api.nvim_buf_set_name(buffers[name], "livectx://" .. name)
  end
  local buffer = buffers[name]
  local options = vim.bo[buffer]
  options.bufhidden, options.modifiable = "wipe", true
  vim.api.nvim_buf_set_lines(buffer, 0, -1, false, lines)
  options.modifiable = false
  local window = vim.fn.bufwinid(buffer)
  if window == -1 then
    vim.cmd.sbuffer(buffer)
  else
    vim.api.nvim_set_current_win(window)
  end
  options.filetype = filetype
end

return M
