import { tabbed } from "../widgets/basics.js";
import { recentParts } from "./review/recent.js";
import { waitingParts } from "./review/waiting.js";

export const review = tabbed("review", {
  unknown: ["Parts to name", waitingParts],
  recent: ["Recent parts", recentParts],
});
