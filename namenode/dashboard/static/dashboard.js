// Keeps a page live by fetching it again and changing only what differs, so that scrolling, focus
// and selection survive and CSS can animate the change. All markup comes from the NameNode.

const REFRESH_MS = 400;
const RETRY_MS = 2000;
const PATIENCE_MS = 10000;

const main = document.querySelector("main");
const offline = document.getElementById("offline");
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

async function fetchPage(url, options) {
  const response = await fetch(url, options);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  return { ok: response.ok, title: page.title, main: page.querySelector("main") };
}

function update(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeType !== Node.ELEMENT_NODE) {
    old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.dataset.load && old.dataset.load === fresh.dataset.load) return;
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  updateChildren(old, fresh);
}

function updateChildren(old, fresh) {
  let next = old.firstChild;
  for (const child of [...fresh.childNodes]) {
    let match = child.id ? document.getElementById(child.id) : next;
    if (match?.parentNode !== old || match.nodeName !== child.nodeName || match.id !== child.id) {
      old.insertBefore(child, next);
      continue;
    }
    if (match === next) next = next.nextSibling;
    else old.insertBefore(match, next);
    update(match, child);
  }
  while (next?.nextSibling) next.nextSibling.remove();
  next?.remove();
}

// A part with `data-load` costs a read from a DataNode, so it is fetched once for each address.
const requested = new WeakMap();

async function loadPart(part) {
  const url = part.dataset.load;
  if (requested.get(part) === url) return;
  requested.set(part, url);
  const page = await fetchPage(url).catch(() => null);
  if (part.dataset.load !== url) return;
  if (page?.main) part.replaceChildren(...page.main.childNodes);
  if (!page?.ok) setTimeout(() => requested.delete(part), RETRY_MS);
}

async function refresh() {
  try {
    const page = await fetchPage(location.href, { signal: AbortSignal.timeout(PATIENCE_MS) });
    update(main, page.main);
    document.title = page.title;
    offline.hidden = true;
  } catch {
    offline.hidden = false;
  }
}

async function stayLive() {
  let pauseMs = REFRESH_MS;
  while ("live" in main.dataset) {
    main.querySelectorAll("[data-load]").forEach(loadPart);
    await sleep(pauseMs);
    const started = performance.now();
    if (!document.hidden) await refresh();
    // A page that is slow to make is asked for less often.
    const tookMs = offline.hidden ? performance.now() - started : 0;
    pauseMs = Math.max(REFRESH_MS, 6 * tookMs);
  }
}

// Returns whether the page should carry on as it is.
async function signIn() {
  const code = new URLSearchParams(location.hash.slice(1)).get("code");
  if (!code) return true;
  history.replaceState(null, "", location.pathname);
  const reply = await fetchPage("/ui/session", { method: "POST", headers: { "X-Code": code } });
  if (reply.ok) location.reload();
  else if (document.getElementById("error")) update(main, reply.main);
  else return true; // this browser was signed in already
  return false;
}

function setUpThemes() {
  const { style } = document.documentElement;
  style.colorScheme = localStorage.getItem("theme") ?? "";
  document.getElementById("theme").addEventListener("click", () => {
    const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    if (style.colorScheme && style.colorScheme !== system) localStorage.removeItem("theme");
    else localStorage.setItem("theme", system === "dark" ? "light" : "dark");
    style.colorScheme = localStorage.getItem("theme") ?? "";
  });
}

setUpThemes();
addEventListener("hashchange", signIn); // a link pasted into an open tab loads no new page
if (await signIn()) stayLive();
