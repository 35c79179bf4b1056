// A slider's value, and how to get near another.

const isRange = (element) => matches(element, "input[type=range i]");

// Null unless it is a slider that moves in steps and says where it is.
function sliderLevel(id) {
  const slider = controlOf(id);
  if (!slider?.isConnected || !matches(slider, SLIDER) || slider.step === "any") return null;
  const level = parseFloat(isRange(slider) ? slider.value : attr(slider, "aria-valuenow"));
  return Number.isNaN(level) ? null : Number(level.toPrecision(15));
}

function planSlide(id, text) {
  const [slider, wanted] = [controlOf(id), text.trim() ? Number(text) : NaN];
  const [least, most] = ["min", "max"].map((end) => parseFloat(attr(slider, isRange(slider) ? end : `aria-value${end}`)));
  const trial = isRange(slider) && Object.assign(slider.cloneNode(), { value: wanted });
  if (!Number.isFinite(wanted) || (trial ? trial.valueAsNumber !== wanted : wanted < least || wanted > most)) {
    return { problem: `it takes a number from ${least || 0} to ${Number.isNaN(most) ? 100 : most}${trial ? `, in steps of ${slider.step || 1}` : ""}` };
  }
  if (slider.readOnly || attr(slider, "aria-readonly") === "true") return { problem: "it is read-only" };
  return focusOn(id) ? { wanted } : { problem: "it does not take the keyboard's focus. Drag it" };
}

// A native slider is put one step short, as in the course of a drag. One real key then ends the move.
function approachLevel(id, wanted) {
  const [slider, level] = [controlOf(id), sliderLevel(id)];
  if (!isRange(slider) || level === wanted) return level;
  slider.value = wanted;
  slider.stepUp(level < wanted ? -1 : 1);
  if (sliderLevel(id) !== level) {
    vouch(slider, "input");
    slider.dispatchEvent(new Event("input", { bubbles: true, composed: true }));
  }
  return sliderLevel(id);
}
