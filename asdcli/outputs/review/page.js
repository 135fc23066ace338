"use strict";
// The review page's actions. Names are only ever set as text.

const $ = (selector) => document.querySelector(selector);
const make = (tag, properties = {}, ...children) => {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
};

let about, state, view, player, pieces;
let laneId, dragged, doubt; // the chosen lane, a span being dragged on it, and the chosen doubt
let drawing = false;
let queue = Promise.resolve(); // actions run one after another, each on the latest state
const past = { undo: [], redo: [] };

const lane = () => state.lanes.find(({ id }) => id === laneId) ?? state.lanes[0];
const turnAt = (time) => lane().turns.find(([start, end]) => start <= time && time <= end + 0.003);

function tell(message, failed = false) {
  Object.assign($("#status"), { textContent: message, className: failed ? "note failed" : "note" });
}

function later(action) {
  queue = queue.then(action).catch((error) => tell(error.message, true));
}

function need(value, message) {
  if (!value) throw new Error(message);
  return value;
}

// Saving

async function save(change, history = "undo") {
  tell("Saving…");
  const body = JSON.stringify({ ...change, version: state.version });
  const response = await fetch("change", { method: "POST", body }).catch(() => null);
  const answer = await need(response, "Not saved: asd review has stopped. Start it again.").json();
  if (response.status === 409) {
    await reload();
    throw new Error(`Not saved. ${answer.error} The page now shows that newer work.`);
  }
  need(response.ok, `Not saved. ${answer.error}`);
  past[history].push(state.roster);
  if (change.action !== "restore") past.redo.length = 0;
  show(answer);
  tell("Saved");
}

async function reload() {
  const answer = await (await fetch("state")).json();
  need(answer.version, answer.error);
  if (answer.version !== state?.version) past.undo.length = past.redo.length = 0;
  show(answer);
}

async function restore(from, to) {
  await save({ action: "restore", roster: need(past[from].at(-1), `Nothing to ${from}.`) }, to);
  past[from].pop();
}

const mark = (...marks) => save({ action: "mark", marks });
const spanOf = (turn) => turn.slice(0, 2);
const chosenTurn = () => spanOf(need(turnAt(player.time), "Put the playhead on a turn of this lane."));
const person = () => need(lane() !== state.lanes.at(-1) && lane(), "Choose a person's lane.");

function reshape(old, now) {
  need(now[1] - now[0] > 0.02, "A turn must end after it starts.");
  return mark({ person: lane().id, silent: old ? [spanOf(old)] : [], speaking: [now] });
}

// Actions

function ask(question, { text, among }) {
  const dialog = $("#ask");
  $("#question").textContent = question;
  Object.assign($("#text"), { hidden: Boolean(among), value: text ?? "" });
  $("#choice").hidden = !among;
  $("#choice").replaceChildren(...(among ?? []).map(({ id, name }) => new Option(name, id)));
  dialog.returnValue = "";
  dialog.showModal();
  $("#text").select();
  return new Promise((done, cancel) => {
    const answer = () => $(among ? "#choice" : "#text").value;
    dialog.onclose = () => (dialog.returnValue ? done(answer()) : cancel(new Error("Cancelled.")));
  });
}

function chooseLane(id) {
  laneId = id;
  rows()[state.lanes.indexOf(lane())].querySelector("button").focus();
  redraw();
}

function moveLane(step) {
  chooseLane(state.lanes[clamp(state.lanes.indexOf(lane()) + step, 0, state.lanes.length - 1)].id);
}

function goTo(kind, direction) {
  const spans = state.lanes.flatMap((one) => one[kind].map((span) => [...spanOf(span), one.id]));
  const span = nextSpan(spans, player.span?.[0] ?? player.time, direction);
  doubt = kind === "doubts" ? span : null;
  if (!span) return tell(`No ${direction > 0 ? "later" : "earlier"} ${kind}.`);
  player.choose(spanOf(span));
  chooseLane(span[2]);
}

function moveEdge(edge) {
  const time = player.time;
  const beside = edge ? lane().turns.findLast(([start]) => start < time) : nextSpan(lane().turns, time, 1);
  const turn = need(turnAt(time) ?? beside, "This lane has no turn near the playhead.");
  return reshape(turn, spanOf(turn).with(edge, time));
}

function splitTurn() {
  const [turn, time] = [chosenTurn(), player.time];
  const halves = [[turn[0], time], [time + 1 / about.fps, turn[1]]];
  need(halves.every(([start, end]) => start < end), "Put the playhead inside the turn.");
  return mark({ person: lane().id, silent: [turn], speaking: halves });
}

