import { download, get } from "../../api.js";
import { fill, h, svg } from "../../dom.js";
import { date, milliseconds, number, percent, sentence } from "../../format.js";
import { banner, button, empty, figure, meter, named } from "../../widgets/basics.js";
import { reasonWords } from "../../widgets/part.js";
import { Filters } from "./filters.js";

const BARS = 8;

const pareto = (title, shares) => shares.length > 0 && h("section.stack", h("h3", title), h(".pareto", shares.slice(0, BARS).map((one) =>
  [named(one.name === one.reason ? reasonWords(one.name) : one.name), meter(one.share, "fail"), h("b", number(one.parts)), h("span.dim", percent(one.share))])));

/** A column for each step that had parts. `limit` is drawn as a line. */
function trend(title, { trend: steps, step_s: length }, field, words, limit = 0) {
  const known = steps.filter((step) => step[field] !== null);
  if (!known.length) return null;
  const [first, last, top] = [steps[0].since, steps.at(-1).since + length, Math.max(limit, ...known.map((step) => step[field])) || 1];
  const width = length / (last - first);
  const column = (step) => svg("rect", { x: (step.since - first) / (last - first) + width * 0.1, width: width * 0.8, y: 1 - step[field] / top, height: step[field] / top },
    svg("title", {}, `${date(step.since)}: ${words(step[field])}`));
  return h("section.trend", h("h3", title), h("small", `up to ${words(top)}`),
    svg("svg", { viewBox: "0 0 1 1", preserveAspectRatio: "none", role: "img", "aria-label": `${title}, up to ${words(top)}` },
      known.map(column), limit > 0 && svg("line", { x2: 1, y1: 1 - limit / top, y2: 1 - limit / top })),
    h("small", date(first)), h("small", date(last)));
}

function shown(made) {
  const notes = made.notes.map((note) => banner("info", sentence(note)));
  if (!made.parts) return [empty("history", "No such parts"), h(".notice.stack", notes)];
  const twoPlaces = (value) => value.toFixed(2);
  return h(".report.stack",
    h(".totals", figure("Parts", number(made.parts)), figure("Yield", percent(made.yield)),
      ["fail", "unknown", "error"].map((verdict) => figure(reasonWords(verdict), number(made.verdicts[verdict]))), figure("Mean time", milliseconds(made.mean_ms))),
    h(".charts", pareto("Why parts did not pass", made.defects), pareto("Where", made.places)),
    h(".charts", trend("Yield", made, "yield", percent, 1), trend("Mean deviation", made, "mean_deviation", twoPlaces, 1), trend("Mean time", made, "mean_ms", milliseconds)),
    notes);
}

export function report() {
  const body = h(".scroll");
  let asked = 0;
  async function load() {
    const mine = ++asked;
    const content = await get("report", filters.query).then(shown, (error) => empty("error", "No report can be made", sentence(error.message)));
    if (mine === asked) fill(body, content);
  }
  const filters = new Filters(load);
  const save = (format, text) => button(".small", "download", text, () => download("GET", "report", { ...filters.query, format }, `report.${format}`));
  return [[save("html", "Page"), save("csv", "CSV"), button(".small", "refresh", "Refresh", load)], filters.element, body];
}
