// What the buttons do.

import { startCall } from "./call.js";
import { $, addBars, draw } from "./view.js";

const state = {
  language: navigator.language.startsWith("zh") ? "zh" : "en",
  activity: "waiting", // or "recording", or null
  result: { status: "ready" }, // the server's, or a state of the page's own
  source: null,
};
const set = (changes) => draw(Object.assign(state, changes));
const settle = (status) => set({ activity: null, result: { status } });
let endCall;

/** The server's JSON, or nothing once the page shows why there is none. */
async function ask(path, options) {
  const token = $("token").value;
  try {
    const headers = token ? { Authorization: `Bearer ${token}` } : {};
    const reply = await fetch(path, { ...options, headers });
    if (reply.status === 401) return settle(token ? "wrongToken" : "locked");
    return reply.status === 503 ? settle("busy") : await reply.json();
  } catch {
    return settle("offline");
  }
}

async function connect() {
  const model = await ask("model");
  if (!model) return;
  addBars(model.labels ?? []);
  set({ activity: null, result: model.labels ? { status: "ready" } : model });
}

async function upload(file) {
  if (!file || state.activity) return;
  set({ activity: "waiting", result: { status: "working" }, source: file.name });
  const result = await ask("identify", { method: "POST", body: file });
  if (result) set({ activity: null, result });
}

async function record() {
  set({ activity: "waiting", result: { status: "ready" }, source: null });
  try {
    endCall = await startCall({
      token: $("token").value,
      onLevel: (level) => $("record").style.setProperty("--level", level),
      onEvent: ({ result }) => set({ result }),
      onClose(code) {
        if (code === 1000 || code === 1008) set({ activity: null }); // the last event said why
        else settle(code === 1013 ? "busy" : "offline");
      },
    });
    set({ activity: "recording", result: { status: "listening" } });
  } catch {
    settle("noMicrophone");
  }
}

function stop() {
  set({ activity: "waiting" });
  endCall();
}

$("language").onclick = () => set({ language: state.language === "zh" ? "en" : "zh" });
$("record").onclick = () => (state.activity === "recording" ? stop() : record());
$("choose").onclick = () => $("file").click();
$("file").onchange = ({ target }) => {
  upload(target.files[0]);
  target.value = ""; // or choosing the same file again would do nothing
};
$("unlock").onsubmit = (event) => {
  event.preventDefault();
  connect();
};
for (const type of ["dragover", "dragleave", "drop"]) {
  addEventListener(type, (event) => {
    event.preventDefault();
    document.body.classList.toggle("dragging", type === "dragover");
    if (type === "drop") upload(event.dataTransfer.files[0]);
  });
}

set({});
connect();
