// The player, the timeline and the spectrogram share one clock: the recording's.
const $ = (selector) => document.querySelector(selector);
const { start, end, topHz, pitchRange, passages, syllables } = JSON.parse($("#data").textContent);
const [audio, canvas, zoom] = ["audio", "canvas", "#zoom"].map($);
const pen = canvas.getContext("2d");
const [LEFT, RIGHT, TOP, BOTTOM] = [30, 34, 20, 22]; // margins for the axes
const MARGIN = 0.03; // seconds played on each side of a syllable

let clock = start;
const tiles = [...document.querySelectorAll(".tile")].map((node) => ({
  node,
  from: clock,
  to: (clock += +node.dataset.seconds),
  peak: +node.dataset.peak,
}));
const loudest = Math.max(...tiles.map((tile) => tile.peak));
let from = start; // of the part in view
let until = Infinity; // where playing stops

const span = () => Math.min(+zoom.value, end - start);
const now = () => start + audio.currentTime;
const share = (seconds) => `${(100 * seconds) / (end - start)}%`;
const inView = (a, b) => b > from && a < from + span();
const width = () => canvas.clientWidth - LEFT - RIGHT;
const height = () => canvas.clientHeight - TOP - BOTTOM;
const x = (time) => LEFT + ((time - from) / span()) * width();
const y = (hz) =>
  TOP + (height() * Math.log(pitchRange[1] / hz)) / Math.log(pitchRange[1] / pitchRange[0]);
const [GREY, BLUE] = ["#877d72", "#2f84e8"]; // legible on light, on dark and on paper
const label = (text, left, top, textAlign, fillStyle = GREY) =>
  Object.assign(pen, { textAlign, fillStyle, font: "11px system-ui" }).fillText(text, left, top);

function minutes(seconds) {
  const tenths = Math.round(seconds * 10);
  return `${Math.floor(tenths / 600)}:${((tenths % 600) / 10).toFixed(1).padStart(4, "0")}`;
}

function band(a, b, colour) {
  pen.fillStyle = colour;
  pen.fillRect(x(a), TOP, x(b) - x(a), height());
}

function drawSpectrogram() {
  // A quiet passage is turned up, but not so far that silence would look like sound.
  const peaks = tiles.filter((tile) => inView(tile.from, tile.to)).map((tile) => tile.peak);
  const black = Math.max(loudest - 0.4, ...peaks);
  for (const tile of tiles) {
    if (!inView(tile.from, tile.to)) {
      delete tile.image; // only what is in view stays decoded
      continue;
    }
    tile.image ??= Object.assign(new Image(), {
      onload: draw,
      src: `data:image/jpeg;base64,${tile.node.textContent}`,
    });
    if (!tile.image.complete) continue;
    pen.drawImage(tile.image, x(tile.from), TOP, x(tile.to) - x(tile.from), height());
    // Each tile is black at its own peak. Adding light puts them all on one scale.
    pen.globalCompositeOperation = "lighter";
    band(tile.from, tile.to, `hsl(0 0% ${100 * (black - tile.peak)}%)`);
    pen.globalCompositeOperation = "source-over";
  }
  band(from, from + span(), "#ffffff18");
}

function drawPauses(shown) {
  let spoken = from;
  const spans = shown.flatMap((passage) => passage.spans).sort(([a], [b]) => a - b);
  for (const [a, b] of [...spans, [end, end]]) {
    if (a > spoken) band(spoken, a, "#d5ccbc80");
    spoken = Math.max(spoken, b); // voices may overlap
  }
}

function drawPitch({ times, hz, runs, curves }) {
  pen.lineCap = pen.lineJoin = "round";
  pen.beginPath();
  runs.forEach(([a, b], run) => {
    curves[run].forEach((value, i, { length }) => {
      pen[i ? "lineTo" : "moveTo"](x(a + ((b - a) * i) / (length - 1)), y(value));
    });
  });
  Object.assign(pen, { strokeStyle: "#ffffffd0", lineWidth: 8 }).stroke();
  const dots = new Path2D();
  times.forEach((time, i) => {
    dots.moveTo(x(time), y(hz[i]));
    dots.arc(x(time), y(hz[i]), 2.2, 0, 2 * Math.PI);
  });
  Object.assign(pen, { fillStyle: "#1479e8" }).fill(dots);
  Object.assign(pen, { strokeStyle: "#f0410f", lineWidth: 1.8 }).stroke();
}

