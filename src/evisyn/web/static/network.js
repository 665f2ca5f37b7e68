// The Network page. `earlier` is a case that opening another network, or clearing, would lose.
// After Cancel the page is `paused`: it shows the case, and calculates nothing until asked to.

import {
  attempt, byId, clearResults, fill, markStale, showAnswer, showSection, start, valuesOf,
} from "./page.js";
import { abandon, ask } from "./server.js";
import { keep, state } from "./storage.js";

const PATIENCE_MS = 700;
const LEGIBLE_SCALE = 0.55;
const typed = byId("typed");
const view = () => ({
  files: state.files,
  findings: state.findings,
  target: state.target,
  versus: state.versus,
  paused: Boolean(state.paused),
});
const setAside = () => ({ earlier: state.changed ? view() : state.earlier, changed: false });

let waiting = 0;

// Abandoning a request stops its calculation in the server.
async function cancellable(work) {
  const timer = setTimeout(() => (byId("working").hidden = false), PATIENCE_MS);
  waiting += 1;
  try {
    return await work;
  } finally {
    clearTimeout(timer);
    if (--waiting === 0) byId("working").hidden = true;
  }
}

async function update(changes) {
  keep(changes);
  byId("restore").hidden = !state.earlier;
  abandon("section");
  markStale(true);
  const reply = await cancellable(ask("answer", view()));
  showAnswer(reply);
  const width = byId("graph").querySelector("svg")?.getAttribute("width") ?? 0;
  byId("graph").style.setProperty("--legible", `${LEGIBLE_SCALE * width}px`);
  if (reply.answered) await cancellable(showSection(view()));
  else clearResults();
}

const change = (changes) => update({ ...changes, changed: true });

async function open(files) {
  const { findings, target } = await ask("open", { files });
  await update({ ...setAside(), files, findings, target, versus: "", paused: false });
}

const actions = {
  finding: ({ node, state: value }) => {
    const findings = { ...state.findings, [node]: value };
    if (state.findings[node] === value) delete findings[node];
    return change({ findings });
  },
  cancel: async () => {
    abandon("download");
    await update({ paused: true });
    byId("calculate").focus();
  },
  calculate: () => update({ paused: false }),
  target: ({ claim }) => change({ target: claim }),
  clear: () => update({ ...setAside(), findings: {} }),
  restore: () => change({ ...state.earlier, earlier: state.changed ? view() : null }),
  type: ({ node }) => {
    byId("more").open = true;
    fill(typed, { node, value: state.findings[node] ?? "" });
    byId("field-value").focus();
  },
  add: async (values) => {
    const { node, value } = await ask("finding", { files: state.files, ...values });
    typed.reset();
    await change({ findings: { ...state.findings, [node]: value }, draft: null });
  },
};

byId("case").addEventListener("change", ({ target }) => attempt(() => change({ [target.id]: target.value })));
typed.addEventListener("input", () => keep({ draft: valuesOf(typed) }));
if (state.draft) {
  fill(typed, state.draft);
  byId("more").open = true;
}

start({ view, open, actions, wait: cancellable, first: () => (state.files ? update() : open("example:chest-clinic")) });
