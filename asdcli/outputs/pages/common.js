"use strict";
// What the report and the review page share. Times are seconds on the source video's clock.

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

function moment(seconds) {
  const tenths = Math.round(10 * Math.max(seconds, 0));
  const [hours, minutes] = [Math.floor(tenths / 36000), Math.floor(tenths / 600) % 60];
  const rest = ((tenths % 600) / 10).toFixed(1).padStart(4, "0");
  return hours ? `${hours}:${String(minutes).padStart(2, "0")}:${rest}` : `${minutes}:${rest}`;
}

// The nearest of some [start, end, ...] spans that starts after a time, or before it.
function nextSpan(spans, time, direction) {
  const ahead = spans.filter(([start]) => (start - time) * direction > 0.02);
  return ahead.sort((a, b) => (a[0] - b[0]) * direction)[0];
}

// Plays a video whose first frame is at `origin`. A chosen span plays to its end and stops.
class Player {
  constructor(video, origin, moved) {
    Object.assign(this, { video, origin, moved, span: null });
    const follow = () => {
      if (this.span && !video.paused && this.time >= this.span[1]) {
        video.pause();
        video.currentTime = this.span[1] - this.origin - 0.001; // so that it is still at the playhead
      }
      moved();
      if (!video.paused) requestAnimationFrame(follow);
    };
    video.addEventListener("play", follow);
    video.addEventListener("seeking", moved);
  }

  get time() {
    return this.origin + this.video.currentTime;
  }

  seek(time) {
    this.span = null;
    this.video.currentTime = Math.max(time - this.origin, 0) + 0.001;
  }

  choose(span) {
    this.seek(span[0]);
    this.span = span;
  }

  toggle() {
    if (!this.video.paused) return this.video.pause();
    if (this.span && this.time >= this.span[1] - 0.01) this.span = null;
    this.video.play().catch(() => {}); // a pause or a new source may interrupt it
  }
}
