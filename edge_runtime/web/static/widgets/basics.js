import { h, icon } from "../dom.js";
import { capital, sentence } from "../format.js";
import { toast } from "./messages.js";

const TAIL = 3;

/** The user said no, which needs no message. */
export class Declined extends Error {}

/** A tone is a verdict's name, or "neutral". Each has its own sign, so colour is never alone. */
export const badge = (tone, text = capital(tone), sign = tone) =>
  h(`span.badge.${tone}`, sign !== "neutral" && icon(sign), h("span.clip", text));

export const banner = (tone, text, action) =>
  h(`.banner.${tone}`, { role: tone === "info" ? "note" : "alert" }, icon(tone === "info" ? "info" : "error"), h(".grow", text), action);

export const empty = (sign, title, text, action) =>
  h(".empty", icon(sign), h("h3", title), text && h("p", text), action);

export const panel = (selector, title, tools, ...body) =>
  h(`section.panel${selector}`, h("header", h("h2", title), h(".tools", tools)), body);

/** A name that a user typed. Its direction cannot leak into the text around it. */
export const named = (text) => h("bdi.wrap", text);

/** A name where there is no room for it. Its end is kept, since that is where names tend to differ. */
export function brief(text) {
  const letters = [...text];
  const cut = letters.length > 3 * TAIL ? -TAIL : letters.length;
  return h("bdi.brief", { title: text }, h("span", letters.slice(0, cut).join("")), h("span", letters.slice(cut).join("")));
}

export const field = (label, input, hint) => h("label.field", h("span", label), input, hint && h("small", hint));

export const facts = (rows) =>
  h("dl.facts", rows.filter(Boolean).map(([name, value]) => [h("dt", name), h("dd", value)]));

export const figure = (name, value) => h("div", h("span.dim", name), h("b", value));

export const table = (heads, rows) =>
  h("table", h("thead", h("tr", heads.map((head) => h("th", head)))),
    h("tbody", rows.map((cells) => h("tr", cells.map((cell) => h("td", cell))))));

export const entry = (name, details, ...rest) => h(".entry", h(".grow", h("b", named(name)), h("small", details)), rest);

export const actions = (...buttons) => h(".actions", buttons);

export function meter(share, tone = "accent") {
  const level = h(`i.${tone}`);
  level.style.width = `${Math.min(Math.max(share, 0), 1) * 100}%`;
  return h(".meter", level);
}

/** A click handler that ignores a second tap while it works, and says why it failed. */
export const attempt = (work) =>
  async function handler() {
    if (this.ariaBusy) return;
    this.ariaBusy = "true";
    try {
      await work();
    } catch (error) {
      if (error instanceof Declined) return;
      if (error.status === undefined) throw error;
      toast(sentence(error.message), "error");
    } finally {
      this.ariaBusy = null;
    }
  };

export const button = (selector, sign, text, work, disabled = false) =>
  h(`button${selector}`, { type: "button", onclick: attempt(work), disabled }, sign && icon(sign), text);

export const iconButton = (sign, label, work, disabled = false) =>
  h("button.square", { type: "button", "aria-label": label, title: label, onclick: attempt(work), disabled }, icon(sign));

/** A view of tabs, each `key: [name, render]`. `render(scope)` gives the tab's tools, then its body. */
export const tabbed = (view, tabs) => (scope, tab) => {
  const current = Object.hasOwn(tabs, tab) ? tab : Object.keys(tabs)[0];
  const [tools, ...body] = tabs[current][1](scope);
  const links = Object.entries(tabs).map(([key, [name]]) => h("a", { href: `#/${view}/${key}`, "aria-current": key === current && "page" }, name));
  return h(".view", h("section.panel", h("header", h("nav.tabs", links), h(".tools", tools)), body));
};

export const select = (name, choices, current, onchange) =>
  h("select", { name, onchange }, choices.map(([value, text]) => h("option", { value, selected: String(value) === String(current) }, text)));

export function toggle(label, choices, current, onChange) {
  const set = segments(label, label, choices, current);
  set.classList.add("toggle");
  set.onchange = ({ target }) => onChange(target.value);
  return set;
}

/** Radio buttons side by side. Read the choice from the form, under `name`. */
export const segments = (legend, name, choices, current, hint) =>
  h("fieldset.field", h("legend", legend),
    h(".segments", Object.entries(choices).map(([value, text]) =>
      h("label", h("input", { type: "radio", name, value, checked: value === current }), text))),
    hint && h("small", hint));
