-- On Windows, `os.remove` and `os.rename` may know no path outside ASCII, such as a user's folder, though `io.open`
-- does. So nothing is renamed, and a file that cannot be removed is emptied.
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

return files
