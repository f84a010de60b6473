import { get } from "../api.js";
import { h } from "../dom.js";
import { percent } from "../format.js";
import { inRecipe } from "../state.js";
import { badge } from "./basics.js";

const RETRY_MS = 800;

/** What the box thinks of each class. It may take a while: `onChange` is called as it arrives. */
export class Advice {
  #byLabel = new Map();
  #fresh = false;
  #last = "";

  constructor(scope, onChange) {
    const ask = async () => {
      const { fresh, classes } = await get("advice", inRecipe());
      const answer = JSON.stringify([fresh, classes]);
      if (answer === this.#last) return;
      this.#last = answer;
      this.#byLabel = new Map(classes.map((one) => [one.label, one]));
      this.#fresh = fresh;
      onChange();
    };
    scope.on("commit", ask);
    setTimeout(() => scope.every(RETRY_MS, () => this.#fresh || ask()), RETRY_MS);
  }

  of(row) {
    const known = this.#byLabel.get(row.label);
    return this.#fresh || known?.count === row.examples ? known : null;
  }

  badge(row) {
    const known = this.of(row);
    if (!row.examples) return badge("neutral", "No examples");
    if (!known) return badge("neutral", this.#fresh ? "Not checked" : "Checking…");
    if (known.too_few) return badge("error", "Too few to pass");
    if (known.odd) return badge("unknown", "Odd examples", "error");
    if (known.confused_with.length) return badge("unknown", "Confused", "error");
    return known.enough ? badge("quiet", "Enough", "pass") : badge("unknown", "Needs more", "plus");
  }

  words(row) {
    const known = this.of(row);
    const others = known?.confused_with.map(({ label, share }, index) => [index > 0 && ", ", h("bdi", label), ` (${percent(share)})`]);
    return [others?.length > 0 && ["Taken for ", others, ". "], known?.advice];
  }
}
