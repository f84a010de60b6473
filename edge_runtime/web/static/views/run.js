import { get, post, sleep } from "../api.js";
import { fill, h, icon, refill } from "../dom.js";
import { ago, capital, date, milliseconds, number, percent, sentence, time } from "../format.js";
import { choose, may, running, state } from "../state.js";
import { attempt, banner, button, empty, figure, meter, named, panel, toggle } from "../widgets/basics.js";
import { Boxes } from "../widgets/boxes.js";
import { Camera } from "../widgets/camera.js";
import { showPart } from "../widgets/correction.js";
import { dialog } from "../widgets/dialog.js";
import { JudgedFrame, deviation, partCaption, partName, placeRows, poseWords, sign, spoken, whatAndWhere } from "../widgets/part.js";
import { editStrictness } from "../widgets/strictness.js";
import { thumbnail } from "../widgets/thumbnail.js";

const COUNTED = ["pass", "fail", "unknown", "error", "recognised"];
const MANY = 10_000;
const REST_PER_TILE_MS = 150;
const PATIENCE_MS = 5000;

/** It leads to the running recipe, whichever was chosen there before. */
const link = (view, text) => h("a.button.small", { href: `#/${view}`, onclick: () => choose(null) }, text);

function hint({ rising, waiting, recipe }) {
  if (rising && recipe?.examples) {
    const text = `Unknowns are rising: ${rising.count} of the last ${rising.of} parts. ${rising.why ?? "Check the light, the lens and the parts."}`;
    return banner("unknown", text, waiting && link("review", "Review them"));
  }
  if (recipe?.examples === 0) {
    const way = may("engineer") ? link("setup", "Set it up") : may("operator") && link("teach", "Teach parts");
    return banner("info", "Nothing is taught yet, so every part is unknown.", way);
  }
  return recipe?.passing === 0 && banner("info", "No class has the verdict Pass, so no part is accepted.", may("engineer") && link("teach", "Set verdicts"));
}

/** Only a verdict that still stands is shown large. */
export function verdictCard({ offline, fault, part, waiting }) {
  const card = (tone, word, ...lines) => h(`.verdict.${tone}`, h(word.length > 7 ? "strong.long" : "strong", icon(tone), word), lines);
  if (offline) return card("none", "Offline", h("p", "The box does not answer."));
  if (fault) return card("error", "Not ready", h("p", sentence(fault)));
  if (!part) return card("none", "Waiting", h("p", waiting));
  return card(part.verdict, capital(part.verdict),
    h("p.what", named(whatAndWhere(part))), part.why && part.reason !== "failing_class" && h("p", sentence(part.why)));
}

const ranking = (part) => [h("h3", "Nearest classes"), part.ranking.map(([label, score]) =>
  [named(label), h("span"), h(".deviation", meter(score, label === part.label ? "accent" : "neutral"), h("span", score.toFixed(2)))])];

export function measures(part) {
  if (!part?.ranking.length && !part?.places.length) return h("p.dim.centred", part ? "Nothing was measured" : "No part to show");
  return [
    part.places.length
      ? placeRows(part.places)
      : h(".places", part.deviation !== null && [h("b", "Deviation"), h("span"), deviation(part.deviation)], ranking(part)),
    part.pose && h("p.dim", `Found ${poseWords(part.pose)}`),
  ];
}

function counters({ counts, median_ms: median, slowest_ms: slowest }) {
  const all = Object.values(counts).reduce((sum, one) => sum + one);
  const shown = COUNTED.filter((name) => name !== "recognised" || counts[name]);
  return [
    h(all < MANY ? ".counts" : ".counts.many", shown.map((name) =>
      h(`.count.${name}`, h("span.name", icon(name), capital(name)), h("b", number(counts[name])), h("span.dim", all ? percent(counts[name] / all) : "")))),
    h(".figures", figure("Parts", number(all)), figure("Median", milliseconds(median)), figure("Slowest", milliseconds(slowest))),
  ];
}

const reset = () => dialog({
  title: "Reset the counters?",
  body: h("p", "The counts and times start again on every page, and on the PLC's tags. History and the metrics are not touched."),
  verb: "Reset",
  submit: () => post("counters/reset"),
});

const currentPart = () => (!state.offline && state.live.current ? state.live.parts[0] : undefined);

