-- Drawing the window, and telling which button was clicked.
local WIDTH, HEIGHT, MARGIN, LINE = 600, 214, 10, 17
local BACK, FACE, ACCENT = { 0.16, 0.16, 0.17 }, { 0.29, 0.29, 0.31 }, { 0.72, 0.40, 0.08 }
local INK, FAINT = { 1, 1, 1 }, { 0.7, 0.7, 0.7 }
local BUTTONS = {
  { command = "style", x = 10, y = 10, w = 196, h = 26 },
  { command = "other", x = 214, y = 10, w = 152, h = 26 },
  { command = "settings", label = "Settings...", x = 374, y = 10, w = 104, h = 26 },
  { command = "more", label = "More...", x = 486, y = 10, w = 104, h = 26 },
  { command = "stylize", label = "Stylize", x = 10, y = 66, w = 196, h = 28, color = ACCENT },
  { command = "reseed", label = "New seed", x = 214, y = 66, w = 152, h = 28 },
  { command = "learn", label = "Learn...", x = 374, y = 66, w = 104, h = 28 },
  { command = "cancel", label = "Cancel", x = 486, y = 66, w = 104, h = 28 },
}
local CLOSED, ESCAPE = -1, 27
local window, was_down = { is_open = false }, false

local function fill(color, x, y, w, h)
  gfx.set(color[1], color[2], color[3], 1)
  gfx.rect(x, y, w, h, 1)
end

-- As much of `text` as fits in `width`, in whole words if it can be, and the rest.
local function split(text, width)
  if gfx.measurestr(text) <= width then return text, "" end
  local head = ""
  for char in text:gmatch("[^\128-\191][\128-\191]*") do
    if gfx.measurestr(head .. char) > width then break end
    head = head .. char
  end
  head = head:match("^.+ ") or head
  return head, text:sub(#head + 1)
end

local function write(color, text, x, y, width, lines)
  gfx.set(color[1], color[2], color[3], 1)
  for line = 1, lines do
    local head, rest = split(text, width)
    if line == lines and rest ~= "" then head = split(text, width - gfx.measurestr("...")) .. "..." end
    gfx.x, gfx.y, text = x, y + (line - 1) * LINE, rest
    gfx.drawstr(head)
  end
end

function window.open()
  if not window.is_open then gfx.init("Retimbre", WIDTH, HEIGHT, 0) end
  window.is_open = true
end

function window.close()
  if window.is_open then gfx.quit() end
  window.is_open = false
end

-- `view` has the texts style, other, settings, activity and message, and the fraction done.
function window.draw(view)
  local width = WIDTH - 2 * MARGIN
  gfx.setfont(1, "Arial", 15)
  fill(BACK, 0, 0, WIDTH, HEIGHT)
  for _, button in ipairs(BUTTONS) do
    local inset = button.label and (button.w - gfx.measurestr(button.label)) / 2 or 8
    fill(button.color or FACE, button.x, button.y, button.w, button.h)
    local text = button.label or view[button.command]
    write(INK, text, button.x + inset, button.y + (button.h - 15) / 2, button.w - inset - 4, 1)
  end
  write(FAINT, view.settings, MARGIN, 43, width, 1)
  fill(FACE, MARGIN, 104, width, 6)
  fill(ACCENT, MARGIN, 104, width * view.fraction, 6)
  write(INK, view.activity, MARGIN, 116, width, 1)
  write(FAINT, view.message, MARGIN, 138, width, 4)
  gfx.update()
end

-- The command that was clicked, if any. It also notices that the window was closed.
function window.input()
  local key = window.is_open and gfx.getchar()
  if key == CLOSED or key == ESCAPE then window.close() end
  local is_down = window.is_open and gfx.mouse_cap & 1 == 1
  local released = was_down and not is_down and window.is_open
  was_down = is_down
  for _, button in ipairs(released and BUTTONS or {}) do
    local x, y = gfx.mouse_x - button.x, gfx.mouse_y - button.y
    if x >= 0 and x < button.w and y >= 0 and y < button.h then return button.command end
  end
end

-- Under the button of that command. Returns the index of the chosen label, or 0. The leading space keeps a name from
-- being read as menu syntax.
function window.menu(command, labels, checked)
  local items = {}
  for index, label in ipairs(labels) do
    items[index] = (label == checked and "! " or " ") .. label:gsub("|", "\u{a6}"):gsub("&", "&&")
  end
  for _, button in ipairs(BUTTONS) do
    if button.command == command then gfx.x, gfx.y = button.x, button.y + button.h end
  end
  return math.floor(gfx.showmenu(table.concat(items, "|")))
end

return window
