import { tabbed } from "../widgets/basics.js";
import { changes } from "./memory/changes.js";
import { checkpoints } from "./memory/checkpoints.js";
import { recipes } from "./memory/recipes.js";
import { batches, classes, suspects } from "./memory/taught.js";

export const memory = tabbed("memory", {
  taught: ["Taught", batches],
  classes: ["Classes", classes],
  suspects: ["Suspects", suspects],
  checkpoints: ["Checkpoints", checkpoints],
  recipes: ["Recipes", recipes],
  changes: ["Changes", changes],
});
