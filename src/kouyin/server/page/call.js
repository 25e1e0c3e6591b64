// A live call from the microphone.

// The browser's clean-up would change the very sounds that are judged.
const UNTOUCHED = { echoCancellation: false, noiseSuppression: false, autoGainControl: false };

/** Resolves to a function that ends the call. Rejects if there is no microphone to be had. */
export async function startCall({ token, onLevel, onEvent, onClose }) {
  const context = new AudioContext();
  let microphone;
  try {
    await context.audioWorklet.addModule(new URL("capture.js", import.meta.url));
    microphone = await navigator.mediaDevices.getUserMedia({ audio: UNTOUCHED });
  } catch (error) {
    context.close();
    throw error;
  }
  const mono = { numberOfOutputs: 0, channelCount: 1, channelCountMode: "explicit" };
  const capture = new AudioWorkletNode(context, "capture", mono);

  const url = new URL(`stream?encoding=f32le&sample_rate=${context.sampleRate}`, location);
  url.protocol = url.protocol.replace("http", "ws");
  const hex = [...token].map((sign) => sign.charCodeAt(0).toString(16)).join("");
  const socket = new WebSocket(url, token ? ["kouyin", `bearer.${hex}`] : []);
  const send = (message) => socket.readyState === WebSocket.OPEN && socket.send(message);

  function release() {
    capture.port.onmessage = null;
    microphone.getTracks().forEach((track) => track.stop());
    if (context.state !== "closed") context.close();
  }

  capture.port.onmessage = ({ data }) => {
    send(data);
    onLevel(Math.min(1, Math.max(...data)));
  };
  socket.onopen = () => context.createMediaStreamSource(microphone).connect(capture);
  socket.onmessage = ({ data }) => onEvent(JSON.parse(data));
  socket.onclose = ({ code }) => {
    release();
    onClose(code);
  };
  return () => {
    release();
    socket.readyState === WebSocket.CONNECTING ? socket.close() : send("end");
  };
}
