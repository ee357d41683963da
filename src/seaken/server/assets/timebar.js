// The time control. Without a time in the address, the application follows the latest reports.

import { toIsoTime, toSeconds } from "./api.js";
import { readRoute, updateRoute } from "./route.js";

const [earlier, slider, later, input, latest] = ["earlier", "time-slider", "later", "time-input", "latest"].map((id) => document.getElementById(id));
let [start, end] = [null, null];

const getSeconds = () => toSeconds(readRoute().time) || end;
const showSeconds = (seconds) => {
  input.value = toIsoTime(seconds).slice(0, 16);
  slider.ariaValueText = `${formatTimestamp(seconds)} UTC`;
};
const selectTime = (seconds) => updateRoute({ time: seconds > end - 60 ? null : toIsoTime(Math.max(seconds, start)) });

earlier.onclick = () => selectTime(getSeconds() - 3600);
later.onclick = () => selectTime(getSeconds() + 3600);
latest.onclick = () => updateRoute({ time: null });
slider.oninput = () => showSeconds(slider.valueAsNumber);
slider.onchange = () => selectTime(slider.valueAsNumber);
input.onchange = () => input.value >= "1971" && selectTime(input.valueAsNumber / 1000);

/** Show the address's time within the span of `status`. A control that is being edited keeps its value. */
export function updateTimeBar(status) {
  [start, end] = [toSeconds(status.start), toSeconds(status.end)];
  Object.assign(latest, { textContent: status.live ? "Live" : "Latest", ariaPressed: String(!readRoute().time) });
  for (const control of [earlier, slider, later, input]) control.disabled = end === null;
  if (end === null || slider.matches(":active")) return;
  Object.assign(slider, { min: 60 * Math.ceil(start / 60), max: 60 * Math.ceil(end / 60) });
  slider.value = readRoute().time ? getSeconds() : slider.max;
  if (document.activeElement !== input) showSeconds(getSeconds());
}
