// A slider for a sensitivity. Once the user lets go of it, it shows only the value that is in force.

import { fill } from "./dom.js";
import { attempt } from "./notices.js";
import { newQueue } from "./queue.js";

/**
 * `inForce()` gives the stored value, and `saver()` the function that stores another for what is on show now.
 * Return the function that shows the value in force.
 */
export function setUpSlider(element, inForce, saver) {
  const [slider, output] = [element.querySelector("input"), element.querySelector(".value")];
  const inTurn = newQueue();
  let saving = 0;
  slider.oninput = () => fill(output, slider.valueAsNumber.toFixed(2));
  const show = () => {
    if (saving || slider.matches(":active")) return;
    slider.disabled = inForce() == null; // the textbook recognizer has no sensitivity
    slider.value = inForce();
    slider.oninput();
  };
  slider.onchange = async () => {
    const [value, save] = [slider.valueAsNumber, saver()];
    saving += 1;
    await inTurn(() => attempt("sensitivity", () => save(value)));
    saving -= 1;
    show();
  };
  return show;
}
