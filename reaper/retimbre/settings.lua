-- The chosen style and the settings, kept between runs of Reaper. A setting left empty is the style's own.
local rows = require("retimbre.installed").settings

local SECTION, VERSION = "Retimbre", "v1."
local SWITCH = { on = "on", off = "off", ["1"] = "on", ["0"] = "off" }
local FIRST_PAGE, MOST_FIELDS = 13, 16 -- a dialog holds no more than 16 fields, so the later settings have a second
assert(#rows <= FIRST_PAGE + MOST_FIELDS, "The settings need a third dialog.")
local settings = {}

function settings.get(name) return reaper.GetExtState(SECTION, VERSION .. name) end

function settings.set(name, value) reaper.SetExtState(SECTION, VERSION .. name, value, true) end

-- The names and values that the user set, as one list.
function settings.words()
  local words = {}
  for _, row in ipairs(rows) do
    local value = settings.get(row.name)
    if value ~= "" then table.move({ row.name, value }, 1, 2, #words + 1, words) end
  end
  return words
end

-- The value to store, or nil if the text is none of the setting's.
local function parse(row, typed)
  local text = typed:match("^%s*(.-)%s*$"):lower():gsub(",", ".")
  if text == "" then return text end
  if row.kind == "bool" then return SWITCH[text] end
  for _, choice in ipairs(row.choices) do
    if text == choice then return text end
  end
  local number = row.kind ~= "str" and text:match("^[-%d.]+$") and tonumber(text)
  local legal = number and number >= row.low and number <= row.high and (row.kind == "float" or number % 1 == 0)
  return legal and text or nil
end

-- Shows the dialog until all of it is valid, or it is cancelled. Fields are parted by line ends, so "0,5" is safe.
local function edit(first, last)
  local page = table.move(rows, first, last, 1, {})
  local captions, typed = {}, {}
  for index, row in ipairs(page) do
    captions[index] = ("%s (%s)"):format(row.name:gsub("_", " "), (row.span:gsub(", ", "/")))
    typed[index] = settings.get(row.name)
  end
  while true do
    local ok, answer = reaper.GetUserInputs("Retimbre: empty means the style's own", #page,
      table.concat(captions, ",") .. ",separator=\n", table.concat(typed, "\n"))
    if not ok then return end
    local fields, values, wrong = (answer .. "\n"):gmatch("(.-)\n"), {}, nil
    for index, row in ipairs(page) do
      typed[index] = fields() or ""
      values[row.name] = parse(row, typed[index])
      wrong = wrong or not values[row.name] and ("%s cannot be %q. Give %s."):format(row.name, typed[index], row.span)
    end
    if not wrong then
      for name, value in pairs(values) do settings.set(name, value) end
      return
    end
    reaper.ShowMessageBox(wrong, "Retimbre", 0)
  end
end

function settings.edit() edit(1, FIRST_PAGE) end

function settings.edit_more() edit(FIRST_PAGE + 1, #rows) end

return settings
