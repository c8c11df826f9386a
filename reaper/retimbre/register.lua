-- Lists Retimbre's scripts as actions, and returns their command ids by file name. Doing so twice adds nothing.
local separator = package.config:sub(1, 1)
local folder = table.concat({ reaper.GetResourcePath(), "Scripts", "Retimbre" }, separator)
local ids, index = {}, 0
while true do
  local file = reaper.EnumerateFiles(folder, index)
  if not file then return ids end
  if file:match("^Retimbre.*%.lua$") then
    ids[file] = reaper.AddRemoveReaScript(true, 0, folder .. separator .. file, true)
  end
  index = index + 1
end
