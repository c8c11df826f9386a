-- What Reaper gives a script, for lua5.4. Every call goes to the host in reaper.py, which refuses those it lacks.
local input, output = io.stdin, io.stdout
local deferred, at_exit = {}, nil

local function json(value)
  if type(value) == "table" and value.pointer then return ('{"pointer": %d}'):format(value.pointer) end
  if type(value) == "table" then
    local items = {}
    for index = 1, value.n or #value do items[index] = json(value[index]) end
    return "[" .. table.concat(items, ",") .. "]"
  end
  if type(value) == "string" then
    return '"' .. value:gsub('[%c"\\]', function(char) return ("\\u%04x"):format(char:byte()) end) .. '"'
  end
  return math.type(value) == "float" and ("%.17g"):format(value) or value == nil and "null" or tostring(value)
end

local pointers = setmetatable({}, { __index = function(all, number)
  all[number] = { pointer = number }
  return all[number]
end })

local function receive() return assert(load("return " .. input:read("l"), "host", "t", { P = pointers }))() end

local function send(...)
  output:write(json(table.pack(...)), "\n")
  output:flush()
end

local function host(...)
  send(...)
  return receive()
end

local function remote(prefix, members)
  return setmetatable(members, { __index = function(_, name)
    return function(...) return host(prefix .. name, ...) end
  end })
end

reaper = remote("", {
  defer = function(work) deferred[#deferred + 1] = work end,
  atexit = function(work) at_exit = work end,
  new_array = function(size)
    local array = { size = size }
    function array.clear() table.move({}, 1, size, 1, array) end
    function array.table(first, count)
      assert(first + count - 1 <= size, "past the array's end")
      local copy = {}
      for index = 1, count do copy[index] = array[first + index - 1] or 0 end
      return copy
    end
    return array
  end,
  GetAudioAccessorSamples = function(accessor, rate, channels, start, frames, array)
    if coroutine.isyieldable() then return nil end
    assert(frames * channels <= array.size, "past the array's end")
    local found, samples = host("GetAudioAccessorSamples", accessor, rate, channels, start, frames)
    table.move(samples, 1, #samples, 1, array) -- the rest keeps what it held
    return found
  end,
})
gfx = remote("gfx_", { x = 0, y = 0, drawstr = function(text) host("gfx_drawstr", text, gfx.x, gfx.y) end })

package.cpath, os.execute, io.popen, print = "", nil, nil, nil
setmetatable(_G, {
  __index = function(_, name) error("no global " .. name, 2) end,
  __newindex = function(_, name) error("a new global " .. name, 2) end,
})

local function within_ascii(work)
  return function(path, ...)
    if path:find("[\128-\255]") then return nil, "No such file or directory" end
    return work(path, ...)
  end
end

local orders = {
  run = function(script, has_utf8_os)
    if not has_utf8_os then
      os.rename, os.remove = within_ascii(os.rename), within_ascii(os.remove)
      local search = package.searchers[2]
      package.searchers[2] = function(name) return not package.path:find("[\128-\255]") and search(name) or nil end
    end
    dofile(script)
  end,
  tick = function(x, y, down)
    gfx.mouse_x, gfx.mouse_y, gfx.mouse_cap = x, y, down
    local due = deferred
    deferred = {}
    for _, work in ipairs(due) do work() end
  end,
  exit = function() return at_exit and at_exit() end,
}

local function obey(name, ...)
  gfx.mouse_x, gfx.mouse_y, gfx.mouse_cap = 0, 0, 0
  orders[name](...)
  host("deferred", #deferred)
end

while true do
  local fine, problem = xpcall(obey, debug.traceback, receive())
  send(fine and "end" or "failed", problem)
end
