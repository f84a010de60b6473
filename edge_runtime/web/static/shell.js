// The frame around the views: navigation, the line's state, and the box's problems.

import { get } from "./api.js";
import { fill, h, icon, refill } from "./dom.js";
import { capital, count, recipeName, sentence } from "./format.js";
import { Scope, announce, choose, may, picked, recipe, state } from "./state.js";
import { history } from "./views/history.js";
import { memory } from "./views/memory.js";
import { review } from "./views/review.js";
import { run } from "./views/run.js";
import { setup } from "./views/setup.js";
import { system } from "./views/system.js";
import { teach } from "./views/teach.js";
import { badge, banner, empty, iconButton } from "./widgets/basics.js";
import { closeDialogs, dialog } from "./widgets/dialog.js";
import { pastMessages, toast } from "./widgets/messages.js";

const VIEWS = { run, setup, teach, review, history, memory, system };
const NAMES = { setup: "Set up" };
const IN_A_RECIPE = ["setup", "teach", "review", "memory"];
const LIVE_MS = 250;
const STATUS_MS = 5000;
const PATIENCE_MS = 3000;

async function poll() {
  const before = state.live;
  let live;
  try {
    live = await get("live", { recipe: state.chosen }, PATIENCE_MS);
    if (live.commit !== before?.commit) state.recipes = (await get("recipes")).items;
  } catch (error) {
    state.offline = error.status !== 401;
    if (before) announce("live");
    throw error;
  }
  if (state.chosen !== null && !state.recipes.some(({ number }) => number === state.chosen)) {
    if (state.inRecipe) toast(`Recipe ${state.chosen} was deleted. This is now another recipe.`, "unknown");
    choose(null);
  }
  const returned = state.offline;
  Object.assign(state, { live, offline: false });
  announce("live");
  if (before && (returned || live.commit !== before.commit)) announce("commit");
  if (before && (live.commit !== before.commit || live.line.error !== before.line.error)) announce("changed");
}

async function pollStatus() {
  state.status = await get("status", {}, 2 * STATUS_MS);
  announce("status");
}

const offered = () => Object.keys(VIEWS).filter((name) => name !== "setup" || may("engineer"));

const nameOf = (view) => NAMES[view] ?? capital(view);

function viewInAddress() {
  const [view, tab] = location.hash.slice(2).split("/");
  return offered().includes(view) ? [view, tab] : ["run"];
}

function showMessages() {
  const past = pastMessages();
  dialog({ title: "Messages", recipe: null, body: past.length ? h("div", past) : empty("messages", "None yet", "What comes of your actions is listed here until you sign out.") });
}

function lineState({ offline, ready, simulated, pinned }) {
  if (offline) return badge("error", "No connection");
  return [
    simulated && badge("neutral", "Simulated camera", "camera"),
    pinned && badge("recognised", `Pinned: ${pinned}`, "pin"),
    ready ? badge("pass", "Ready") : badge("error", "Not ready"),
  ];
}

function alarm({ offline, problems: all, view }) {
  const problems = all.filter((problem) => view !== "run" || !problem.startsWith("Unknown parts are rising")); // Run says why.
  if (offline) return banner("error", "The box does not answer. Nothing on this page is up to date.");
  if (!problems.length || view === "system") return null;
  const more = problems.length > 1 ? `All ${count(all.length, "problem")}` : "Details";
  return banner("error", sentence(problems[0]), h("a.button.small", { href: "#/system" }, more));
}

function recipeChoice({ view, running, current, recipes }, onchange) {
  if (!IN_A_RECIPE.includes(view)) {
    const known = recipes.find(([number]) => number === running);
    return h("span.recipe", h("span.dim", "Recipe"), h("b.clip", known?.[1] ?? `${running} · does not exist`));
  }
  const options = recipes.map(([number, name]) =>
    h("option", { value: number, selected: number === current }, name, number === running && " (running)"));
  return h("label.recipe", h("span.dim", "Recipe"), h("select", { onchange, "aria-label": "Recipe" }, options),
    current !== running && badge("unknown", "Not running", "none"));
}

export async function shell(root, scope, reach, leave) {
  Object.assign(state, { live: null, chosen: picked(), inRecipe: false });
  if (!(await reach(() => Promise.all([poll(), pollStatus()]), scope)) || scope.signal.aborted) return;

  const [rail, choice, pills, alarms, main] = [h("nav.rail"), h(".choice"), h(".pills"), h(".alarms"), h("main")];
  const user = h(".user", h("b.clip", state.user.name), h("span.dim", capital(state.user.role)));
  const title = h(".title", h("b.clip", state.live.box), h("span.dim", "edge-runtime"));
  const logo = h("img.logo", { src: "icon.svg", alt: "" });
  const header = h("header.top", logo, title, choice, pills, iconButton("messages", "Messages", showMessages), user, iconButton("leave", "Sign out", leave));
  fill(root, h(".shell", header, rail, h(".content", alarms, main)));

  let [view, tab] = viewInAddress();
  let hash = location.hash;
  let mounted;
  let viewScope;
  function render() {
    const { live, offline, status } = state;
    const current = recipe();
    state.inRecipe = IN_A_RECIPE.includes(view);
    const marks = { review: live.unknown_parts, system: status.problems.length + Boolean(live.held_changes) };
    refill(rail, [view, marks], () =>
      offered().map((name) =>
        h("a", { href: `#/${name}`, "aria-current": name === view && "page", "aria-label": nameOf(name) },
          icon(name), nameOf(name), marks[name] > 0 && h(`span.mark.${name}`, marks[name]))));
    const recipes = state.recipes.map((one) => [one.number, recipeName(one)]);
    refill(choice, { view, running: live.line.recipe, current: current.number, recipes }, (data) => recipeChoice(data, pick));
    refill(pills, { offline, ready: live.line.ready, simulated: live.simulated, pinned: live.pinned }, lineState);
    refill(alarms, { offline, problems: status.problems, view }, alarm);
    main.classList.toggle("offline", offline);

    // A changeover by the PLC must not move work in hand to another product.
    if (state.inRecipe) state.chosen = current.number;
    const wanted = JSON.stringify([view, tab, state.inRecipe && [current.number, current.product]]);
    if (wanted === mounted) return;
    mounted = wanted;
    closeDialogs(); // They would act on what is no longer behind them.
    viewScope?.end();
    viewScope = new Scope(scope);
    document.title = `${nameOf(view)} · ${live.box}`;
    fill(main, VIEWS[view](viewScope, tab));
  }

  function mayLeave() {
    const unsaved = viewScope.unsaved();
    const body = h("p", `You would lose ${unsaved}.`);
    return !unsaved || dialog({ title: "Leave this view?", body, verb: "Leave", danger: true, submit: () => true });
  }

  async function pick({ target }) {
    if (await mayLeave()) choose(Number(target.value));
    else target.value = recipe().number;
    announce("live");
  }

  async function navigate() {
    if (viewScope.unsaved() && !(await mayLeave())) return window.history.replaceState(null, "", hash || "#/run");
    [view, tab] = viewInAddress();
    hash = location.hash;
    if (!IN_A_RECIPE.includes(view)) state.chosen = picked();
    render();
  }

  addEventListener("hashchange", navigate, { signal: scope.signal });
  addEventListener("beforeunload", (event) => viewScope.unsaved() && event.preventDefault(), { signal: scope.signal });
  scope.on("live", render);
  scope.on("changed", pollStatus);
  scope.every(LIVE_MS, poll);
  scope.every(STATUS_MS, pollStatus);
}
