// Asking the server. Every number, and all HTML, comes from there.

import { keepFiles, keptFiles } from "./storage.js";

const PAGE = document.body.dataset.page;
const LIMIT = Number(document.body.dataset.uploadLimit);
const channels = new Map();

// A message for the user, and the field that it belongs beside.
export class Problem extends Error {
  constructor(message, field) {
    super(message);
    this.field = field;
  }
}

async function post(url, options) {
  try {
    return await fetch(url, { method: "POST", ...options });
  } catch (error) {
    if (error.name === "AbortError") throw error;
    throw new Problem("The server is not answering. Run evisyn serve again, and go on: your work is kept.");
  }
}

async function read(response) {
  const reply = response.status < 500 ? await response.json() : {};
  if (reply.error) throw new Problem(reply.error, reply.field);
  if (!response.ok) throw new Problem("evisyn could not do this. The terminal that runs it may say why.");
  return reply;
}

async function send(files) {
  const body = new FormData();
  for (const file of files) body.append("files", new Blob([file.content]), file.name);
  return (await read(await post("/files", { body }))).files;
}

// Returns the key by which the server knows these files.
export async function upload(chosen) {
  if (chosen.reduce((total, file) => total + file.size, 0) > LIMIT) {
    throw new Problem(`This is over the limit of ${LIMIT / 1e6} MB. Use the command line for it.`);
  }
  const files = await Promise.all(
    chosen.map(async (file) => ({ name: file.name, content: await file.arrayBuffer() })),
  );
  const key = await send(files);
  await keepFiles(key, files);
  return key;
}

export function abandon(...names) {
  for (const name of names) channels.get(name)?.abort();
}

// A request abandons the last one on its channel, so that a late reply never replaces a newer one.
export async function ask(route, body, channel = route, resent = false) {
  abandon(channel);
  const controller = new AbortController();
  channels.set(channel, controller);
  const response = await post(`/${PAGE}/${route}`, {
    headers: { "content-type": "application/json" },
    body: JSON.stringify(body),
    signal: controller.signal,
  });
  if (response.headers.has("content-disposition")) return save(response);
  const reply = await read(response).finally(() => controller.signal.throwIfAborted());
  if (!reply.missing) return reply;
  const files = resent ? null : await keptFiles(reply.missing);
  if (!files) throw new Problem("These files are no longer kept. Open them again.");
  await send(files);
  controller.signal.throwIfAborted();
  return ask(route, body, channel, true);
}

async function save(response) {
  const link = document.createElement("a");
  link.download = decodeURIComponent(response.headers.get("content-disposition").split("''")[1]);
  link.href = URL.createObjectURL(await response.blob());
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
