// The production record: every result, a report on them, and the lists of parts to check again.

import { tabbed } from "../widgets/basics.js";
import { recalls } from "./history/recalls.js";
import { report } from "./history/report.js";
import { results } from "./history/results.js";

export const history = tabbed("history", {
  results: ["Results", results],
  report: ["Report", report],
  recalls: ["Parts to check again", recalls],
});
