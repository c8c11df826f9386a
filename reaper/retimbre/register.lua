-- Lists Retimbre's scripts as actions. Doing so twice adds nothing.
local separator = package.config:sub(1, 1)
local folder = table.concat({ reaper.GetResourcePath(), "Scripts", "Retimbre" }, separator)
for index = 0, math.maxinteger do
  local file = reaper.EnumerateFiles(folder, index)
  if not file then break end
  if file:match("^Retimbre.*%.lua$") then reaper.AddRemoveReaScript(true, 0, folder .. separator .. file, true) end
end
