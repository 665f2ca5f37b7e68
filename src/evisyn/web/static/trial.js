// The Trial page. `past` and `future` hold whole trials, and `draft` is what a form has so far.

import {
  attempt, byId, clearProblems, fill, markStale, show, showAnswer, showSection, start, valuesOf,
} from "./page.js";
import { Problem, abandon, ask } from "./server.js";
import { keep, state } from "./storage.js";

const MAX_UNDO = 100;
const NO_FORM = { directive: "", draft: null, creating: false, record: null };
const panel = byId("panel");
const view = () => ({
  trial: state.trial,
  cohort: state.cohort,
  directive: state.directive,
  estimand: state.estimand,
});
const focusPanel = () => panel.querySelector("input:not([type=hidden]), button:enabled")?.focus();
const focusCohort = () => byId(`cohort-${state.cohort}`).focus();

// Each step starts from the trial that the step before it left, however fast the clicks come.
let last = Promise.resolve();
const inTurn = (step) => (...given) => (last = last.catch(() => {}).then(() => step(...given)));

async function sample() {
  try {
    showAnswer(await ask("sampled", view()));
  } catch (error) {
    if (error instanceof Problem) {
      byId("headline").classList.add("failed");
      show({ html: { tabs: "", section: "" } });
    }
    throw error;
  }
  await showSection(view());
}

function present(reply, history) {
  abandon("sampled", "section");
  keep({ trial: reply.trial, cohort: reply.cohort, ...history });
  markStale(true);
  byId("headline").classList.remove("failed");
  showAnswer(reply);
  byId("undo").disabled = !state.past.length;
  byId("redo").disabled = !state.future.length;
  attempt(sample);
}

function edited(reply) {
  const same = JSON.stringify(reply.trial) === JSON.stringify(state.trial);
  const past = state.trial ? [...state.past, state.trial].slice(-MAX_UNDO) : [];
  present(reply, { ...NO_FORM, ...(same ? {} : { past, future: [] }) });
}

async function edit(route, values) {
  edited(await ask(route, { ...view(), values }));
  focusCohort();
}

async function travel(from, to) {
  if (!state[from].length) return;
  const reply = await ask("preview", { ...view(), trial: state[from].at(-1), directive: "" });
  present(reply, { ...NO_FORM, [from]: state[from].slice(0, -1), [to]: [...state[to], state.trial] });
}

async function select(cohort, directive = "") {
  const reply = await ask("select", { ...view(), cohort, directive });
  keep({ ...NO_FORM, cohort: reply.cohort, directive: reply.directive });
  show(reply);
  drawPriors();
}

async function importRecord(files, values = {}) {
  const reply = await ask("import", { files, values });
  if (reply.trial) return edited(reply);
  keep({ ...NO_FORM, record: { files, values } });
  show(reply);
  focusPanel();
}

function showNewTrial() {
  panel.replaceChildren(byId("new-trial").content.cloneNode(true));
}

// While a prior is being typed it is unreadable, so the reason is shown as a hint.
async function drawPrior({ name, value, dataset }) {
  const place = byId(`prior-${name}`);
  abandon(place.id);
  if (!value.trim()) return place.replaceChildren();
  try {
    place.innerHTML = (await ask("prior", { text: value, scale: dataset.scale }, place.id)).curve;
  } catch (error) {
    if (!(error instanceof Problem)) throw error;
    place.textContent = error.message;
  }
}

function drawPriors() {
  for (const input of panel.querySelectorAll("[data-scale]")) attempt(() => drawPrior(input));
}

const open = inTurn(async (files, names) => {
  if (names[0]?.toLowerCase().endsWith(".json")) await importRecord(files);
  else edited(await ask("open", { files }));
});

const resume = inTurn(async () => {
  const { draft, record } = state;
  present(await ask("preview", view()));
  if (state.creating) showNewTrial();
  if (record) await importRecord(record.files, record.values);
  keep({ draft });
  if (draft) fill(panel, draft);
  drawPriors();
});

const actions = {
  cohort: inTurn(async ({ cohort }) => {
    await select(cohort);
    focusPanel();
  }),
  directive: inTurn(async ({ cohort, directive }) => {
    await select(cohort ?? state.cohort, directive);
    focusPanel();
  }),
  close: inTurn(async () => {
    await select(state.cohort);
    focusCohort();
  }),
  new: inTurn(() => {
    keep({ ...NO_FORM, creating: true });
    showNewTrial();
    focusPanel();
  }),
  // A form that is sent twice has closed by its second turn.
  apply: inTurn((values) => state.directive && edit("apply", values)),
  remove: inTurn(() => state.directive && edit("remove")),
  create: inTurn((values) => state.creating && edit("new", values)),
  answer: inTurn((values) => state.record && importRecord(state.record.files, values)),
  undo: inTurn(() => travel("past", "future")),
  redo: inTurn(() => travel("future", "past")),
  resample: inTurn(() => {
    byId("headline").classList.remove("failed");
    attempt(sample);
  }),
  save: inTurn(() => ask("save", view())),
  estimand: ({ name }) => {
    keep({ estimand: name });
    return showSection(view());
  },
};

panel.addEventListener("input", ({ target }) => {
  keep({ draft: valuesOf(panel) });
  clearProblems(target.closest(".field") ?? panel);
  if (target.dataset.scale) attempt(() => drawPrior(target));
});

document.addEventListener("keydown", (event) => {
  const key = event.key?.toLowerCase();
  if (key === "escape" && panel.contains(event.target)) attempt(actions.close);
  if (!(event.ctrlKey || event.metaKey) || panel.querySelector("form")) return;
  if (key === "z" || key === "y") {
    event.preventDefault();
    attempt(key === "y" || event.shiftKey ? actions.redo : actions.undo);
  }
});

start({ view, open, actions, first: () => (state.trial ? resume() : open("example:metoprolol", [])) });
