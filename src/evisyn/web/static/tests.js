// The Tests page. `earlier` is a typed table that opening another would otherwise lose.

import {
  attempt, byId, clearProblems, fill, markStale, showAnswer, showSection, start, valuesOf,
} from "./page.js";
import { abandon, ask } from "./server.js";
import { keep, state } from "./storage.js";

const PAUSE_MS = 300;
const form = byId("study");
const view = () => ({ form: state.form, results: state.results });
let timer;

async function answer() {
  const reply = await ask("answer", view());
  clearProblems(form);
  showAnswer(reply);
}

async function update() {
  clearTimeout(timer);
  abandon("section");
  markStale(true);
  byId("subtitle").textContent = state.form.title;
  try {
    await answer();
  } catch (error) {
    if (error.name !== "AbortError") clearProblems(form);
    throw error;
  }
  await showSection(view());
}

function present(changes) {
  keep(changes);
  fill(form, state.form);
  byId("more").open ||= Boolean(state.form.priors);
  byId("restore").hidden = !state.earlier;
  return attempt(update, form);
}

async function open(files) {
  const reply = await ask("open", { files });
  const earlier = state.typed ? state.form : state.earlier;
  await present({ form: reply.form, results: {}, typed: false, earlier });
}

const actions = {
  update,
  restore: () => present({ form: state.earlier, typed: true, earlier: state.typed ? state.form : null }),
  result: ({ test, value }) => {
    keep({ results: { ...state.results, [test]: value } });
    return attempt(byId("details").ariaBusy === "true" ? update : answer, form);
  },
};

form.addEventListener("input", ({ target }) => {
  // An example's title must not end up on a report of other data.
  if (target.name === "table" && !state.typed) byId("field-title").value = "";
  keep({ form: valuesOf(form), typed: state.typed || target.name === "table" || target.name === "title" });
  abandon("answer", "section");
  markStale(true);
  clearTimeout(timer);
  timer = setTimeout(() => attempt(update, form), PAUSE_MS);
});

start({ view, open, actions, first: () => (state.form ? present() : open("example:biliary")) });
