// The Network page. `earlier` is a case that opening another network, or clearing, would lose.

import {
  attempt, byId, clearResults, fill, markStale, showAnswer, showSection, start, valuesOf,
} from "./page.js";
import { abandon, ask } from "./server.js";
import { keep, state } from "./storage.js";

const typed = byId("typed");
const view = () => ({
  files: state.files,
  findings: state.findings,
  target: state.target,
  versus: state.versus,
});
const setAside = () => ({ earlier: state.changed ? view() : state.earlier, changed: false });

async function update(changes) {
  keep(changes);
  byId("restore").hidden = !state.earlier;
  abandon("section");
  markStale(true);
  const reply = await ask("answer", view());
  showAnswer(reply);
  if (reply.answered) await showSection(view());
  else clearResults();
}

const change = (changes) => update({ ...changes, changed: true });

async function open(files) {
  const { findings, target } = await ask("open", { files });
  await update({ ...setAside(), files, findings, target, versus: "" });
}

const actions = {
  finding: ({ node, state: value }) => {
    const findings = { ...state.findings, [node]: value };
    if (state.findings[node] === value) delete findings[node];
    return change({ findings });
  },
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

start({ view, open, actions, first: () => (state.files ? update() : open("example:chest-clinic")) });
