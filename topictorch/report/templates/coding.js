const $ = (selector) => document.querySelector(selector);
const $$ = (selector) => [...document.querySelectorAll(selector)];

// Strings among the children become text nodes, never markup.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// All local files may share one storage, so a key names the page and the coder.
const pageKey = `topictorch-coding:${DATA.file.page}`;
const coderKey = (name) => `${pageKey}:${name.normalize("NFKC").toLowerCase()}`;
const unstored = new Map(); // what the browser would not keep lasts until the page is closed

function recall(storage, key) {
  try { return unstored.get(key) ?? JSON.parse(window[storage].getItem(key)); } catch { return null; }
}

function remember(storage, key, value) {
  try {
    window[storage].setItem(key, JSON.stringify(value));
    unstored.delete(key);
  } catch {
    unstored.set(key, value);
    $("#forgetful").hidden = false;
  }
}

// Each coder has an order of their own, so that tiredness and a liking for the first option favour no task.
function shuffled(items, seed) {
  let state = 0;
  for (const character of seed) state = (Math.imul(state, 31) + character.codePointAt(0)) | 0;
  const draw = () => {
    state = (state + 0x9e3779b9) | 0;
    const mixed = Math.imul(state ^ (state >>> 16), 0x85ebca6b);
    return Math.imul(mixed ^ (mixed >>> 13), 0xc2b2ae35) >>> 0;
  };
  return items.map((item) => [draw(), item]).sort((a, b) => a[0] - b[0]).map(([, item]) => item);
}

const words = DATA.tasks.filter((task) => !task.text), documents = DATA.tasks.filter((task) => task.text);
// Document tasks list the topics' words, which would settle the word tasks. So those come first, and then close.
const parts = [words, documents].filter((tasks) => tasks.length);
let work = null; // the coder's name, answers by the task's number, part, and place in that part
let isUnsaved = false;

const inOrder = () => shuffled(parts[work.part], coderKey(work.coder));
const isOpen = (task) => !(task.number in work.answers);

// What is stored is read first, since the page may be open in two tabs.
function change(edit) {
  const stored = recall("localStorage", coderKey(work.coder));
  if (stored) work = stored.part > work.part ? stored : { ...work, answers: stored.answers };
  if (stored !== work) edit();
  remember("localStorage", coderKey(work.coder), work);
}

function begin(name) {
  work = name ? recall("localStorage", coderKey(name)) ?? { coder: name, answers: {}, part: 0, place: 0 } : null;
  if (work && !parts[work.part]) work = { ...work, part: 0, place: parts[0].length };
  remember("sessionStorage", pageKey, name); // a reload keeps the coder, but the next visitor is asked
  show();
}

function go(place) {
  change(() => { work.place = place; });
  show();
}

function show() {
  const task = work && inOrder()[work.place];
  const screen = $(!work ? "#start" : task ? "#task" : work.part < parts.length - 1 ? "#between" : "#end");
  for (const each of $$("main > :is(form, section)")) each.hidden = each !== screen;
  $("#progress").hidden = $("#session").hidden = !work;
  $("#session [data-save]").hidden = screen.id === "end";
  $("#saved").textContent = "";
  if (task) showTask(task);
  else if (work) showTally(screen);
  if (work) showProgress();
  screen.querySelector("h2, input").focus({ preventScroll: true });
  scrollTo(0, 0);
}

function showTask(task) {
  $("#place").textContent = `${task.text ? "Document" : "Word"} task ${work.place + 1} of ${parts[work.part].length}`;
  $("#question").textContent = task.text ? "Which group of words has least to do with this text?" : "Which word does not belong?";
  Object.assign($("#text"), { textContent: task.text, hidden: !task.text });
  const order = shuffled([...task.options.keys()], `${coderKey(work.coder)}:${task.number}`);
  $("#options").replaceChildren(...order.map((option, place) => {
    const input = element("input", { type: "radio", name: "option", value: option, checked: work.answers[task.number] === option });
    input.addEventListener("change", () => choose(task, option));
    const shown = element("span", { dir: "auto", lang: $("#text").lang }, task.options[option].join(", "));
    return element("label", {}, input, shown, element("kbd", { ariaHidden: "true" }, place + 1));
  }));
  $("#task [data-back]").disabled = work.place === 0;
  $("#next").textContent = isOpen(task) ? "Skip" : "Next";
  $("#next").className = isOpen(task) ? "" : "main";
}

