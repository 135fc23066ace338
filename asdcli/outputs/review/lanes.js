"use strict";
// Drawing the waveform and the people's lanes for the part of the video that is in view.

const DETAILED = 180; // seconds in view up to which the waveform and the scores are drawn

class View {
  constructor(span) {
    Object.assign(this, { span, start: span[0], length: Math.min(span[1] - span[0], 30) });
  }

  get end() {
    return this.start + this.length;
  }

  moveTo(start) {
    this.start = clamp(start, this.span[0], this.span[1] - this.length);
  }

  reveal(time) {
    if (time < this.start || time > this.end) this.moveTo(time - 0.15 * this.length);
  }

  zoom(factor, around) {
    const share = (around - this.start) / this.length;
    this.length = Math.min(Math.max(this.length * factor, 1), this.span[1] - this.span[0]);
    this.moveTo(around - share * this.length);
  }

  timeAt(canvas, event) {
    const box = canvas.getBoundingClientRect();
    return clamp(this.start + ((event.clientX - box.left) / box.width) * this.length, ...this.span);
  }

  // A cleared canvas, with the means to draw times on it.
  on(canvas) {
    const { pen, width, height } = surface(canvas);
    const x = (time) => ((time - this.start) / this.length) * width;
    const shown = (spans) => spans.filter(([start, end]) => end > this.start && start < this.end);
    const bar = ([start, end], top, tall) => [x(start), top, Math.max(x(end) - x(start), 1), tall];
    const fill = (colour, opacity, ...rectangle) => {
      Object.assign(pen, { fillStyle: colour, globalAlpha: opacity });
      pen.fillRect(...rectangle);
      pen.globalAlpha = 1;
    };
    fill("#1d2027", 1, 0, 0, width, height);
    return { pen, width, height, x, shown, bar, fill };
  }
}

function drawWave(canvas, view, pieces, about, time) {
  const { pen, width, height, x, fill } = view.on(canvas);
  const middle = (height + 16) / 2;
  for (const { start, peaks } of pieces) {
    const step = about.piece / peaks.length;
    peaks.forEach((peak, n) => {
      const reach = (peak / 100) * (height - middle);
      fill("#a5abb6", 1, x(start + n * step), middle - reach, (step / view.length) * width + 0.3, 2 * reach);
    });
  }
  pen.fillStyle = "#a5abb6";
  if (view.length > DETAILED) pen.fillText("Zoom in to see the waveform.", 8, middle + 4);
  const steps = [0.2, 0.5, 1, 2, 5, 10, 30, 60, 300, 600, 1800, 3600, 14400];
  const step = steps.find((seconds) => (seconds / view.length) * width > 70) ?? 43200;
  for (let tick = Math.ceil(view.start / step) * step; tick < view.end; tick += step) {
    pen.fillRect(x(tick), 0, 1, 14);
    pen.fillText(moment(tick).replace(/\.0$/, ""), x(tick) + 4, 12);
  }
  fill("#fff", 1, x(time) - 1, 0, 2, height);
}

function drawLane(canvas, view, lane, pieces, time, chosen) {
  const { pen, height, x, shown, bar, fill } = view.on(canvas);
  for (const span of shown(lane.visible)) fill("#a5abb6", 1, ...bar(span, height - 2, 2));
  for (const { boxes } of pieces) {
    for (const [id] of lane.tracks) {
      for (const [at, , , , , score] of boxes[id] ?? []) {
        fill(lane.colour, 1, ...bar([at, at + 0.08], height - 3 - 9 * score, 1));
      }
    }
  }
  for (const span of shown(lane.doubts)) fill("#f5aa1e", 0.45, ...bar(span, height - 13, 11));
  for (const turn of shown(lane.turns)) {
    fill(lane.colour, turn[2] === "heard" ? 0.45 : 0.95, ...bar(turn, 4, 19));
    Object.assign(pen, { strokeStyle: "#fff", lineWidth: 1 });
    if (turn[2] === "reviewed") pen.strokeRect(...bar(turn, 4.5, 18));
  }
  Object.assign(pen, { strokeStyle: "#fff", lineWidth: 3 });
  if (chosen) pen.strokeRect(...bar(chosen, 2, 23));
  fill("#fff", 1, x(time) - 1, 0, 2, height);
}
