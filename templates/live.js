// Follows the ledger: asks for the page again, and swaps its content in without disturbing the reader.
const PAUSE_MS = 1500;
const pulse = document.getElementById("pulse");
const main = document.querySelector("main");
// What the server last sent, and its tag.
const shown = { markup: main.innerHTML, tag: "" };

function say(state, text) {
  if (pulse.className === state) return;
  pulse.className = state;
  pulse.textContent = text;
}

// Names an element by its section and its place there, which outlast a swap.
function byPlace(selector) {
  const counts = new Map();
  return new Map([...main.querySelectorAll(selector)].map((element) => {
    const scope = element.getAttribute("href") ?? element.closest("section")?.id ?? "";
    counts.set(scope, (counts.get(scope) ?? 0) + 1);
    return [`${scope} ${counts.get(scope)}`, element];
  }));
}

// Gives a function that carries something of each matching element over to its successor.
function keep(selector, read, write) {
  const states = new Map([...byPlace(selector)].map(([place, element]) => [place, read(element)]));
  return () => byPlace(selector).forEach((element, place) => states.has(place) && write(element, states.get(place)));
}

function swap(page) {
  const fresh = page.querySelector("main");
  if (fresh.innerHTML === shown.markup) return;
  shown.markup = fresh.innerHTML;
  const restorers = [
    keep("details", (it) => it.open, (it, open) => (it.open = open)),
    keep(".scroll", (it) => [it.scrollLeft, it.scrollTop], (it, at) => it.scrollTo(...at)),
    keep("a, summary, select, .scroll", (it) => it === document.activeElement, (it, had) => had && it.focus({ preventScroll: true })),
  ];
  document.title = page.title;
  main.className = fresh.className;
  main.replaceChildren(...fresh.childNodes);
  restorers.forEach((restore) => restore());
}

// A swap would close an open menu, or drop a selection.
function isInUse() {
  const menu = CSS.supports("selector(:open)") ? "select:open" : "select:focus";
  return main.querySelector(menu) !== null || !getSelection().isCollapsed;
}

async function refresh() {
  const url = location.href;
  const response = await fetch(url, { headers: { "If-None-Match": shown.tag } });
  if (response.status === 403) return say("lost", "Restarted: run spanknsave dashboard");
  if (response.status >= 500) return say("failing", "The ledger cannot be read");
  say("live", "Live");
  if (response.status === 304) return;
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (url !== location.href) return;
  swap(page);
  shown.tag = response.headers.get("ETag");
}

const tryRefresh = () => refresh().catch(() => say("offline", "Offline"));

main.addEventListener("change", ({ target }) => {
  history.replaceState(null, "", `?${new URLSearchParams(new FormData(target.form))}`);
  shown.tag = "";
  tryRefresh();
});

say("live", "Live");
for (;;) {
  await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
  if (!document.hidden && !isInUse()) await tryRefresh();
}
