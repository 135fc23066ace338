"use strict";

// Times on the page are the source video's; the preview begins where the run does.
const video = document.querySelector("video");
const origin = Number(video.dataset.start);
const now = () => origin + video.currentTime;
const seek = (time) => (video.currentTime = Math.max(time - origin, 0) + 0.001);
const range = (lane) => [Number(lane.dataset.start), Number(lane.dataset.end)];

const complain = () => (document.getElementById("unplayable").hidden = false);
video.addEventListener("error", complain);
if (video.error) complain();

if (!video.src) {
  // A blob can be sought in every browser, which a data URL cannot.
  const text = atob(document.getElementById("preview").textContent);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  video.src = URL.createObjectURL(new Blob([bytes], { type: "video/mp4" }));
}

document.addEventListener("click", (event) => {
  const button = event.target.closest("[data-time]");
  const lane = event.target.closest(".lane");
  if (button) seek(Number(button.dataset.time));
  if (lane) {
    const [start, end] = range(lane);
    const box = lane.getBoundingClientRect();
    seek(start + ((event.clientX - box.left) / box.width) * (end - start));
  }
});

document.addEventListener("keydown", (event) => {
  if (!event.target.matches(".lane")) return;
  const [start, end] = range(event.target);
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (step) seek(Math.min(Math.max(now() + step, start), end));
  else if (event.key === " ") video.paused ? video.play() : video.pause();
  else return;
  event.preventDefault();
});

// A long video has thousands of lanes, so only those on screen follow the playhead.
const onScreen = new Set();

function moveHeads() {
  for (const lane of onScreen) {
    const [start, end] = range(lane);
    const share = (now() - start) / (end - start);
    const head = lane.querySelector(".head");
    head.hidden = share < 0 || share > 1;
    head.style.left = `${100 * share}%`;
  }
}

const watcher = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) {
    isIntersecting ? onScreen.add(target) : onScreen.delete(target);
  }
  moveHeads();
});
document.querySelectorAll(".lane").forEach((lane) => watcher.observe(lane));

video.addEventListener("seeking", moveHeads);
video.addEventListener("play", function follow() {
  moveHeads();
  if (!video.paused) requestAnimationFrame(follow);
});
