"use strict";
// All that comes from a cluster reaches the page through textContent or a property, and never as markup.

const rowsAPage = 50;
const fleets = JSON.parse(byId("fleets").textContent);
let fleet, page;

function byId(id) {
  return document.getElementById(id);
}

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function withData(made, data) {
  Object.assign(made.dataset, data);
  return made;
}

const number = (value) => value.toLocaleString("en-US", { maximumFractionDigits: 2 });
const money = (value, digits = 2) => value.toLocaleString("en-US", { style: "currency", currency: "USD", maximumFractionDigits: digits });

function clock(seconds, { day = fleet.length > 86400, exact = true } = {}) {
  const [, date, month, , time] = new Date((fleet.start + seconds) * 1000).toUTCString().split(" ");
  return (day ? `${month} ${Number(date)} ` : "") + (exact ? time : time.slice(0, 5));
}

function followPointer(figure) {
  const values = figure.dataset.values.split(" ").map(Number);
  const span = Math.max(...fleets.map((each) => each.length));
  const [plot, cursor, readout] = [".plot", ".cursor", "output"].map((part) => figure.querySelector(part));
  plot.addEventListener("pointermove", (event) => {
    const box = plot.getBoundingClientRect();
    const share = Math.min(1, Math.max(0, (event.clientX - box.left) / box.width));
    const at = Math.min(values.length - 1, Math.floor((share * span) / figure.dataset.step));
    for (const end of ["x1", "x2"]) cursor.setAttribute(end, `${100 * share}%`);
    readout.textContent = `${clock(at * figure.dataset.step)} · ${(figure.dataset.money === "true" ? money : number)(values[at])}`;
  });
  plot.addEventListener("pointerleave", () => readout.replaceChildren());
}

const marksOf = (node) => (node.story ?? []).filter((entry) => !entry.detail && ["Event", "Blocked"].includes(entry.what));

// The stretch of time in which these nodes change, with a margin: in a week, a drain is thinner than a hair.
function stretchOf(nodes) {
  const changes = nodes.flatMap((node) => [
    ...(node.spans ?? []).filter((span) => span.phase !== "Active").flatMap((span) => [span.from, span.to]),
    ...marksOf(node).map((mark) => mark.at),
  ]).filter((at) => at < fleet.length);
  if (!byId("zoom").checked || changes.length === 0) return { from: 0, to: fleet.length };
  const first = changes.reduce((a, b) => Math.min(a, b));
  const last = changes.reduce((a, b) => Math.max(a, b));
  const margin = Math.max(30, (last - first) / 20);
  return { from: Math.max(0, first - margin), to: Math.min(fleet.length, last + margin) };
}

// The phases are laid side by side, so that the briefest is widened without hiding the next.
function barOf(node, { from, to }) {
  const bar = element("span", { className: "bar" });
  let reached = from;
  const grow = (until, part = element("span")) => {
    part.style.flexGrow = until - reached;
    reached = until;
    bar.append(part);
  };
  for (const span of (node.spans ?? []).filter((each) => each.to >= from && each.from <= to)) {
    if (span.from > reached) grow(span.from);
    const title = `${span.phase}: ${clock(span.from)} to ${clock(span.to)}`;
    grow(Math.min(span.to, to), withData(element("span", { title }), { phase: span.phase }));
  }
  grow(to);
  for (const mark of marksOf(node)) {
    const sign = withData(element("span", { title: `${clock(mark.at)} ${mark.why}` }), { mark: mark.what });
    sign.style.left = `${(100 * (mark.at - from)) / (to - from)}%`;
    bar.append(sign);
  }
  return bar;
}

function storyOf(node) {
  const story = element("div", { className: "story" });
  for (const entry of node.story ?? []) {
    const className = entry.detail ? "muted" : "";
    story.append(element("time", { className }, clock(entry.at)), element("b", { className }, entry.what), element("span", { className }, entry.why ?? ""));
  }
  if (node.untold || !node.story) {
    story.append(element("p", { className: "muted" }, node.untold ? `${number(node.untold)} entries are left out, which -o json lists.` : "Nothing happened to it."));
  }
  return story;
}

