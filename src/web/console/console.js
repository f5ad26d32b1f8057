// Keeps the page up to date, and leaves alone what a person has opened or typed.
const EVERY_MS = 1000;
// A button must not slide away under a pointer that is about to press it.
const STEADY_MS = 2000;
let aimedAt = -Infinity;
let lastText = "";

function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.matches("textarea, select") || old.isEqualNode(fresh)) return;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  const wanted = new Set([...fresh.children].map((child) => child.id));
  for (const child of [...old.children]) if (child.id && !wanted.has(child.id)) child.remove();
  const byId = new Map([...old.children].map((child) => [child.id, child]));
  let next = old.firstChild;
  for (const child of [...fresh.childNodes]) {
    const isAlike = next && !next.id && next.nodeName === child.nodeName;
    const twin = child.id ? byId.get(child.id) : isAlike && next;
    if (twin) morph(twin, child);
    if (twin === next && twin) next = next.nextSibling;
    else old.insertBefore(twin || child, next);
  }
  while (next?.nextSibling) next.nextSibling.remove();
  next?.remove();
}

async function refresh() {
  const reply = await fetch(location.href, { signal: AbortSignal.timeout(10 * EVERY_MS) });
  if (reply.status === 401) return location.reload();
  if (!reply.ok) throw new Error(reply.statusText);
  const text = await reply.text();
  if (text === lastText || performance.now() - aimedAt < STEADY_MS) return;
  lastText = text;
  const fresh = new DOMParser().parseFromString(text, "text/html");
  document.title = fresh.title;
  morph(document.querySelector("main"), fresh.querySelector("main"));
}

addEventListener("pointermove", (event) => {
  if (event.target.closest("main button")) aimedAt = performance.now();
});
addEventListener("change", (event) => event.target.matches(".filters select") && event.target.form.submit());
addEventListener("keydown", (event) => {
  const search = document.querySelector("[type=search]");
  if (event.key === "/" && search && !event.target.matches("input, textarea")) {
    event.preventDefault();
    search.focus();
  }
});

const address = new URL(location.href);
address.searchParams.delete("done");
history.replaceState(null, "", address);

for (let turn = 1; ; turn++) {
  await new Promise((resume) => setTimeout(resume, EVERY_MS));
  // A hidden tab still counts what needs a person in its title.
  if (document.hidden && turn % 15) continue;
  document.getElementById("offline").hidden = await refresh().then(() => true, () => false);
}
