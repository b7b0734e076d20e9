# Tells selene of the one global that Neovim adds to Lua.
base: lua51
globals:
  vim:
    any: true
