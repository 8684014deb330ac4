// Values as people read them.

const LONGEST = 400;
const NUMBERS_SHOWN = 4;

export const counted = (count, noun) =>
  `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

export function percent(share) {
  if (share > 0 && share < 0.005) return "<1%";
  return share > 0.995 && share < 1 ? ">99%" : `${Math.round(share * 100)}%`;
}

/** Short, but whole numbers keep every digit, and a year gets no comma. */
export function number(value) {
  const size = Math.abs(value);
  if (size >= 1e15 || (size > 0 && size < 1e-6)) return value.toExponential(2);
  const digits = size >= 1000 ? { maximumFractionDigits: 2 } : { maximumSignificantDigits: 6 };
  return value.toLocaleString("en", { ...digits, useGrouping: size >= 10000 });
}

/** Rounds computed amounts alike, as is fit for numbers of that size. */
export function roundingFor(size) {
  const decimals = Math.max(3 - Math.floor(Math.log10(Math.abs(size) || 1)), 0);
  if (decimals > 20 || Math.abs(size) >= 1e15) return number;
  const digits = { maximumFractionDigits: decimals, useGrouping: Math.abs(size) >= 10000 };
  return (amount) => amount.toLocaleString("en", digits);
}

export const compact = (value) =>
  value.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 3 });

/** An evaluation's error: in the solution's units, or as the share of wrong answers. */
export const errorText = (error, metric) =>
  metric === "mae" ? roundingFor(error)(error) : `${(error * 100).toFixed(1)}%`;

/** It never cuts a character in two. */
export const cut = (whole, most) =>
  whole.length > most ? `${whole.slice(0, most).replace(/[\ud800-\udbff]$/, "")}…` : whole;

export const text = (value) => cut(plainText(value), LONGEST);

function plainText(value) {
  if (value === null || value === undefined) return "–";
  if (typeof value === "string") return value;
  if (typeof value === "number") return number(value);
  if (typeof value === "boolean") return value ? "yes" : "no";
  if (Array.isArray(value)) return value.slice(0, LONGEST).map(plainText).join(", ") || "none";
  if (typeof value.lat === "number") return `${number(value.lat)}, ${number(value.lon)}`;
  if (value.nodes && Array.isArray(value.edges)) {
    const nodes = counted(Object.keys(value.nodes).length, "node");
    return `${nodes}, ${counted(value.edges.length, "edge")}`;
  }
  return JSON.stringify(value);
}

/** A value of an attribute whose type is known: a number that is a code stays as written. */
export function valueText(value, type) {
  if (isWish(value, type)) return wishText(value, type);
  if (type === "datetime" && typeof value === "string") {
    return value
      .replace(/T00:00:00$/, "")
      .replace("T", " ")
      .replace("+00:00", " UTC");
  }
  // Nobody reads a vector's numbers, and they would push all else off the page.
  if (["vector", "series"].includes(type) && value?.length > NUMBERS_SHOWN * 2) {
    return `${text(value.slice(0, NUMBERS_SHOWN))}, … (${counted(value.length, "number")})`;
  }
  return typeof value === "number" && type !== "number" ? String(value) : text(value);
}

/** With every digit, item and line. */
export function wholeText(value, type) {
  if (value === null || value === undefined || isWish(value, type)) return valueText(value, type);
  if (typeof value === "string") return type === "datetime" ? valueText(value, type) : value;
  if (typeof value === "number") {
    const short = valueText(value, type);
    return Number(short.replaceAll(",", "")) === value ? short : String(value);
  }
  if (type === "location" && value.lat !== undefined) return `${value.lat}, ${value.lon}`;
  const isFlat = Array.isArray(value) && value.every((item) => typeof item !== "object");
  if (isFlat && value.length && type !== "json") {
    return value.map((item) => (/,/.test(item) ? JSON.stringify(item) : item)).join(", ");
  }
  return (isFlat && !value.length) || typeof value === "boolean"
    ? text(value)
    : JSON.stringify(value);
}

/** A range, or alternatives, in a query. */
export const isWish = (value, type) =>
  type !== "json" && ["$in", "$gte", "$lte"].some((key) => value?.[key] !== undefined);

function wishText({ $in, $gte, $lte }, type) {
  if ($in) return $in.map((each) => valueText(each, type)).join(" or ");
  const [from, to] = [$gte, $lte].map((end) =>
    valueText(end, type).replace(" 23:59:59.999999", ""),
  );
  if ($gte === undefined) return `up to ${to}`;
  return $lte === undefined ? `from ${from}` : `${from} to ${to}`;
}

/** An attribute's range, or its most common values. */
export function summary({ type, least, greatest, common }) {
  if (least === null)
    return common
      .slice(0, 3)
      .map((value) => valueText(value, type))
      .join(", ");
  const ends = [least, greatest].map((end) => (type === "datetime" ? end.slice(0, 10) : text(end)));
  return [...new Set(ends)].join(" to ");
}

/** As text, with "room 9" before "room 10". */
export const naturallySorted = (values) =>
  values.map(String).sort((a, b) => a.localeCompare(b, undefined, { numeric: true }));

export const moment = (time) =>
  new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
