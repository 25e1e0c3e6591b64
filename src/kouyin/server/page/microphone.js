// A live call from the microphone.

import { failure } from "./server.js";

// The browser's clean-up would change the very sounds that are judged.
const UNTOUCHED = { echoCancellation: false, noiseSuppression: false, autoGainControl: false };
const MONO = { numberOfOutputs: 0, channelCount: 1, channelCountMode: "explicit" };

/**
 * `onStart` gets a function that ends the call. Resolves once the last result is in, to the audio
 * (if it was to be kept) with the query that describes it, and whether the microphone was lost.
 */
export async function call({ token, signal, query, keep, onStart, onLevel, onResult }) {
  const context = new AudioContext();
  const format = { encoding: "s16le", sample_rate: context.sampleRate };
  const blocks = [];
  let [microphone, unplugged] = [null, false];

  function release() {
    microphone?.getTracks().forEach((track) => track.stop());
    if (context.state !== "closed") context.close();
  }

  try {
    try {
      await context.audioWorklet.addModule(new URL("capture.js", import.meta.url));
      microphone = await navigator.mediaDevices.getUserMedia({ audio: UNTOUCHED });
    } catch {
      throw failure("no_microphone");
    }
    signal.throwIfAborted();
    context.resume(); // some browsers start it only once the microphone is allowed
    const url = new URL(`stream?${new URLSearchParams({ ...query, ...format })}`, location);
    url.protocol = url.protocol.replace("http", "ws");
    const hex = [...token].map((sign) => sign.charCodeAt(0).toString(16)).join("");
    const socket = new WebSocket(url, token ? ["kouyin", `bearer.${hex}`] : []);
    const capture = new AudioWorkletNode(context, "capture", MONO);

    const end = () => {
      capture.port.onmessage = null;
      release();
      socket.send("end");
    };
    capture.port.onmessage = ({ data }) => {
      const block = Int16Array.from(data, (sample) => 32767 * Math.max(-1, Math.min(1, sample)));
      socket.send(block);
      if (keep) blocks.push(block);
      onLevel(Math.min(1, Math.max(...data)));
    };
    socket.onopen = () => {
      context.createMediaStreamSource(microphone).connect(capture);
      microphone.getTracks()[0].onended = () => {
        unplugged = true;
        end();
      };
      onStart(end);
    };
    await new Promise((resolve, reject) => {
      socket.onmessage = ({ data }) => {
        const { event, result } = JSON.parse(data);
        if (event === "error") return reject(result);
        onResult(result);
        if (event === "final") resolve();
      };
      socket.onclose = () => reject(failure("offline"));
      signal.addEventListener("abort", () => {
        socket.close();
        reject(signal.reason); // a frozen server would never let it close
      });
    });
    return { audio: new File(blocks, "microphone.pcm"), format, unplugged };
  } finally {
    release();
  }
}
