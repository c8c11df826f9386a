-- On Windows, `os.remove` and `os.rename` may know no path outside ASCII, such as a user's folder, though `io.open`
-- does. So nothing is renamed, and a file that cannot be removed is emptied.
local installed = require("retimbre.installed")

local files = {}

function files.is_empty(path)
  local file = io.open(path, "rb")
  if not file then return true end
  local size = file:seek("end")
  file:close()
  return size == 0
end

function files.discard(path)
  local file = not os.remove(path) and not files.is_empty(path) and io.open(path, "wb")
  if file then file:close() end
end

-- The engine names its result after this file, so each has a folder to itself. The engine drops the final dash,
-- without which Windows would refuse a take that is called Aux.
function files.free_path(name, suffix)
  local safe = (utf8.len(name) and name or name:gsub("[\128-\255]", "-")):gsub('[%c/\\:*?"<>|.]', "-")
  safe = safe:sub(1, (utf8.offset(safe, 41) or 0) - 1)
  for number = 1, math.maxinteger do
    local folder = ("%s/reaper-audio/%d"):format(installed.home, number)
    local path = ("%s/%s-.%s"):format(folder, safe, suffix)
    if files.is_empty(path) then
      reaper.RecursiveCreateDirectory(folder, 0) -- its result may not tell "failed" from "exists"
      return path
    end
  end
end

function files.cannot_write(path)
  error(("Cannot write %s. Free some space, or check its folder's permissions."):format(path), 0)
end

return files
