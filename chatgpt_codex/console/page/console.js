// Asks the bridge for its overview once a second while the page is visible, and redraws the parts that changed.
import { views } from "/views.js";

const POLL_MILLISECONDS = 1000;
const $ = (id) => document.getElementById(id);
const texts = await (await fetch("/texts.json")).json();
const wanted = { language: "en", workspace: "", checkpoint: null, job: null };
let drawn = {};
let asked = 0;
let unreachable = false;

const t = (key, values = {}) => texts[wanted.language][key].replace(/\{(\w+)\}/g, (_, name) => values[name]);

function notify(text) {
  Object.assign($("notice"), { textContent: text, hidden: !text });
}

async function post(action, values, key = sessionStorage.secret) {
  const request = { method: "POST", headers: { Authorization: `Bearer ${key}` } };
  const body = JSON.stringify({ ...values, language: wanted.language });
  const response = await fetch(`/api/${action}`, { ...request, body }).catch(() => null);
  if (!response || response.status === 401) throw new Error(t(response ? "locked" : "unreachable"));
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error.message);
  return answer;
}

async function act(action, values) {
  const answer = await post(action, values).catch((error) => ({ notice: error.message }));
  notify(answer.notice ?? "");
  drawn = {}; // A switch that was refused must spring back.
  await refresh();
  return answer;
}

function look(changes) {
  Object.assign(wanted, changes);
  return refresh();
}

const parts = views({ t, act, look });

/** Redraw one part, keeping the keyboard's focus and each block's scroll position. Output follows its end. */
function draw(name, data) {
  const focused = document.activeElement.id;
  const atEnd = (block) => block.scrollTop + block.clientHeight >= block.scrollHeight - 2;
  const blocks = () => [...$(name).querySelectorAll("pre")];
  const scrolled = new Map(blocks().filter((block) => name !== "jobs" || !atEnd(block)).map((block) => [block.id, block.scrollTop]));
  $(name).replaceChildren(...parts[name](data));
  for (const block of blocks()) block.scrollTop = scrolled.get(block.id) ?? (name === "jobs" ? block.scrollHeight : 0);
  $(focused)?.focus({ preventScroll: true });
}

async function refresh() {
  const turn = ++asked;
  try {
    const overview = await post("overview", wanted);
    if (turn !== asked) return;
    document.querySelector("main").hidden = false;
    for (const [name, data] of Object.entries(overview)) {
      if (drawn[name] !== JSON.stringify(data)) draw(name, data);
      drawn[name] = JSON.stringify(data);
    }
    if (unreachable) notify("");
    unreachable = false;
  } catch (error) {
    notify(error.message);
    unreachable = true;
  }
}

function speak(language) {
  wanted.language = sessionStorage.language = document.documentElement.lang = language;
  for (const node of document.querySelectorAll("[data-text]")) node.textContent = t(node.dataset.text);
  $("language").textContent = texts[language === "en" ? "zh" : "en"].language;
  drawn = {};
}

async function signIn() {
  const link = new URLSearchParams(location.hash.slice(1));
  history.replaceState(null, "", "/");
  speak(link.get("lang") ?? sessionStorage.language ?? (navigator.language.startsWith("zh") ? "zh" : "en"));
  // A used ticket leaves the page locked, which the first refresh reports.
  if (link.has("ticket")) sessionStorage.secret = (await post("enter", {}, link.get("ticket")).catch(() => ({}))).key;
}

$("language").onclick = () => {
  speak(wanted.language === "en" ? "zh" : "en");
  refresh();
};
$("theme").onclick = () => {
  const style = document.documentElement.style;
  const dark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = dark ? "light" : "dark";
};
$("pair").onclick = async () => {
  $("code").textContent = (await act("pair", {})).code ?? "";
};
addEventListener("hashchange", signIn);

await signIn();
for (;;) {
  if (!document.hidden) await refresh();
  await new Promise((resolve) => setTimeout(resolve, POLL_MILLISECONDS));
}
