-- Drawing the window, and following the mouse in it.
local dials = require("retimbre.dials")
local paint = require("retimbre.paint")

local WIDTH, HEIGHT, MARGIN = 680, 310, 10
local BUTTONS = {
  { command = "style", x = 10, y = 10, w = 286, h = 26 },
  { command = "other", x = 304, y = 10, w = 242, h = 26 },
  { command = "advanced", label = "Advanced...", x = 554, y = 10, w = 116, h = 26 },
  { command = "stylize", label = "Stylize", x = 10, y = 160, w = 286, h = 28, color = paint.ACCENT },
  { command = "reseed", label = "New seed", x = 304, y = 160, w = 117, h = 28 },
  { command = "learn", label = "Learn...", x = 429, y = 160, w = 117, h = 28 },
  { command = "cancel", label = "Cancel", x = 554, y = 160, w = 116, h = 28 },
}
local CLOSED, ESCAPE = -1, 27
local LEFT_BUTTON, RIGHT_BUTTON, LEAST_DRAG = 1, 2, 3 -- bits of gfx.mouse_cap, and pixels
local window, press = { is_open = false }, nil

function window.open()
  if not window.is_open then gfx.init("Retimbre", WIDTH, HEIGHT, 0) end
  window.is_open = true
end

function window.close()
  if window.is_open then gfx.quit() end
  window.is_open = false
end

-- `view` has the texts style, other, advanced, activity and message, and the fraction done.
function window.draw(view)
  local width = WIDTH - 2 * MARGIN
  gfx.setfont(1, "Arial", 15)
  paint.box(paint.BACK, 0, 0, WIDTH, HEIGHT)
  for _, button in ipairs(BUTTONS) do
    local y = button.y + (button.h - 15) // 2
    paint.box(button.color or paint.FACE, button.x, button.y, button.w, button.h)
    if button.label then
      paint.centred(paint.INK, button.label, button.x, y, button.w)
    else
      paint.text(paint.INK, view[button.command], button.x + 8, y, button.w - 12, 1)
    end
  end
  dials.draw()
  paint.text(paint.FAINT, view.advanced, MARGIN, 137, width, 1)
  paint.box(paint.FACE, MARGIN, 198, width, 6)
  paint.box(paint.ACCENT, MARGIN, 198, width * view.fraction, 6)
  paint.text(paint.INK, view.activity, MARGIN, 210, width, 1)
  paint.text(paint.FAINT, view.message, MARGIN, 232, width, 4)
  gfx.update()
end

local function button_at(x, y)
  for _, button in ipairs(BUTTONS) do
    if x >= button.x and x < button.x + button.w and y >= button.y and y < button.y + button.h then return button end
  end
end

-- A drag turns a dial, and a right click puts it back to Auto. A plain click on one asks for the values in writing.
local function follow_mouse()
  local x, y, held = gfx.mouse_x, gfx.mouse_y, gfx.mouse_cap & (LEFT_BUTTON | RIGHT_BUTTON)
  if held ~= 0 then
    press = press or { y = y, is_left = held == LEFT_BUTTON, dial = dials.grab(x, y), button = button_at(x, y) }
    press.is_drag = press.is_drag or math.abs(y - press.y) >= LEAST_DRAG
    if press.dial and not press.is_left then press.dial.reset() end
    if press.dial and press.is_left and press.is_drag then press.dial.turn(press.y - y) end
    return nil
  end
  local ended = press
  press = nil
  if not (ended and ended.is_left) then return nil end
  if ended.dial and not ended.is_drag then return "front" end
  return ended.button and ended.button == button_at(x, y) and ended.button.command or nil
end

-- The command that was clicked, if any. It also notices that the window was closed.
function window.input()
  local key = window.is_open and gfx.getchar()
  if key == CLOSED or key == ESCAPE then window.close() end
  if window.is_open then return follow_mouse() end
  press = nil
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
