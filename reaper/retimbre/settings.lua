-- The chosen style and the settings, kept between runs of Reaper. A setting left empty is the style's own.
local installed = require("retimbre.installed")

local SECTION, VERSION = "Retimbre", "v1."
local SWITCH = { on = "on", off = "off", ["1"] = "on", ["0"] = "off" }
local MOST_FIELDS = 16 -- that one of Reaper's dialogs holds
local settings = {}

function settings.get(name) return reaper.GetExtState(SECTION, VERSION .. name) end

function settings.set(name, value) reaper.SetExtState(SECTION, VERSION .. name, value, true) end

-- A setting's value as the user sees it, or "".
function settings.shown(row)
  local value = settings.get(row.name)
  return row.is_percent and tonumber(value) and ("%.10g %%"):format(100 * tonumber(value)) or value
end

-- The names and values that the user set, as one list.
function settings.words()
  local words = {}
  for _, rows in ipairs({ installed.front, installed.advanced }) do
    for _, row in ipairs(rows) do
      local value = settings.get(row.name)
      if value ~= "" then table.move({ row.name, value }, 1, 2, #words + 1, words) end
    end
  end
  return words
end

-- What is set under Advanced, where it would otherwise act unseen.
function settings.summary()
  local parts = {}
  for _, row in ipairs(installed.advanced) do
    if settings.get(row.name) ~= "" then parts[#parts + 1] = row.label .. " " .. settings.shown(row) end
  end
  return parts[1] and "Advanced: " .. table.concat(parts, ", ") or ""
end

-- The value to store, or nil if the text is none of the setting's.
local function parse(row, typed)
  local text = typed:match("^%s*(.-)%s*$"):lower():gsub(",", ".")
  if text == "" then return text end
  if row.kind == "bool" then return SWITCH[text] end
  for _, choice in ipairs(row.choices) do
    if text == choice:lower() then return choice end
  end
  if text == "auto" then return "" end
  local number = row.kind ~= "str" and tonumber(text:match(row.is_percent and "^([%d.]+) *%%?$" or "^[-+%d.]+$") or "")
  number = number and row.is_percent and number / 100 or number
  local legal = number and number >= row.low and number <= row.high and (row.kind == "float" or number % 1 == 0)
  return legal and ("%.10g"):format(number) or nil
end

-- Shows the dialog until all of it is valid, or it is cancelled. Fields are parted by line ends, so "0,5" is safe.
-- Returns whether it was accepted.
local function edit(rows, page)
  local captions, typed = {}, {}
  for index, row in ipairs(rows) do
    captions[index] = ("%s (%s)"):format(row.label, (row.span:gsub(", ", "/")))
    typed[index] = settings.shown(row)
  end
  while true do
    local ok, answer = reaper.GetUserInputs(("Retimbre%s: empty means the style's own"):format(page), #rows,
      table.concat(captions, ",") .. ",separator=\n", table.concat(typed, "\n"))
    if not ok then return false end
    local fields, values, wrong = (answer .. "\n"):gmatch("(.-)\n"), {}, nil
    for index, row in ipairs(rows) do
      typed[index] = fields() or ""
      values[row.name] = parse(row, typed[index])
      wrong = wrong or not values[row.name] and ("%s cannot be %q. Give %s."):format(row.label, typed[index], row.span)
    end
    if not wrong then
      for name, value in pairs(values) do settings.set(name, value) end
      return true
    end
    reaper.ShowMessageBox(wrong, "Retimbre", 0)
  end
end

function settings.edit_front() edit(installed.front, "") end

-- One page follows another, until one is cancelled.
function settings.edit_advanced()
  local rows = installed.advanced
  local pages = math.ceil(#rows / MOST_FIELDS)
  for page = 1, pages do
    local own = { table.unpack(rows, (page - 1) * MOST_FIELDS + 1, math.min(page * MOST_FIELDS, #rows)) }
    if not edit(own, (" (%d of %d)"):format(page, pages)) then return end
  end
end

return settings
