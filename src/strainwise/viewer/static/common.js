// Elements, messages, and the line to the server.

export const byId = (id) => document.getElementById(id);

// Strings among the children become text nodes, so no name is ever read as markup.
export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export const chip = (text, colour) => element("i", { className: "chip", style: `--colour: ${colour}` }, text);

export async function ask(what, fields = {}) {
  const response = await fetch(`api/${what}`, { method: "POST", body: JSON.stringify(fields) }).catch(() => {
    throw new Error("The server does not answer. Start the command again and open its new address.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

// Without children, the message goes away.
export function tell(kind, ...children) {
  Object.assign(byId("message"), { className: kind, hidden: !children.length }).replaceChildren(...children);
}

export const complain = (error) => tell("error", error.message, error.remedy ?? "");

export async function busy(text, work) {
  const status = Object.assign(byId("status"), { className: "", textContent: text });
  try {
    return await work();
  } finally {
    status.textContent = "";
  }
}

// Calls that come while `work` runs make it run once more, so the states on the way are skipped.
export function latest(work) {
  let running = null;
  let stale = false;
  return () => {
    stale = true;
    running ??= (async () => {
      while (stale) {
        stale = false;
        await work().catch(complain);
      }
      running = null;
    })();
    return running;
  };
}

// Keep some fields of an object over a reload of this tab.
export function keep(object, name, ...fields) {
  const key = `${name}${location.search}`;
  Object.assign(object, JSON.parse(sessionStorage.getItem(key)));
  addEventListener("pagehide", () => {
    sessionStorage.setItem(key, JSON.stringify(Object.fromEntries(fields.map((field) => [field, object[field]]))));
  });
}
