// What the buttons do.

import { $, draw } from "./draw.js";
import { call } from "./microphone.js";
import { ask, failure, watch } from "./server.js";

const DOUBLE_CLICK = 600; // milliseconds
const BLANK = { source: null, voices: [], sounds: null, unplugged: false };
const IDLE = { activity: null, progress: null, stalled: false };

const remembered = () => document.cookie.match(/kouyin-language=(zh|en)/)?.[1];
const state = {
  language: remembered() ?? (navigator.language.startsWith("zh") ? "zh" : "en"),
  token: "",
  labels: [],
  limits: {},
  passage: null,
  result: { status: "ready" }, // the server's, or a state of the page's own
  ...BLANK,
  ...IDLE, // an activity is "waiting" or "recording"
};
const set = (changes) => draw(Object.assign(state, changes));
let job, endCall;
let lastPress = -Infinity;

/** Runs one piece of work at a time, which Cancel can end at any point. */
async function run(changes, work) {
  if (state.activity) return;
  const { signal } = (job = new AbortController());
  const [token, lang] = [state.token, state.language];
  const update = (more) => signal.aborted || set(more);
  const get = (path, more) => ask(path, { token, signal, ...more });

  function post(path, file, query) {
    if (file.size > state.limits.max_bytes) throw failure("too_big");
    const form = new FormData();
    form.append("file", file); // its name says how to read a file with no header
    const onProgress = (sent) => update({ progress: sent < 1 ? sent : null });
    return get(path, { form, query: { lang, ...query }, onProgress });
  }

  set({ activity: "waiting", ...changes });
  watch(signal, (stalled) => stalled === state.stalled || update({ stalled }));
  try {
    // The server may have been restarted since, with another model, token or limit.
    const [{ labels }, limits] = await Promise.all([get("model"), get("limits")]);
    update({ labels, limits });
    if ($("read").checked && !state.passage) update({ passage: await get("passage") });
    await work({ post, update, token, signal, lang });
  } catch (error) {
    if (!error.reason && !signal.aborted) reportError(error);
    update({ result: error.reason ? error : failure("error") });
    if (!signal.aborted) $("result").scrollIntoView({ block: "nearest" }); // past the passage
  }
  if (!signal.aborted) finish();
}

function finish(changes) {
  job.abort();
  set({ ...IDLE, ...changes });
}

const connect = () => run(BLANK, async ({ update }) => update({ result: { status: "ready" } }));

async function measure({ post, update }, audio, format) {
  update({ sounds: { status: "working" } });
  $("result").scrollIntoView();
  update({ sounds: await post("sounds", audio, format).catch((refusal) => refusal) });
}

const upload = (file, isFolder) =>
  run({ ...BLANK, source: file.name, result: { status: "working" } }, async (tools) => {
    const { post, update } = tools;
    if (isFolder) throw failure("not_a_file");
    await file.slice(0, 1).arrayBuffer().catch(() => Promise.reject(failure("unreadable_file")));
    const reading = $("read").checked;
    const voices = reading ? [] : await post("identify", file, { by_voice: true });
    // Voices that agree share an answer, which also serves one speaker who was taken for two.
    const result = voices.length === 1 ? voices.pop() : await post("identify", file);
    update({ result, voices: result.status === "unfamiliar" ? [] : voices });
    if (reading && result.reason !== "several_voices") await measure(tools, file);
  });

const record = () =>
  run({ ...BLANK, result: { status: "starting" } }, async (tools) => {
    const { update, token, signal, lang } = tools;
    const { audio, format, unplugged } = await call({
      token,
      signal,
      query: { lang },
      keep: $("read").checked,
      onStart(end) {
        endCall = end;
        update({ activity: "recording", result: { status: "listening" } });
      },
      onLevel: (level) => $("record").style.setProperty("--level", level),
      onResult: (result) => update({ result }),
    });
    update({ activity: "waiting", unplugged });
    if (audio.size) await measure(tools, audio, format);
  });

const usable = (id) => $(id).getAttribute("aria-disabled") !== "true";

$("record").onclick = ({ timeStamp, detail }) => {
  // The second half of a double click must not undo the first.
  if (!usable("record") || detail > 1 || timeStamp - lastPress < DOUBLE_CLICK) return;
  lastPress = timeStamp;
  if (state.activity !== "recording") return record();
  set({ activity: "waiting" });
  endCall();
};
$("record").onkeydown = (event) => {
  if (event.repeat && event.key === "Enter") event.preventDefault();
};
$("cancel").onclick = ({ detail }) => {
  if (detail < 2) finish({ ...BLANK, result: { status: "cancelled" } });
};
$("choose").onclick = ({ detail }) => usable("choose") && detail < 2 && $("file").click();
$("file").onchange = ({ target }) => {
  if (target.files.length) upload(target.files[0]);
  target.value = ""; // or choosing the same file again would do nothing
};
$("modes").onchange = () => ($("read").checked && !state.passage ? connect() : set({}));
$("language").onclick = () => {
  set({ language: state.language === "zh" ? "en" : "zh" });
  document.cookie = `kouyin-language=${state.language}; max-age=31536000; samesite=strict`;
};
$("unlock").onsubmit = (event) => {
  event.preventDefault();
  state.token = $("token").value;
  connect();
};
for (const type of ["dragover", "dragleave", "drop"]) {
  addEventListener(type, (event) => {
    const { files, items, types } = event.dataTransfer;
    if (!types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("dragging", type === "dragover");
    if (type !== "drop" || !files.length) return;
    upload(files[0], [...items].some((item) => item.webkitGetAsEntry()?.isDirectory));
  });
}

connect();