/** The judged frame while its verdict stands, and else the live image. */
function picturePanel(scope) {
  const [camera, judged, slot, caption] = [new Camera(scope), new JudgedFrame(), h(".slot"), h(".caption")];
  const boxes = new Boxes(camera.frame);
  let wantsLive = false;
  let painted = null;
  judged.element.append(caption);
  camera.frame.append(h(".caption", "Live"));

  function place() {
    const wanted = wantsLive || !currentPart() || painted === null ? camera : judged;
    if (slot.firstChild !== wanted.element) fill(slot, wanted.element);
    boxes.show(state.live.outlines);
  }
  scope.on("live", () => {
    if (!currentPart()) painted = null;
    place();
  });
  scope.on("live", async () => {
    const id = currentPart()?.id;
    if (wantsLive || !id || id === painted) return;
    const part = await get("part", { result: id, glance: true }, PATIENCE_MS);
    await judged.show(part);
    fill(caption, sign(part.verdict), time(part.when), partName(part) && named(partName(part)));
    painted = id;
    place();
    await sleep(part.rest_ms);
  });
  const shown = toggle("Picture", { judged: "Last part", live: "Live" }, "judged", (value) => {
    wantsLive = value === "live";
    painted = null;
    place();
  });
  return h("section.panel.live", h("header", shown, h(".tools", may("operator") && button(".small", "run", "Inspect now", () => post("inspect")))), slot);
}

function recentPanel(scope) {
  const strip = h(".strip");
  let taught = new Map();
  // The strip holds still under a finger or the keyboard, or a press would land on a later part.
  let heldUntil = 0;
  let newest = 0;
  for (const name of ["pointerdown", "pointermove"]) strip.addEventListener(name, () => (heldUntil = Date.now() + 1200));

  const tile = (part) =>
    h(`button.tile.${part.verdict}`, { onclick: attempt(() => showPart(part.id)), "aria-label": spoken(part), "data-key": part.id, title: spoken(part) },
      thumbnail(part.image), part.taught_as && h("span.taught", icon("edit"), "Taught"), h("span.caption", partCaption(part)));
  scope.on("commit", async () => {
    const { items } = await get("parts", { limit: state.live.parts.length || 1 });
    taught = new Map(items.map((one) => [one.id, one.taught_as]));
  });
  scope.on("live", () => {
    const parts = state.live.parts.map((part) => ({ ...part, taught_as: taught.get(part.id) }));
    if (Date.now() < heldUntil || strip.querySelector(":focus-visible")) return;
    // On a fast line nobody can follow it anyway, and each new tile costs the box a JPEG.
    heldUntil = Date.now() + REST_PER_TILE_MS * parts.filter(({ id }) => id > newest).length;
    newest = parts[0]?.id ?? 0;
    refill(strip, parts.map((part) => [part.id, part.taught_as]), () => (parts.length ? parts.map(tile) : empty("clock", "Parts appear here as they are inspected")));
  });
  return h("section.panel.recent", { "aria-label": "Recent parts" }, strip, link("review/recent", ["All", icon("right")]));
}

export function run(scope) {
  const [hints, card, measured, counts] = [h(".hints"), h(".card"), h(".inside"), h(".inside")];
  const [age, since] = [h("span.dim.clip"), h("span.dim.clip")];

  scope.on("live", () => {
    const { live, offline } = state;
    const [part, [last]] = [currentPart(), live.parts];
    const fault = !live.line.ready && live.line.detail;
    const rising = live.unknowns.rising && live.unknowns;
    refill(hints, { rising, waiting: live.to_review, recipe: running(), quiet: offline || fault }, (data) => !data.quiet && hint(data));
    refill(card, { offline, fault, part, waiting: `for the ${last ? "next" : "first"} part` }, verdictCard);
    refill(measured, part?.id ?? 0, () => measures(part));
    refill(counts, [live.counts, live.median_ms, live.slowest_ms], () => counters(live));
    refill(age, last && !offline ? `Last part ${ago(live.now - last.when)}` : "", (text) => text);
    refill(since, `since ${date(live.since)}`, (text) => text);
  });

  const strictness = may("engineer") && button(".small", null, "Strictness", () => running() && editStrictness(running()));
  return h(".view.run", hints, picturePanel(scope),
    h(".outcome", card,
      panel(".measures", "Measured", [age, strictness], measured),
      panel(".counters", "Counters", [since, may("operator") && button(".small", null, "Reset", reset)], counts)),
    recentPanel(scope));
}
