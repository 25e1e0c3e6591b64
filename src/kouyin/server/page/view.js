// Draws the page from its state. Whatever comes from the server or a file is set as text.

import { WORDS } from "./words.js";

export const $ = (id) => document.getElementById(id);

const rows = new Map();
const under = (label, node) => label === node || label.startsWith(`${node}/`);
const percent = (share) => `${Math.min(99, Math.round(share * 100))}%`; // never claim certainty

/** One bar for each label and each group above it, in a fixed order so that only lengths move. */
export function addBars(labels) {
  for (const parts of labels.map((label) => label.split("/"))) {
    parts.forEach((_, depth) => {
      const node = parts.slice(0, depth + 1).join("/");
      if (rows.has(node)) return;
      const row = $("bar").content.firstElementChild.cloneNode(true);
      row.classList.toggle("child", depth > 0);
      rows.set(node, row);
      $("bars").append(row);
    });
  }
}

export function draw({ language, activity, result, source }) {
  const words = WORDS[language];
  const name = (label) => (Object.hasOwn(words.labels, label) ? words.labels[label] : label);
  const locked = ["locked", "wrongToken"].includes(result.status);

  document.documentElement.lang = language === "zh" ? "zh-Hans" : "en";
  $("unlock").hidden = !locked;
  $("controls").disabled = locked || activity === "waiting";
  $("choose").disabled = activity === "recording";
  $("record").dataset.text = activity === "recording" ? "stop" : "record";
  for (const element of document.querySelectorAll("[data-text]")) {
    element.textContent = words[element.dataset.text];
  }

  $("result").dataset.status = result.status;
  [$("headline").textContent, $("sentence").textContent] =
    result.status === "ok"
      ? words.ok(name(result.accent), percent(result.confidence))
      : words[result.status];
  const heard = result.speech_seconds && words.heard(result.speech_seconds.toFixed(1));
  const details = [source, heard, heard && activity && words.soFar, result.message];
  $("detail").textContent = details.filter(Boolean).join(" · ");

  const leaves = Object.entries(result.probabilities ?? {});
  for (const [node, row] of rows) {
    const share = leaves.reduce((sum, [leaf, p]) => sum + (under(leaf, node) ? p : 0), 0);
    row.classList.toggle("chosen", under(result.accent ?? "", node));
    row.querySelector(".name").textContent = name(node);
    row.querySelector(".share").textContent = leaves.length ? percent(share) : "";
    row.querySelector(".track div").style.width = `${share * 100}%`;
  }
}
