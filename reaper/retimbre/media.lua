-- A take's source. By default Reaper takes all media offline while another program is in front. A source then has no
-- rate and no length, and reads as silence.
local SET_ALL_MEDIA_ONLINE = 40101
local media = {}

-- A section or a reversed take wraps the source that has the file.
local function file_source(source)
  local parent = reaper.GetMediaSourceParent(source)
  return parent and file_source(parent) or source
end

local function source_of(take) return file_source(reaper.GetMediaItemTake_Source(take)) end

function media.path(take) return reaper.GetMediaSourceFileName(source_of(take)) end

function media.is_online(take) return reaper.GetMediaSourceSampleRate(source_of(take)) > 0 end

-- Says whether the take is online now.
function media.wake(take)
  if not media.is_online(take) then reaper.Main_OnCommand(SET_ALL_MEDIA_ONLINE, 0) end
  return media.is_online(take)
end

-- The rate and the channels. A source that has been offline can play and still report neither, so its file is asked.
function media.format(take)
  local fresh = not media.is_online(take) and reaper.PCM_Source_CreateFromFile(media.path(take))
  local source = fresh or source_of(take)
  local rate, channels = reaper.GetMediaSourceSampleRate(source), reaper.GetMediaSourceNumChannels(source)
  if fresh then reaper.PCM_Source_Destroy(fresh) end
  return math.floor(rate), math.floor(channels)
end

return media
