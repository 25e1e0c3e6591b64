// Draws the page from its state. Whatever comes from the server or a file is set as text.

export const $ = (id) => document.getElementById(id);

const WORDS = new Map(Object.entries(JSON.parse($("words").textContent)));
const TONES = { ok: "good", uncertain: "wary", unfamiliar: "wary", error: "bad" };
let language;

const say = (code, facts = {}) => WORDS.get(code)?.[language]?.replace(/{(\w+)}/g, (_, name) => facts[name]);
const sentence = (text) => text[0].toUpperCase() + text.slice(1).replace(/[.。]$/, "") + say("page_full_stop");
const accent = (label, name = label) => say(`accent_${label}`) ?? name;
const under = (label, node) => label === node || label.startsWith(`${node}/`);
const total = ({ probabilities = {} }, node) =>
  Object.entries(probabilities).reduce((sum, [leaf, p]) => sum + (under(leaf, node) ? p : 0), 0);
const percent = (share) => `${Math.min(99, Math.round(share * 100))}%`; // never claim certainty
const clock = (seconds) => `${Math.floor(seconds / 60)}:${`${Math.floor(seconds % 60)}`.padStart(2, "0")}`;

function make(tag, className, ...children) {
  const element = Object.assign(document.createElement(tag), { className });
  element.append(...children.filter(Boolean));
  return element;
}

/** Leaves the same text alone, or a screen reader would say it again. */
function write(element, text = "") {
  if (element.textContent !== text) element.textContent = text;
}

/** The codes of some of the sentences that a message holds, in whichever language it came. */
const within = (message, codes) =>
  [...WORDS].filter(([code, own]) => codes.test(code) && Object.values(own).some((text) => message?.includes(text))).map(([code]) => code);

/** The cause and the next step. The page has its own words where the catalogue's take facts. */
function why(result, { max_bytes, max_seconds }) {
  const { reason, message, probabilities = {} } = result;
  const broad = Object.keys(probabilities).map((leaf) => leaf.split("/")[0]);
  const [lean = ""] = broad.sort((a, b) => total(result, b) - total(result, a));
  const facts = {
    megabytes: max_bytes / 1e6,
    seconds: max_seconds,
    accent: accent(lean),
    sure: percent(total(result, lean)),
    advice: say(within(message, /^(say_more|said_enough|fault_)/)[0]) ?? say("page_try_another"),
  };
  return sentence(say(`page_${reason}`, facts) ?? say(reason) ?? message ?? say("page_error"));
}

/** A headline and a sentence. */
function verdict(result, limits) {
  if (result.reason) return [why(result, limits)];
  if (result.status !== "ok") return [say(`page_${result.status}`), say(`page_${result.status}_note`)];
  const facts = { accent: accent(result.accent), sure: percent(result.confidence) };
  return [say("page_sounds_like", facts), say("page_sure", facts)];
}

/** A bar for each label and each group above it, in a fixed order so that only lengths move. */
function drawBars(grid, labels, result) {
  // A blend of voices, or another language, has probabilities that would only mislead.
  const shown = !result.reason || result.reason === "low_confidence";
  const leaves = Object.keys(result.probabilities ?? {}).sort();
  const paths = (leaves.length ? leaves : labels).map((l) => l.split("/"));
  const nodes = new Set(paths.flatMap((path) => path.map((_, i) => path.slice(0, i + 1).join("/"))));
  if (!shown || grid.children.length !== 3 * nodes.size) grid.replaceChildren();
  if (!shown) return grid;
  [...nodes].forEach((node, row) => {
    if (!grid.children[3 * row]) grid.append(make("span", ""), make("div", "", make("i", "fill")), make("b", ""));
    const [name, track, figure] = [0, 1, 2].map((column) => grid.children[3 * row + column]);
    const [share, path] = [total(result, node), node.split("/")];
    const kind = `${path[1] ? "child" : ""} ${under(result.accent ?? "", node) ? "chosen" : ""}`;
    Object.assign(name, { className: `name ${kind}`, textContent: accent(node, path.at(-1)) });
    Object.assign(figure, { className: `share ${kind}`, textContent: leaves.length ? percent(share) : "" });
    name.style.setProperty("--depth", path.length - 1);
    track.className = `track ${kind}`;
    track.firstChild.style.width = `${share * 100}%`;
  });
  return grid;
}

function voiceCard(result, { labels, limits }) {
  const [headline, note] = verdict(result, limits);
  const heard = say("page_heard", { seconds: result.speech_seconds.toFixed(1) });
  const first = say("page_first_speaks", { time: clock(result.spans[0][0]) });
  const title = say("page_voice_says", { voice: result.voice, verdict: headline });
  return make("div", `voice ${TONES[result.status] ?? ""}`,
    make("h3", "headline", title),
    note && make("p", "", note),
    drawBars(make("div", "bars"), labels, result),
    make("p", "note", `${first} · ${heard}`));
}

