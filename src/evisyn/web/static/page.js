// What all pages share: showing replies and problems, forms, tabs, menus and the keyboard.

import { Problem, ask, upload } from "./server.js";
import { keep, state } from "./storage.js";

export const byId = (id) => document.getElementById(id);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];

export function show({ html = {} }) {
  const focused = document.activeElement?.id;
  for (const [id, content] of Object.entries(html)) byId(id).innerHTML = content;
  if (focused && document.activeElement === document.body) byId(focused)?.focus({ preventScroll: true });
}

// Results that no longer match the input are faded until they are replaced.
export function markStale(stale, elements = all("[data-result]")) {
  for (const element of elements) element.setAttribute("aria-busy", stale);
}

export function showAnswer(reply) {
  show(reply);
  markStale(false, all("[data-result]:not(#details)"));
}

export function clearResults() {
  show({ html: { findings: "", tabs: "", section: "" } });
}

export async function showSection(view) {
  markStale(true, [byId("details")]);
  show(await ask("section", { ...view, tab: state.tab ?? "" }));
  markStale(false, [byId("details")]);
}

export function clearProblems(within = document) {
  for (const place of all("[data-problem], #notice", within)) place.textContent = "";
  for (const input of all("[aria-invalid]", within)) input.removeAttribute("aria-invalid");
}

export function showProblem({ message, field }, form) {
  const place = (field && byId(`problem-${field}`)) || form?.querySelector('[data-problem="form"]');
  (place ?? byId("notice")).textContent = message;
  byId(`field-${field}`)?.setAttribute("aria-invalid", "true");
  place?.closest("details")?.setAttribute("open", "");
}

export async function attempt(work, form) {
  try {
    await work();
  } catch (error) {
    if (error instanceof Problem) showProblem(error, form);
    else if (error.name !== "AbortError") throw error;
  }
}

export function valuesOf(form) {
  const values = {};
  for (const input of all("[name]", form)) {
    if ("list" in input.dataset) (values[input.name] ??= []).push(...(input.checked ? [input.value] : []));
    else if (input.type === "checkbox") values[input.name] = input.checked;
    else if (input.type !== "radio" || input.checked) values[input.name] = input.value;
  }
  return values;
}

export function fill(form, values) {
  for (const input of all("[name]", form).filter(({ name }) => name in values)) {
    const value = values[input.name];
    if ("list" in input.dataset) input.checked = value.includes(input.value);
    else if (input.type === "checkbox") input.checked = value;
    else if (input.type === "radio") input.checked = input.value === value;
    else input.value = value;
  }
}

function closeMenus(except) {
  for (const menu of all(".dropdown[open]")) if (menu !== except) menu.open = false;
}

function onKey(event) {
  const { key, target } = event;
  if (key === "Escape") {
    target.closest(".dropdown")?.querySelector("summary").focus();
    closeMenus();
  } else if ((key === "Enter" || key === " ") && target.matches("g[role=button]")) {
    event.preventDefault();
    target.dispatchEvent(new MouseEvent("click", { bubbles: true }));
  } else if ((key === "ArrowLeft" || key === "ArrowRight") && target.role === "tab") {
    const tabs = all("[role=tab]");
    const next = tabs.at((tabs.indexOf(target) + (key === "ArrowLeft" ? -1 : 1)) % tabs.length);
    next.focus();
    next.click();
  }
}

// `view` gives what the server needs for a result, `open` takes a key of files and their names,
// and `actions` answer the page's `data-action` buttons and `data-submit` forms. `wait` is given the
// slow requests that all pages make.
export function start({ view, open, actions, first, wait = (request) => request }) {
  const handlers = {
    choose: () => byId("chooser").click(),
    example: ({ name }) => open(`example:${name}`, []),
    download: ({ format }) => wait(ask(`download/${format}`, view(), "download")),
    tab: ({ title }) => {
      keep({ tab: title });
      for (const tab of all("[role=tab]")) tab.ariaSelected = tab.dataset.title === title;
      return wait(showSection(view()));
    },
    ...actions,
  };
  document.addEventListener("click", ({ target }) => {
    const button = target.closest("[data-action]");
    closeMenus(button ? null : target.closest(".dropdown"));
    if (!button) return;
    byId("notice").textContent = "";
    attempt(() => handlers[button.dataset.action](button.dataset), button.form);
  });
  document.addEventListener("submit", (event) => {
    event.preventDefault();
    clearProblems();
    attempt(() => handlers[event.target.dataset.submit](valuesOf(event.target)), event.target);
  });
  document.addEventListener("keydown", onKey);
  byId("chooser").addEventListener("change", ({ target }) => {
    const files = [...target.files];
    target.value = "";
    byId("notice").textContent = "";
    if (files.length) attempt(async () => open(await upload(files), files.map((file) => file.name)));
  });
  attempt(first);
}