function showTally(screen) {
  const all = parts[work.part].length, open = parts[work.part].filter(isOpen).length;
  const kind = parts[work.part] === words ? "word" : "document";
  screen.querySelector(".tally").textContent = `You have answered ${open ? all - open : "all"} of the ${all} ${kind} tasks.`;
  screen.querySelector("[data-skipped]").hidden = !open;
}

function showProgress() {
  const answered = DATA.tasks.filter((task) => !isOpen(task)).length;
  Object.assign($("progress"), { max: DATA.tasks.length, value: answered });
  $("#who").textContent = work.coder;
  $("#answered").textContent = `${answered} of ${DATA.tasks.length} answered`;
}

function choose(task, option) {
  const part = work.part;
  change(() => { work.answers[task.number] = option; });
  if (work.part !== part) return show();
  isUnsaved = true;
  Object.assign($("#next"), { textContent: "Next", className: "main" });
  $("#saved").textContent = "";
  showProgress();
}

function save() {
  change(() => {});
  // Answers that a program gives through the browser are marked, so that they are never taken for a person's.
  const simulated = Boolean(navigator.webdriver) || /simulated/i.test(work.coder);
  const file = { ...DATA.file, coder: work.coder, simulated, saved: new Date().toISOString(), answers: work.answers };
  const name = `answers-${work.coder.replace(/[^\p{L}\p{M}\p{N}]+/gu, "-").replace(/^-|-$/g, "") || "coder"}.json`;
  const address = URL.createObjectURL(new Blob([`${JSON.stringify(file)}\n`], { type: "application/json" }));
  element("a", { href: address, download: name }).click();
  isUnsaved = false;
  $("#saved").replaceChildren("Look for ", element("bdi", {}, name), " among your downloads. If you save again, send only the newest file.");
}

function on(selector, type, act) {
  for (const each of $$(selector)) each.addEventListener(type, (event) => { event.preventDefault(); act(); });
}

on("#start", "submit", () => begin($("#name").value.trim().replace(/\s+/g, " ")));
on("#task", "submit", () => go(work.place + 1));
$("#next").addEventListener("click", (event) => {
  if (event.detail > 1 && !$("#options :checked")) event.preventDefault(); // a double click must not skip a task
});
on("[data-back]", "click", () => go(work.place - 1));
on("[data-skipped]", "click", () => go(Math.max(inOrder().findIndex(isOpen), 0)));
on("[data-save]", "click", save);
on("#close-words", "click", () => { change(() => Object.assign(work, { part: 1, place: 0 })); show(); });
on("#leave", "click", () => { $("#name").value = ""; begin(null); });

addEventListener("keydown", (event) => {
  if ($("#task").hidden || event.ctrlKey || event.metaKey || event.altKey) return;
  // By the key's place too, since French and Arabic keyboards give other characters.
  const input = $$("#options input")[(/^[1-9]$/.test(event.key) ? event.key : event.code.match(/^Digit(\d)$/)?.[1]) - 1];
  if (input) {
    input.click();
    input.focus();
  } else if (event.key === "Enter" && !event.target.matches("button")) {
    event.preventDefault();
    if (!event.repeat && $("#options :checked")) go(work.place + 1); // a second Enter must not skip a task
  }
});
addEventListener("beforeunload", (event) => { if (isUnsaved && unstored.size) event.preventDefault(); });

begin(recall("sessionStorage", pageKey));
