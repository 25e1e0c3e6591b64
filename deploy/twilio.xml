<?xml version="1.0" encoding="UTF-8"?>
<!-- TwiML that streams the caller's side while the call goes on. Your /route handler then reads
     https://accents.example.org/kouyin/calls/CALLSID, with the token, and dials a queue. -->
<Response>
  <Start>
    <Stream url="wss://accents.example.org/kouyin/stream" track="inbound_track">
      <!-- Twilio allows no query string. Parameters may also give id, priors and channel. -->
      <Parameter name="token" value="TOKEN"/>
    </Stream>
  </Start>
  <Say language="zh-CN">请问有什么可以帮您？</Say>
  <Pause length="10"/>
  <Redirect>/route</Redirect>
</Response>
