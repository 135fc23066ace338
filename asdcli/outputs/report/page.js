// The report's timeline. Its preview begins where the run does.
const video = document.querySelector("video");
const player = new Player(video, Number(video.dataset.start), moveHeads);
const turns = JSON.parse(video.dataset.turns);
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
  const { time, end } = button?.dataset ?? {};
  if (button) end ? player.choose([Number(time), Number(end)]) : player.seek(Number(time));
  if (lane) {
    const [start, end] = range(lane);
    const box = lane.getBoundingClientRect();
    player.seek(start + ((event.clientX - box.left) / box.width) * (end - start));
  }
});

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const step = event.target.matches(".lane") && { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  const direction = { n: 1, p: -1 }[event.key.toLowerCase()];
  const turn = direction && nextSpan(turns, player.span?.[0] ?? player.time, direction);
  if (step) player.seek(clamp(player.time + step, ...range(event.target)));
  else if (turn) player.choose(turn);
  else if (event.key === " " && event.target !== video) player.toggle();
  else return;
  event.preventDefault();
});

// Some browsers click a focused button when Space is released.
document.addEventListener("keyup", (event) => event.key === " " && event.preventDefault());

// A long video has thousands of lanes, so only those on screen follow the playhead.
const onScreen = new Set();
let followed; // the time to which the timeline last scrolled

function moveHeads() {
  for (const lane of onScreen) {
    const [start, end] = range(lane);
    const share = (player.time - start) / (end - start);
    const head = lane.querySelector(".head");
    head.hidden = share < 0 || share > 1;
    head.style.left = `${100 * share}%`;
  }
  const [scroll, lane] = [".scroll", ".scroll .lane"].map((name) => document.querySelector(name));
  if (!lane || player.time === followed) return;
  followed = player.time;
  const [start, end] = range(lane);
  const place = (lane.clientWidth * (followed - start)) / (end - start);
  const room = scroll.clientWidth - scroll.querySelector(".who").offsetWidth - 14;
  if (place < scroll.scrollLeft || place > scroll.scrollLeft + room) scroll.scrollLeft = place - room / 5;
}

const watcher = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) {
    isIntersecting ? onScreen.add(target) : onScreen.delete(target);
  }
  moveHeads();
});
document.querySelectorAll(".lane").forEach((lane) => watcher.observe(lane));
