// The Audit page. `asked` is what the job was started with, so a restarted server can run it again.

import {
  attempt, byId, clearProblems, clearResults, fill, show, showSection, start, valuesOf,
} from "./page.js";
import { Problem, abandon, ask } from "./server.js";
import { keep, state } from "./storage.js";

const POLL_MS = 300;
const form = byId("questions");
const view = () => ({ job: state.job ?? "" });
let timer;

function showStage(text, done) {
  const running = done !== undefined;
  byId("job").hidden = !text;
  byId("stage").textContent = text;
  byId("progress").hidden = byId("cancel").hidden = !running;
  if (done) byId("progress").value = done;
  else byId("progress").removeAttribute("value");
}

// An analysis is too slow to follow each edit, so its results say when the form has left them behind.
function markOutdated() {
  const outdated = byId("findings").hasChildNodes() && JSON.stringify(state.form) !== JSON.stringify(state.asked);
  byId("outdated").hidden = !outdated;
  document.body.classList.toggle("outdated", outdated);
}

function keepForm() {
  keep({ form: valuesOf(form) });
  markOutdated();
}

async function watch() {
  const reply = await ask("status", view()).catch((error) => {
    if (error instanceof Problem) showStage("The analysis was interrupted.");
    throw error;
  });
  if (reply.status === "forgotten") return run(state.asked);
  if (!byId("findings").hasChildNodes()) byId("findings").innerHTML = reply.findings;
  markOutdated();
  if (reply.status === "running") {
    showStage(`${reply.stage}…`, reply.done);
    timer = setTimeout(() => attempt(watch, form), POLL_MS);
  } else if (reply.status === "finished") {
    showStage("");
    await showSection(view());
  } else {
    showStage(reply.status === "failed" ? "The analysis could not be done." : "Cancelled.");
    if (reply.message) throw new Problem(reply.message);
  }
}

async function stop() {
  clearTimeout(timer);
  abandon("status", "section");
  const stopped = view();
  keep({ job: null });
  if (stopped.job) await ask("cancel", stopped, stopped.job);
}

async function run(values) {
  // Never abandoned, because a job whose id is lost could not be cancelled.
  const { files } = state;
  const { job } = await ask("start", { files, form: values }, Symbol());
  if (files !== state.files) return ask("cancel", { job }, job);
  const stopping = stop();
  keep({ job, asked: values });
  clearResults();
  markOutdated();
  await stopping;
  await watch();
}

async function describe(values) {
  const reply = await ask("open", { files: state.files, form: values });
  show(reply);
  fill(form, { targets: reply.chosen, ...values });
  keepForm();
}

// A model may need its dialect, or a table its columns' roles, before it can be described.
async function describeOrAsk(values) {
  try {
    await describe(values);
  } catch (error) {
    if (error.field === "dialect") byId("dialect").hidden = false;
    else byId("roles").open = true;
    throw error;
  }
}

async function open(files, names) {
  const stopping = stop();
  abandon("open");
  keep({ files, form: {} });
  clearProblems();
  clearResults();
  markOutdated();
  show({ html: { choices: "" } });
  byId("title").firstElementChild.textContent = names.join(", ") || "Audit";
  byId("dialect").hidden = true;
  fill(form, { dialect: "", columns: "" });
  showStage("");
  await attempt(async () => {
    await stopping;
    await describeOrAsk({});
    if (names.length) showStage("Choose what to ask, and press Run.");
    else await run(state.form);
  }, form);
}

async function resume() {
  byId("dialect").hidden = !state.form.dialect;
  fill(form, state.form);
  await describeOrAsk(state.form);
  if (state.job) await watch();
  else showStage("Choose what to ask, and press Run.");
}

form.addEventListener("input", ({ target }) => {
  keepForm();
  if (target.name !== "dialect" && target.name !== "columns") return;
  clearProblems();
  attempt(() => describe(state.form), form);
});

const actions = {
  run,
  cancel: async () => {
    await stop();
    showStage("Cancelled.");
    byId("run").focus();
  },
};

start({ view, open, actions, first: () => (state.files ? attempt(resume, form) : open("example:hiv-pregnancy", [])) });
