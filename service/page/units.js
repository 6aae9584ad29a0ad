// Numbers and times as people read them.

export const count = (number) => number?.toLocaleString("en");
export const time = (text) => text && `${text.slice(0, 19).replace("T", " ")} UTC`;

/** A stretch of time, in its largest whole unit. */
export function age(seconds) {
  if (seconds == null) return "unknown";
  const [unit, length] = [["d", 86_400], ["h", 3600], ["min", 60]].find(([, length]) => seconds >= length) ?? ["s", 1];
  return `${Math.floor(seconds / length)} ${unit}`;
}

/** The time that some work took. */
export function took(seconds) {
  if (seconds >= 600) return age(seconds);
  return seconds >= 1 ? `${seconds.toFixed(1)} s` : `${(1000 * seconds).toFixed(seconds < 0.01 ? 1 : 0)} ms`;
}
