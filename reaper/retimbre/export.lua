-- Writing a clip's audio, as its item plays it, to a float WAV for the engine. It goes a slice at a time, by plain
-- calls: inside a coroutine, Reaper's audio accessor returns nothing.
local files = require("retimbre.files")
local media = require("retimbre.media")
local takes = require("retimbre.takes")

local BLOCK_SAMPLES, SLICE_S, WAKE_S, MAX_BYTES = 16384, 0.012, 2, 2 ^ 32 - 2 ^ 20
local Export = {}
Export.__index = Export

local function fail(...) error(string.format(...), 0) end

local function header(rate, channels, bytes)
  return string.pack("<c4I4c4 c4I4I2I2I4I4I2I2 c4I4", "RIFF", 36 + bytes, "WAVE",
    "fmt ", 16, 3, channels, rate, 4 * rate * channels, 4 * channels, 32, "data", bytes)
end

-- `from` and `to` are seconds of the item.
function Export.new(clip, from, to)
  local self = setmetatable({ clip = clip, from = from, at = 0, wake_at = 0 }, Export)
  self.frames = math.ceil((to - from) * clip.rate - 1e-6) -- up, or a looped item would end on its take's first sample
  self.wrap = clip.wrap and math.ceil((clip.wrap - from) * clip.rate) or self.frames
  return self
end

function Export:write(bytes)
  if not (self.file and self.file:write(bytes) and self.file:flush()) then files.cannot_write(self.path) end
end

function Export:open()
  local clip = self.clip
  local bytes = 4 * clip.channels * self.frames
  if bytes > MAX_BYTES then fail("It is over 4 GB of audio. Split it into parts.") end
  self.path = files.free_path(clip.name, "wav")
  self.file = io.open(self.path, "wb")
  self:write(header(clip.rate, clip.channels, bytes))
  self.buffer = reaper.new_array(BLOCK_SAMPLES)
end

function Export:drop_accessor()
  if self.accessor then reaper.DestroyAudioAccessor(self.accessor) end
  self.accessor = nil
end

-- Media cannot go offline within a slice, so one look before each is enough. A source that never told its rate gives
-- no sign either way, and is read as it is.
function Export:is_readable(take)
  self.is_offline = false
  if self.clip.was_online and not media.is_online(take) then
    if not reaper.file_exists(media.path(take)) then fail("Its file is gone: %s", media.path(take)) end
    if reaper.time_precise() >= self.wake_at then
      self.wake_at = media.wake(take) and 0 or reaper.time_precise() + WAKE_S
    end
    self.is_offline = not media.is_online(take)
  end
  return not self.is_offline
end

-- The next frames as bytes, whether they hold any sound, and whether Reaper found audio there.
-- An accessor's time is the item's own, from 0, whatever the take's offset and rate.
function Export:read(frames)
  local clip, count = self.clip, frames * self.clip.channels
  self.accessor = self.accessor or reaper.CreateTakeAudioAccessor(self.take)
  self.buffer.clear()
  local found = reaper.GetAudioAccessorSamples(
    self.accessor, clip.rate, clip.channels, self.from + self.at / clip.rate, frames, self.buffer)
  if not found or found < 0 then fail("Reaper could not read it. Check that its file is online.") end
  local bytes = string.pack("<" .. ("f"):rep(count), table.unpack(self.buffer.table(1, count), 1, count))
  return bytes, bytes:find("[^\0\128]") ~= nil, found == 1
end

function Export:copy_block(starts_slice)
  local looped = self.at >= self.wrap
  local stop = looped and self.frames or math.min(self.wrap, self.frames)
  local frames = math.min(BLOCK_SAMPLES // self.clip.channels, stop - self.at)
  local bytes, sounds, found = self:read(frames)
  if starts_slice and not sounds then -- its media may have gone offline and come back since the last slice
    self:drop_accessor()
    bytes, sounds, found = self:read(frames)
  end
  self.heard, self.heard_loop = self.heard or sounds, self.heard_loop or (looped and found)
  self:write(bytes)
  self.at = self.at + frames
end

-- Do a slice of the work, and say whether the file at `path` is whole.
function Export:step()
  local take = takes.find(self.clip)
  if not take then fail("It changed before it could be read. Try again.") end
  if take ~= self.take then self:drop_accessor() end -- an undo, or another result on its item, makes it anew
  if not self:is_readable(take) then return false end
  if not self.path then self:open() end
  self.take = take
  local first, deadline = self.at, reaper.time_precise() + SLICE_S
  repeat
    self:copy_block(self.at == first)
  until self.at >= self.frames or reaper.time_precise() > deadline
  if self.at < self.frames then return false end
  self:close()
  if self.frames - self.wrap > self.clip.rate // 100 and not self.heard_loop then
    fail("Reaper gave no audio past its loop point. Glue it first.")
  end
  if not self.heard then fail("Reaper gave only silence for it. Unmute it, or check that its file is online.") end
  return true
end

function Export:close()
  self:drop_accessor()
  if self.file then self.file:close() end
  self.file = nil
end

function Export:discard()
  self:close()
  if self.path then files.discard(self.path) end
  self.path = nil
end

return Export
