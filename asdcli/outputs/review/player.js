"use strict";
// Playing the run, with its boxes. A source that browsers cannot play comes in converted pieces.

class RunPlayer extends Player {
  constructor(video, about, moved, failed) {
    super(video, 0, moved);
    Object.assign(this, { about, failed, direct: about.direct, wanted: null, blobs: new Map() });
    video.addEventListener("ended", () => {
      const next = this.origin + about.piece;
      if (!this.direct && next < about.span[1]) this.load(next, true);
    });
    video.addEventListener("error", () => {
      if (!this.direct) return failed("This browser cannot play H.264 video.");
      this.direct = false;
      this.load(about.span[0]);
    });
    if (this.direct) video.src = "source";
    this.seek(about.span[0]);
  }

  get time() {
    return this.wanted ?? super.time;
  }

  seek(time) {
    time = clamp(time, this.about.span[0], this.about.span[1] - 0.01);
    const inPiece = this.video.src && time >= this.origin && time < this.origin + this.about.piece;
    this.span = null;
    if (this.direct || (inPiece && this.wanted === null)) super.seek(time);
    else this.load(time, !this.video.paused);
    this.moved();
  }

  async load(time, playing) {
    const number = Math.floor((this.wanted = time) / this.about.piece);
    const address = await this.fetched(number);
    if (this.wanted !== time) return;
    if (!address) return this.failed("This part of the video cannot be read.");
    Object.assign(this, { origin: number * this.about.piece, wanted: null });
    this.video.src = address;
    this.video.currentTime = time - this.origin + 0.001;
    if (playing) this.toggle();
    if (this.origin + this.about.piece < this.about.span[1]) this.fetched(number + 1);
    for (const [old, blob] of this.blobs) {
      if (Math.abs(old - number) > 2 && this.blobs.delete(old)) blob.then(URL.revokeObjectURL);
    }
  }

  fetched(number) {
    const get = async () => {
      const response = await fetch(`video/${number}`).catch(() => null);
      if (response?.ok) return URL.createObjectURL(await response.blob());
      this.blobs.delete(number);
      return "";
    };
    if (!this.blobs.has(number)) this.blobs.set(number, get());
    return this.blobs.get(number);
  }
}

// Boxes, scores and the waveform, fetched piece by piece as they are first needed.
class Pieces {
  constructor(about, arrived) {
    Object.assign(this, { about, arrived, held: new Map() });
  }

  between(start, end) {
    const found = [];
    for (let number = Math.floor(start / this.about.piece); number * this.about.piece <= end; number++) {
      if (!this.held.has(number)) this.fetch(number);
      if (this.held.get(number)) found.push(this.held.get(number));
    }
    return found;
  }

  async fetch(number) {
    if (this.held.size > 100) this.held.delete(this.held.keys().next().value);
    this.held.set(number, null);
    const response = await fetch(`piece/${number}`).catch(() => null);
    if (!response?.ok) return;
    this.held.set(number, { start: number * this.about.piece, ...(await response.json()) });
    this.arrived();
  }
}

// A canvas's context, cleared, in CSS pixels.
function surface(canvas) {
  const [width, height, scale] = [canvas.clientWidth, canvas.clientHeight, devicePixelRatio];
  Object.assign(canvas, { width: width * scale, height: height * scale });
  const pen = canvas.getContext("2d");
  pen.scale(scale, scale);
  pen.font = "13px system-ui, sans-serif";
  return { pen, width, height };
}

function drawBoxes(canvas, video, piece, lanes, time) {
  const { pen, width, height } = surface(canvas);
  const scale = Math.min(width / video.videoWidth, height / video.videoHeight);
  const [across, down] = [video.videoWidth * scale, video.videoHeight * scale];
  pen.translate((width - across) / 2, (height - down) / 2);
  for (const lane of lanes) {
    const speaking = lane.turns.some(([start, end]) => start <= time && time < end);
    for (const [id, , last] of lane.tracks) {
      const row = piece?.boxes[id]?.findLast(([at]) => at <= time + 0.002);
      if (!row || time > Math.min(row[0] + 0.3, last + 0.04)) continue;
      const [x, y] = [row[1] * across, row[2] * down];
      Object.assign(pen, { strokeStyle: lane.colour, lineWidth: speaking ? 4 : 1.5 });
      pen.strokeRect(x, y, row[3] * across - x, row[4] * down - y);
      const label = lane.name.slice(0, 24) + (speaking ? " speaks" : "");
      pen.fillStyle = speaking ? lane.colour : "#000c";
      pen.fillRect(x, Math.max(y - 20, 0), pen.measureText(label).width + 10, 20);
      pen.fillStyle = speaking ? "#000" : lane.colour;
      pen.fillText(label, x + 5, Math.max(y - 20, 0) + 15);
    }
  }
}