/** From a quarter below a full merger to a half above the typical speaker. */
function gauge({ kept, low, high }) {
  const at = (value) => 100 * Math.max(0, Math.min(1, (value + 0.25) / 1.75));
  function placed(element, from, to) {
    Object.assign(element.style, { left: `${at(from)}%`, right: to === undefined ? "" : `${100 - at(to)}%` });
    return element;
  }
  const ends = [0, 1].flatMap((end) => [
    placed(make("i", "mark"), end),
    placed(make("small", "", say(`page_kept_${end}`)), end),
  ]);
  return make("div", "track gauge", placed(make("i", "fill"), low, high), ...ends, placed(make("i", "point"), kept));
}

function profile(sounds, limits) {
  if (sounds.status === "working") return [make("p", "", say("page_measuring"))];
  if (sounds.status !== "ok") return [make("h3", "headline bad", why(sounds, limits))];
  const rows = Object.entries(sounds.contrasts).map(([key, own]) => {
    const [first, second] = say(`contrast_${key.replace("-", "_")}`).split(" / ");
    const name = make("b", "", make("span", "", `${first} /`), " ", make("span", "", second));
    if (!own) return make("div", "contrast", name, make("span", "note", sentence(say(sounds.withheld[key]))));
    const leaning = new Set(sounds.syllables.filter(({ leans }) => key in (leans ?? {})).map(({ text }) => text));
    const tokens = say("page_tokens", { first: own.tokens[0], second: own.tokens[1] });
    return make("div", `contrast ${own.verdict}`,
      name,
      gauge(own),
      make("div", "", make("b", "headline", say(`verdict_${own.verdict}`)), make("small", "", `${own.kept.toFixed(2)} · ${tokens}`)),
      leaning.size && make("p", "note", `${say("page_leaning")} `, ...[...leaning].flatMap((text) => [make("span", "leans", text), " "])));
  });
  if (sounds.message) rows.unshift(make("p", "finding", sentence(sounds.message)));
  return [make("p", "note", sentence(say("kept_scale"))), ...rows, make("p", "note", sentence(say("not_a_fault")))];
}

function drawControls({ activity, result, progress, stalled, passage }) {
  const locked = ["locked", "wrong_token"].includes(result.reason);
  const focused = document.activeElement;
  $("unlock").hidden = !locked;
  $("modes").disabled = locked || Boolean(activity && result.status !== "ready");
  // A button that is really disabled would lose the keyboard's focus.
  $("record").setAttribute("aria-disabled", locked || activity === "waiting");
  $("choose").setAttribute("aria-disabled", locked || Boolean(activity));
  $("record").dataset.text = activity === "recording" ? "stop" : "record";
  $("cancel").hidden = !activity;
  $("choose").hidden = Boolean(activity);
  if (focused?.closest("[hidden]")) $(activity && focused.id === "choose" ? "cancel" : "record").focus();
  $("stalled").hidden = !stalled;
  Object.assign($("progress"), { hidden: progress === null, value: progress ?? 0 });
  $("hint").dataset.text = $("read").checked ? "read_hint" : "hint";
  $("passage").hidden = !$("read").checked;
  if (passage && !$("passage").firstChild) {
    const pieces = passage.pieces.map(({ text, pinyin }) => (pinyin ? make("ruby", "", text, make("rt", "", pinyin)) : text));
    $("passage").append(...pieces);
  }
}

export function draw(state) {
  const { activity, result, labels, limits, progress, sounds, source, unplugged, voices } = state;
  ({ language } = state);
  document.documentElement.lang = say("page_language");
  drawControls(state);
  for (const element of document.querySelectorAll("[data-text]")) write(element, say(`page_${element.dataset.text}`));

  let [headline, note] = verdict(result, limits);
  const [count, apart] = [voices.length, voices.length && !result.accent];
  if (apart) [headline, note] = [say("page_voices", { count }), say("page_voices_note")];
  else if (count) note = `${say("page_together", { count })} ${say("page_voices_note")}`;
  if (progress !== null && !sounds) [headline, note] = [say("page_uploading"), percent(progress)];
  if (unplugged) [headline, note] = [sentence(say("page_unplugged")), headline];
  $("result").className = unplugged ? "wary" : apart ? "" : (TONES[result.status] ?? "");
  write($("headline"), headline);
  write($("sentence"), note);
  drawBars($("bars"), labels, result).hidden = count > 0;
  $("voices").replaceChildren(...voices.map((voice) => voiceCard(voice, state)));

  const heard = result.speech_seconds && !count && say("page_heard", { seconds: result.speech_seconds.toFixed(1) });
  const warnings = within(result.message, /^(partly_damaged|unverified)$/).map((code) => sentence(say(code)));
  if (heard && result.unfamiliar_seconds && result.status !== "unfamiliar") {
    warnings.push(say("page_left_out", { seconds: result.unfamiliar_seconds.toFixed(1) }));
  }
  write($("detail"), [source, heard, heard && activity === "recording" && say("page_so_far"), ...warnings].filter(Boolean).join(" · "));

  $("sounds").hidden = !sounds;
  $("sounds").replaceChildren(make("h2", "", say("page_sounds")), ...(sounds ? profile(sounds, limits) : []));
}
