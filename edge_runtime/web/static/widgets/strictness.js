// Sets a recipe's strictness, after showing what it would have made of the recent parts.

import { post } from "../api.js";
import { fill, h } from "../dom.js";
import { count, number, sentence } from "../format.js";
import { badge, banner, field, table } from "./basics.js";
import { dialog, postAsking } from "./dialog.js";
import { reportSaved } from "./naming.js";
import { sign, spoken } from "./part.js";
import { thumbnail } from "./thumbnail.js";

const SHOWN = 12;

function effect({ parts, now, then, changed }) {
  if (!parts) return banner("info", "No part was inspected since this recipe last changed. Inspect some, to see the effect here.");
  const opened = changed.filter((one) => one.then === "pass").length;
  const verdicts = Object.keys(now).filter((verdict) => now[verdict] || then[verdict]);
  return [
    table([`The last ${count(parts, "part")}`, "As it is", "Would be"], verdicts.map((one) => [badge(one), number(now[one]), h("b", number(then[one]))])),
    opened > 0 && banner("unknown", `${count(opened, "part")} that did not pass would pass. Make sure that none is bad.`),
    changed.length
      ? h(".samples", changed.slice(0, SHOWN).map((one) =>
        h(".tile", { role: "img", "aria-label": `${spoken(one)}, would be ${one.then}` }, thumbnail(one.image), h("span.caption", sign(one.now), "→", sign(one.then)))))
      : h("p.dim", "No part would get another verdict."),
  ];
}

export function editStrictness(recipe) {
  const [figure, preview] = [h("output", recipe.strictness), h(".stack.preview", { "aria-live": "polite" }, h("p.dim", "Trying it on recent parts…"))];
  let tried = null;
  let latest = Promise.resolve();
  const slider = h("input", { type: "range", name: "strictness", min: 0, max: 100, value: recipe.strictness, "aria-label": "Strictness" });
  function tryOut() {
    figure.value = slider.value;
    preview.ariaBusy = "true";
    latest = latest.then(async () => {
      if (tried !== slider.value) {
        tried = slider.value;
        const given = { recipe: recipe.number, strictness: Number(tried) };
        fill(preview, await post("recipes/strictness/plan", given).then(effect, (error) => banner("error", sentence(error.message))));
      }
      if (tried === slider.value) preview.ariaBusy = null;
    });
  }
  slider.oninput = tryOut;
  tryOut();
  return dialog({
    title: "Strictness",
    recipe,
    body: [field("Higher rejects more parts, lower fewer", h(".slider", slider, figure)), preview],
    verb: "Save",
    async submit({ strictness }) {
      const { number: chosen, version } = recipe;
      reportSaved(await postAsking("recipes/change", { recipe: chosen, version, strictness: Number(strictness) }), "Saved the strictness.");
    },
  });
}
