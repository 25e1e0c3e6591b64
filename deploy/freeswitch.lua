-- Routes a caller by accent. It needs mod_lua, mod_curl and mod_audio_stream.
-- In the dialplan: <action application="lua" data="freeswitch.lua"/>
local server, token = "accents.example.org/kouyin", "TOKEN"
local api, id = freeswitch.API(), session:get_uuid()

session:answer()
session:setVariable("STREAM_EXTRA_HEADERS", '{"Authorization": "Bearer ' .. token .. '"}')
-- The module does not state its rate, so the URL must. "mono" is the caller's side alone.
local stream = "wss://" .. server .. "/stream?sample_rate=8000&id=" .. id
api:execute("uuid_audio_stream", id .. " start " .. stream .. " mono 8k")

session:streamFile("how-can-we-help.wav")
session:streamFile("silence_stream://10000") -- the caller speaks

local result = api:execute("curl", "https://pbx:" .. token .. "@" .. server .. "/calls/" .. id .. " timeout 2")
api:execute("uuid_audio_stream", id .. " stop")
-- Of south/southeast, this keeps south. With no answer, the accent is null.
session:transfer((result or ""):match('"accent": "([^"/]+)') or "anyone", "XML", "queues")
