// The user's work lives in the browser, so that a reload or a restart of the server loses none.

const KEY = `evisyn/${document.body.dataset.page}`;
const KEPT_UPLOADS = 12;

// Each tab has its own work. A new tab starts from the latest of any.
export const state = JSON.parse(sessionStorage.getItem(KEY) ?? localStorage.getItem(KEY) ?? "{}");

export function keep(changes = {}) {
  const text = JSON.stringify(Object.assign(state, changes));
  try {
    sessionStorage.setItem(KEY, text);
    localStorage.setItem(KEY, text);
  } catch {
    document.getElementById("notice").textContent =
      "This is too much for the browser to keep, so a reload would lose it. Keep your own copy.";
  }
}

function settled(request) {
  return new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });
}

async function uploads() {
  const opening = indexedDB.open(KEY, 1);
  opening.onupgradeneeded = () => opening.result.createObjectStore("uploads").createIndex("time", "time");
  return (await settled(opening)).transaction("uploads", "readwrite").objectStore("uploads");
}

export async function keepFiles(key, files) {
  const store = await uploads();
  await settled(store.put({ files, time: Date.now() }, key));
  const keys = await settled(store.index("time").getAllKeys());
  for (const old of keys.slice(0, -KEPT_UPLOADS)) store.delete(old);
}

export async function keptFiles(key) {
  return (await settled((await uploads()).get(key)))?.files;
}