async function reassign() {
  const [turn, from] = [chosenTurn(), lane()];
  const to = await ask("Give this turn to", { among: state.lanes.filter((one) => one !== from) });
  await mark({ person: from.id, silent: [turn] }, { person: to, speaking: [turn] });
  chooseLane(to);
}

async function confirmDoubt() {
  const here = lane().doubts.find(([start, end]) => start <= player.time && player.time <= end);
  const span = here ?? (doubt?.[2] === lane().id ? spanOf(doubt) : chosenTurn());
  const within = lane().turns.map((turn) => spanOf(turn).map((time) => clamp(time, ...span)));
  await mark({ person: lane().id, silent: [span], speaking: within.filter(([a, b]) => a < b) });
  goTo("doubts", 1);
}

async function merge() {
  const { id, name } = person();
  const others = state.lanes.slice(0, -1).filter((one) => one.id !== id);
  need(others.length, "There is nobody else.");
  await save({ action: "merge", people: [id, await ask(`${name} is also`, { among: others })] });
}

function splitPerson() {
  const here = person().tracks.find(([, first, last]) => first <= player.time && player.time <= last);
  return save({ action: "split", tracks: [need(here, "This person is not in view here.")[0]] });
}

async function rename() {
  const { id, name } = person();
  await save({ action: "name", person: id, name: await ask("Name", { text: name }) });
}

async function addPerson() {
  await save({ action: "add", name: await ask("The new person's name", {}) });
  chooseLane(state.roster.people.at(-1).id);
}

const step = (seconds) => player.seek(player.time + seconds);

// A key, its button's label if it has one, what it does, and how.
const ACTIONS = [
  [" ", "Play", "Play or pause. A chosen turn or doubt plays to its end.", () => player.toggle()],
  ["ArrowLeft", "", "Go back a second.", () => step(-1)],
  ["ArrowRight", "", "Go on a second.", () => step(1)],
  [",", "", "Go back a frame.", () => step(-1 / about.fps)],
  [".", "", "Go on a frame.", () => step(1 / about.fps)],
  ["ArrowUp", "", "Choose the lane above.", () => moveLane(-1)],
  ["ArrowDown", "", "Choose the lane below.", () => moveLane(1)],
  ["p", "", "Go to the previous turn.", () => goTo("turns", -1)],
  ["n", "Next turn", "Go to the next turn.", () => goTo("turns", 1)],
  ["d", "Next doubt", "Go to the next doubtful span.", () => goTo("doubts", 1)],
  ["c", "Confirm", "Confirm the doubt or turn at the playhead, and go to the next doubt.", confirmDoubt],
  ["a", "Add turn", "Add a turn of one second at the playhead.", () => reshape(null, [player.time, player.time + 1])],
  ["i", "Start here", "Move the turn's start to the playhead.", () => moveEdge(0)],
  ["o", "End here", "Move the turn's end to the playhead.", () => moveEdge(1)],
  ["s", "Split turn", "Split the turn at the playhead.", splitTurn],
  ["x", "Delete turn", "Delete the turn at the playhead.", () => mark({ person: lane().id, silent: [chosenTurn()] })],
  ["r", "Reassign", "Give the turn to someone else.", reassign],
  ["e", "Name", "Name this person.", rename],
  ["m", "Merge", "Merge another person into this one.", merge],
  ["t", "Split person", "Make the track at the playhead a new person.", splitPerson],
  ["w", "New person", "Add a person.", addPerson],
  ["z", "Undo", "Undo.", () => restore("undo", "redo")],
  ["y", "Redo", "Redo.", () => restore("redo", "undo")],
  ["+", "Zoom in", "Zoom in.", () => view.zoom(0.5, player.time)],
  ["-", "Zoom out", "Zoom out.", () => view.zoom(2, player.time)],
  ["?", "Keys", "Show these keys.", () => $("#help").showModal()],
];
const SAME_AS = { Delete: "x", Backspace: "x", "=": "+", Z: "y" };

function perform(action) {
  later(async () => {
    await action();
    redraw();
  });
}

function onKey(event) {
  const key = SAME_AS[event.key] ?? event.key;
  if (event.key === "Enter" && event.target.id === "choice") {
    event.preventDefault();
    return $("#ask").close("ok");
  }
  const browsers = event.altKey || ((event.ctrlKey || event.metaKey) && !"zy".includes(key));
  const action = ACTIONS.find(([own]) => own === key);
  if (!action || browsers || $("dialog[open]")) return;
  event.preventDefault();
  perform(action[3]);
}

// The lanes

const rows = () => [...$("#lanes").children];