function drawAxes() {
  label("kHz", LEFT - 6, 10, "right");
  for (let hz = 0; hz <= topHz; hz += 1000) {
    label(hz / 1000, LEFT - 6, TOP + height() * (1 - hz / topHz) + 4, "right");
  }
  label("Hz", LEFT + width() + 6, 10, "left", BLUE);
  for (const hz of [60, 80, 100, 125, 150, 200, 250, 300, 400, 500, 600]) {
    if (hz < pitchRange[0] || hz > pitchRange[1]) continue;
    label(hz, LEFT + width() + 6, y(hz) + 4, "left", BLUE);
  }
  const step = [0.1, 0.2, 0.5, 1, 2, 5, 10].find((s) => (s / span()) * width() > 56) ?? 30;
  for (let tick = Math.ceil(from / step); tick * step <= from + span(); tick++) {
    label(minutes(tick * step), x(tick * step), TOP + height() + 16, "center");
  }
  for (const [a, b, text] of syllables) {
    const fits = a >= from && b <= from + span() && x(b) - x(a) > 9;
    if (fits) label(text, x((a + b) / 2), TOP - 6, "center");
  }
}

function draw() {
  from = Math.max(start, Math.min(from, end - span()));
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = canvas.clientHeight * devicePixelRatio;
  pen.scale(devicePixelRatio, devicePixelRatio);
  drawAxes();
  pen.rect(LEFT, TOP, width(), height());
  pen.clip();
  drawSpectrogram();
  const shown = passages.filter(({ spans }) => inView(spans[0][0], spans.at(-1)[1]));
  drawPauses(shown);
  shown.forEach(drawPitch);
  band(now(), now() + (2 * span()) / width(), "#b3362b");
  Object.assign($("#window").style, { left: share(from - start), width: share(span()) });
  $("#cursor").style.left = share(Math.min(now(), end) - start);
  $("#clock").textContent = `${minutes(Math.min(now(), end))} / ${minutes(end)}`;
}

function follow() {
  if (now() < from || now() > from + span()) from = now() - span() / 10;
  draw();
}

function animate() {
  if (now() >= until) audio.pause();
  follow();
  if (!audio.paused) requestAnimationFrame(animate);
}

function seek(time) {
  until = Infinity;
  audio.currentTime = Math.max(0, time - start);
  follow();
}

function turn(pages) {
  from = Math.max(start, Math.min(from + pages * span(), end - span()));
  seek(from + 0.001);
}

$("#timeline").onclick = ({ clientX }) => {
  const box = $("#timeline").getBoundingClientRect();
  seek(start + ((clientX - box.left) / box.width) * (end - start));
};
canvas.onclick = ({ offsetX }) => seek(from + ((offsetX - LEFT) / width()) * span());
for (const button of document.querySelectorAll("#segments button")) {
  button.onclick = () => seek(+button.value);
}
for (const syllable of document.querySelectorAll("[data-from]")) {
  syllable.onclick = () => {
    seek(+syllable.dataset.from - MARGIN);
    until = +syllable.dataset.to + MARGIN;
    audio.play();
  };
}
// The browser's own controls would count from 0, wherever the part begins.
$("#play").onclick = () => {
  until = Infinity;
  audio.paused ? audio.play() : audio.pause();
};
for (const [event, word] of [["play", "pause"], ["pause", "play"]]) {
  audio.addEventListener(event, () => ($("#play").textContent = $("#play").dataset[word]));
}
$("#earlier").onclick = () => turn(-0.8);
$("#later").onclick = () => turn(0.8);
zoom.value = width() < 500 ? 2 : 5;
zoom.onchange = audio.onseeking = follow;
audio.onplay = animate;
new ResizeObserver(draw).observe(canvas);

// A blob seeks at once, where a long data address would be parsed again and again.
const text = atob($("#sound").textContent);
const bytes = new Uint8Array(text.length);
for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
audio.src = URL.createObjectURL(new Blob([bytes], { type: "audio/mpeg" }));