function rowOf(node, stretch) {
  const facts = [node.pool ?? "in no pool", node.type, node.zone, node.reserved && "reserved", node.price && `${money(node.price, 4)}/h`].filter(Boolean).join(" · ");
  const row = element("details", {}, element("summary", { className: "row" },
    element("span", { className: "name" }, element("b", {}, node.name), element("small", {}, facts)),
    barOf(node, stretch),
    element("span", { className: "outcome" },
      withData(element("span", { className: "tag" }, node.outcome), { outcome: node.outcome }),
      element("small", {}, node.why ?? ""))));
  row.addEventListener("toggle", () => row.append(storyOf(node)), { once: true });
  return row;
}

function matchingNodes() {
  const words = byId("search").value.toLowerCase().split(/\s+/);
  return fleet.nodes.filter((node) => {
    const text = [node.name, node.pool, node.type, node.zone, node.outcome, node.why].join(" ").toLowerCase();
    return ["pool", "outcome"].every((key) => ["", node[key]].includes(byId(key).value)) && words.every((word) => text.includes(word));
  });
}

function showPage(index) {
  page = index;
  const matching = matchingNodes();
  const first = page * rowsAPage;
  const shown = matching.slice(first, first + rowsAPage);
  const stretch = stretchOf(shown);
  const length = stretch.to - stretch.from;
  const exact = length < 1800;
  const labels = [0, 0.5, 1].map((share) => clock(stretch.from + share * length, exact && share > 0 ? { day: false } : { exact }));
  byId("axis").replaceChildren(...labels.map((label) => element("span", {}, label)));
  byId("rows").replaceChildren(...shown.map((node) => rowOf(node, stretch)));

  const missing = fleet.total - fleet.nodes.length;
  byId("count").textContent =
    (shown.length ? `Nodes ${number(first + 1)} to ${number(first + shown.length)} of ${number(matching.length)}.` : "No node matches.") +
    (missing ? ` The page has no room for ${number(missing)} more, which -o json lists.` : "");
  byId("previous").disabled = page === 0;
  byId("next").disabled = first + rowsAPage >= matching.length;
  byId("previous").hidden = byId("next").hidden = matching.length <= rowsAPage;
}

function offerChoices(key) {
  const counts = new Map();
  for (const node of fleet.nodes) {
    if (node[key]) counts.set(node[key], (counts.get(node[key]) ?? 0) + 1);
  }
  const choices = [...counts.keys()].sort().map((value) => new Option(`${value} (${number(counts.get(value))})`, value));
  byId(key).replaceChildren(new Option(`Every ${key}`, ""), ...choices);
}

function showRun(index) {
  fleet = fleets[index];
  document.querySelectorAll(".run").forEach((run, i) => (run.hidden = i !== index));
  document.querySelectorAll("#runs button").forEach((button, i) => button.setAttribute("aria-pressed", i === index));
  ["pool", "outcome"].forEach(offerChoices);
  showPage(0);
}

function turnPage(by) {
  showPage(page + by);
  byId("fleet").scrollIntoView();
}

function showOutcome(outcome) {
  byId("search").value = byId("pool").value = "";
  byId("outcome").value = outcome;
  showPage(0);
}

document.querySelectorAll("figure").forEach(followPointer);
document.querySelectorAll("#runs button").forEach((button, i) => button.addEventListener("click", () => showRun(i)));
document.querySelectorAll(".reason a").forEach((link) => link.addEventListener("click", () => showOutcome(link.dataset.outcome)));
document.querySelectorAll("#runs, #browser").forEach((part) => (part.hidden = false));
for (const id of ["search", "pool", "outcome"]) byId(id).addEventListener("input", () => showPage(0));
byId("zoom").addEventListener("input", () => showPage(page));
byId("previous").addEventListener("click", () => turnPage(-1));
byId("next").addEventListener("click", () => turnPage(1));
showRun(0);