function onPress(event, id) {
  const canvas = event.target;
  chooseLane(id);
  const from = view.timeAt(canvas, event);
  const near = ((event.pointerType === "touch" ? 14 : 6) / canvas.clientWidth) * view.length;
  const edges = lane().turns.flatMap((turn) => [0, 1].map((edge) => [Math.abs(turn[edge] - from), turn, edge]));
  const [, turn, edge] = edges.filter(([away]) => away < near).sort((a, b) => a[0] - b[0])[0] ?? [];
  canvas.setPointerCapture(event.pointerId);
  canvas.onpointermove = (moved) => {
    const to = view.timeAt(canvas, moved);
    if (!dragged && (Math.abs(moved.clientX - event.clientX) < 4 || (!turn && turnAt(from)))) return;
    dragged = (turn ? spanOf(turn).with(edge, to) : [from, to]).sort((a, b) => a - b);
    redraw();
  };
  canvas.onpointerup = canvas.onpointercancel = ({ type }) => {
    const span = dragged;
    canvas.onpointermove = canvas.onpointerup = canvas.onpointercancel = dragged = null;
    if (type === "pointerup") span ? perform(() => reshape(turn, span)) : player.seek(from);
  };
}

function show(latest) {
  const focused = $("#lanes").contains(document.activeElement);
  state = latest;
  $("#lanes").replaceChildren(
    ...state.lanes.map(({ id, name, colour, turns }) => {
      const spoken = turns.reduce((sum, [start, end]) => sum + end - start, 0);
      const label = [make("bdi", {}, name), make("small", {}, `${moment(spoken)} spoken`)];
      const who = make("button", { className: "who", title: name, onclick: () => chooseLane(id) }, ...label);
      const canvas = make("canvas", { onpointerdown: (event) => onPress(event, id) });
      const row = make("div", { className: "row", role: "listitem" }, who, canvas);
      row.style.setProperty("--colour", colour);
      return row;
    }),
  );
  if (focused) chooseLane(lane().id);
  redraw();
}

function redraw() {
  if (drawing || !state) return;
  drawing = true;
  requestAnimationFrame(() => {
    drawing = false;
    const time = player.time;
    const detail = view.length <= DETAILED ? pieces.between(view.start, view.end) : [];
    const frame = $("#lanes").getBoundingClientRect();
    const inView = rows().map((row) => row.getBoundingClientRect()).map((box) => box.bottom > frame.top && box.top < frame.bottom);
    drawWave($("#wave"), view, detail, about, time);
    drawBoxes($("#boxes"), player.video, pieces.between(time, time)[0], state.lanes, time);
    rows().forEach((row, n) => {
      const current = state.lanes[n] === lane();
      row.ariaCurrent = current;
      const chosen = current && (dragged ?? turnAt(time));
      if (inView[n]) drawLane(row.lastChild, view, state.lanes[n], detail, time, chosen);
    });
    const said = state.cues.filter(([start, end]) => start <= time && time < end);
    $("#words").hidden = !said.length;
    $("#words").textContent = said.map(([, , name, text]) => `${name}: ${text}`).join(" · ");
    $("#clock").textContent = `${moment(time)} of ${moment(about.span[1])}`;
    $("#position").value = time;
  });
}

function onWheel(event) {
  const across = event.deltaX || (event.shiftKey && event.deltaY);
  if (event.ctrlKey) view.zoom(Math.exp(event.deltaY / 300), view.timeAt($("#wave"), event));
  else if (across) view.moveTo(view.start + (across / 800) * view.length);
  else return;
  event.preventDefault();
  redraw();
}

later(async () => {
  about = await (await fetch("about")).json();
  document.title = `${about.title}: review`;
  $("#title").textContent = about.title;
  $("#offset").textContent = about.offset ? `${about.offset} It is played in step here.` : "";
  Object.assign($("#position"), { min: about.span[0], max: about.span[1] });
  for (const [key, label, meaning, action] of ACTIONS) {
    const shown = () => make("kbd", {}, key === " " ? "Space" : key.replace("Arrow", ""));
    const button = make("button", { title: meaning, onclick: () => perform(action) }, label, shown());
    if (label) $("nav").append(button);
    $("#help table").append(make("tr", {}, make("td", {}, shown()), make("td", {}, meaning)));
  }
  view = new View(about.span);
  pieces = new Pieces(about, redraw);
  const moved = () => {
    if (player) view.reveal(player.time);
    redraw();
  };
  player = new RunPlayer($("video"), about, moved, (message) => tell(message, true));
  await reload();
  document.addEventListener("keydown", onKey);
  $("#wave").onclick = (event) => player.seek(view.timeAt(event.target, event));
  $("#position").oninput = (event) => player.seek(event.target.valueAsNumber);
  for (const part of [$("#timeline"), $("#lanes")]) part.addEventListener("wheel", onWheel, { passive: false });
  $("#lanes").onscroll = window.onresize = $("video").onloadeddata = redraw;
  tell("Ready");
});
