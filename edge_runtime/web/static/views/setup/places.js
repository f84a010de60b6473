// Draws a recipe's places and their masks. Nothing reaches the box until it is saved.

import { get, post } from "../../api.js";
import { fill, h, refill } from "../../dom.js";
import { inRecipe, quietly, recipe } from "../../state.js";
import { actions, banner, button, field, iconButton, named, select } from "../../widgets/basics.js";
import { Boxes, WHOLE } from "../../widgets/boxes.js";
import { changeView } from "../../widgets/view-change.js";
import { Reference } from "./reference.js";

const MOST = 32;
const NEW_PLACE = [0.4, 0.4, 0.2, 0.2];

const middleOf = ([left, top, width, height]) => [left + width * 0.35, top + height * 0.35, width * 0.3, height * 0.3];

const check = (label, checked, onChange) => h("label.check", h("input", { type: "checkbox", checked, onchange: ({ target }) => onChange(target.checked) }), label);

const tidy = (region) => region?.map((part) => Number(part.toFixed(4)));

class Draft {
  /** `items` are as `GET /api/places` gives them. */
  constructor(items, version) {
    this.version = version;
    this.places = items.map((one) => ({ ...one, was: one.region, isSaved: true, masks: one.masks.map((mask) => ({ ...mask, kind: "mask" })) }));
    this.saved = JSON.stringify(this.changes);
  }

  get isChanged() {
    return JSON.stringify(this.changes) !== this.saved;
  }

  /** A region that was not touched is not sent, since it may be one that the locator chose. */
  get changes() {
    return this.places.map(({ name, region, was, turn, round, masks, like, expect }) => ({
      name: name.trim(),
      region: region === was ? undefined : tidy(region),
      turn,
      ...(name && { like, expect }),
      ...(!like && { round, masks: masks.map((mask) => ({ region: tidy(mask.region), round: mask.round })) }),
    }));
  }

  /** The first named place takes the place of the unnamed one. */
  add(like) {
    const named = this.places.filter(({ name }) => name);
    let index = named.length + 1;
    while (named.some(({ name }) => name === `place ${index}`)) index += 1;
    const [, , width, height] = like?.region ?? NEW_PLACE;
    const place = { name: `place ${index}`, region: [(1 - width) / 2, (1 - height) / 2, width, height], turn: 0, round: false, masks: [], like: like?.name ?? "", expect: "" };
    this.places = [...named, place];
    return place;
  }

  remove(place) {
    const rest = this.places.filter((one) => one !== place);
    for (const one of rest) if (one.like === place.name) one.like = "";
    this.places = rest.length ? rest : [{ name: "", region: WHOLE, turn: 0, round: false, masks: [] }];
  }

  rename(place, name) {
    for (const one of this.places) if (one.like === place.name) one.like = name;
    place.name = name;
  }

  /** Like places take their size and roundness from the first. */
  align() {
    for (const place of this.places) {
      const first = place.like && this.places.find(({ name }) => name === place.like);
      place.fixedSize = Boolean(first);
      if (!first) continue;
      const [[left, top, across, down], [, , width, height]] = [place.region, first.region];
      place.round = first.round;
      if (Math.abs(across - width) + Math.abs(down - height) > 1e-4) place.region = [left + (across - width) / 2, top + (down - height) / 2, width, height];
    }
  }
}

export function places(scope) {
  const [list, form, note, bar] = [h(".place-list"), h(".stack"), h(".note"), h(".side-bar")];
  const picture = new Reference(scope, ({ missed }) =>
    refill(note, missed, () => missed && banner("unknown", "The part is not found, so the boxes are not where they would be on it. Show one good part.")));
  const boxes = new Boxes(picture.frame, { onChange: redraw, onPick: (box) => pick(draft.places.includes(box) ? box : place, box) });
  let [draft, place, active] = [];

  async function load() {
    const { version } = recipe();
    draft = new Draft((await get("places", inRecipe())).items, version);
    pick(draft.places.find(({ name }) => name === place?.name) ?? draft.places[0]);
  }

  async function save() {
    const given = { places: draft.changes, only: true, version: draft.version };
    await changeView((answer) => post("places/change", inRecipe({ ...given, ...answer })), "Saved the places.");
    draft.saved = JSON.stringify(draft.changes);
    await load();
  }

  function redraw() {
    draft.align();
    picture.held = draft.isChanged;
    boxes.show([...draft.places, ...place.masks], active);
    refill(list, [draft.places.map(({ name }) => name), draft.places.indexOf(place)], () => draft.places.map((one) =>
      h("button.small.offer", { type: "button", "aria-pressed": one === place, onclick: () => pick(one) }, named(one.name || "One region"))));
    refill(bar, draft.isChanged, (isChanged) => actions(button("", null, "Revert", load, !isChanged), button(".primary", null, "Save places", save, !isChanged)));
  }

  const setting = (change) => (value) => {
    change(value);
    redraw();
  };
  const typed = (change) => ({ target }) => setting(change)(target.value);

  function maskRow(mask, index) {
    const remove = () => {
      place.masks.splice(index, 1);
      pick(place);
    };
    return h(".labels",
      h("button.small.offer.grow", { type: "button", "aria-pressed": mask === active, onclick: () => pick(place, mask) }, `Mask ${index + 1}`),
      check("Round", mask.round, setting((on) => (mask.round = on))), iconButton("fail", `Remove mask ${index + 1}`, remove));
  }

  function pick(chosen, box = chosen) {
    [place, active] = [chosen, box];
    const firsts = draft.places.filter((one) => one !== place && one.name && !one.like);
    const isFirst = draft.places.some(({ like }) => like && like === place.name);
    const addMask = () => {
      place.masks.push({ region: middleOf(place.region ?? WHOLE), round: false, kind: "mask" });
      pick(place, place.masks.at(-1));
    };
    const remove = () => {
      draft.remove(place);
      pick(draft.places[0]);
    };
    const setLike = ({ target }) => pick(Object.assign(place, { like: target.value, masks: [] }));
    fill(form,
      h(".labels.flow",
        button(".small", "plus", "Add a place", () => pick(draft.add()), draft.places.length >= MOST),
        place.name && button(".small", "burst", "Add one like it", () => pick(draft.add(draft.places.find(({ name }) => name === (place.like || place.name)))), draft.places.length >= MOST),
        place.name && button(".small", null, "Remove", remove)),
      h(".pairs",
        place.name && field("Name", h("input", { value: place.name, disabled: Boolean(place.isSaved), oninput: typed((name) => name.trim() && draft.rename(place, name.trim())) })),
        field("Turned, in degrees", h("input", { type: "number", min: -180, max: 180, step: "any", value: place.turn, oninput: typed((turn) => (place.turn = Number(turn))) })),
        firsts.length > 0 && !isFirst && field("Shares examples with", select("like", [["", "None"], ...firsts.map(({ name }) => [name, name])], place.like, setLike)),
        place.name && field("Expected class", h("input", { value: place.expect, placeholder: "Any that passes", oninput: typed((label) => (place.expect = label.trim())) }))),
      !place.like && [
        h(".labels", check("Round", place.round, setting((on) => (place.round = on))), h(".grow"), button(".small", "plus", "Add a mask", addMask)),
        place.masks.map(maskRow),
      ]);
    redraw();
  }

  scope.unsaved = () => draft?.isChanged && "the places that you drew";
  scope.on("commit", () => draft?.isChanged || draft?.version === recipe().version || quietly(load));
  return [
    picture.element,
    h("p.dim", "Drag a box around each thing to check: small boxes find small defects. What a mask covers does not count."),
    note, list, form, bar,
  ];
}
