// What the pages that take a file share: where to drop it, how to read it, and its progress.

import { h, show } from "../dom.js";
import { percent } from "../format.js";
import { button, field, problem, select } from "./controls.js";

/** The whole window takes the file, or a near miss would make the browser open it. */
export function dropZone(onFile, signal) {
  const zone = h(
    "label.drop",
    {},
    h("input.unseen", { type: "file", onchange: ({ target }) => take(target.files) }),
    h("strong", {}, "Drop a table here, or ", h("span.choose", {}, "choose a file")),
    h(
      "span.muted",
      {},
      "CSV, Excel, ODS, JSON, YAML or Parquet with a case in each row, or a myCBR project",
    ),
  );
  const take = ([file]) => file && onFile(file);
  const onDrag = (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    zone.classList.toggle("dragging", event.type === "dragover");
    if (event.type === "drop") take(event.dataTransfer.files);
  };
  for (const type of ["dragover", "dragleave", "drop"]) addEventListener(type, onDrag, { signal });
  return zone;
}

/** `settings` are the fields of an upload's form. `onChange` gets the name of the one that changed. */
export function readingOptions(onChange, ...more) {
  const settings = {};
  const onchange = ({ target }) => {
    settings[target.name] = target.value;
    return onChange(target.name);
  };
  const typed = (name, placeholder) => h("input", { name, placeholder, onchange });
  const chosen = (name, choices) =>
    select([["", "automatic"], ...choices], settings[name], { name, onchange, "data-key": name });
  const missing = h("textarea", {
    name: "missing",
    rows: 1,
    placeholder: "text, or column=text",
    onchange,
  });
  const fields = h(
    "div.fields",
    {},
    field("Delimiter", typed("delimiter", "automatic")),
    field("Encoding", typed("encoding", "automatic")),
    field(
      "Decimal mark",
      chosen("decimal", Object.entries({ point: "point: 1.5", comma: "comma: 1,5" })),
    ),
    field(
      "Date order",
      chosen(
        "date_order",
        Object.entries({ dmy: "dmy: 31/12/20", mdy: "mdy: 12/31/20", ymd: "ymd: 20/12/31" }),
      ),
    ),
    field("Cells that mean no value", missing),
    field("Between a set's items", typed("separator", "; or |")),
    field("Names, if it has no header", typed("columns", "a,b,…")),
  );
  const element = h(
    "details.card",
    {},
    h("summary", {}, "More options"),
    h("div.stack", {}, fields, more),
  );
  const sheets = h("section.card.fields", { hidden: true });

  function offerSheets(names) {
    sheets.hidden = names.length < 2;
    show(
      sheets,
      field(
        "Sheet",
        chosen(
          "sheet",
          names.map((name) => [name, name]),
        ),
      ),
    );
  }

  /** Why the file was refused, with the controls that can mend that. */
  function refusal({ message, remedy = { options: [] } }) {
    const { options, choices, name, cell = "" } = remedy;
    if (options.includes("sheet")) offerSheets(choices);
    else
      element.open ||= options.some(
        (option) => option !== "missing" && fields.querySelector(`[name=${option}]`),
      );
    const treatAsMissing = () => {
      const entry = `${name}=${JSON.parse(cell)}`.replace(/\s+/g, " "); // each has one line
      missing.value = `${missing.value}\n${entry}`.trim();
      return onchange({ target: missing });
    };
    const mayBeMissing = options.includes("missing") && cell && !cell.endsWith("...");
    return [
      problem(mayBeMissing ? remedy.cause : message),
      mayBeMissing && button("button", "Treat as missing", treatAsMissing),
    ];
  }

  return { element, sheets, settings, offerSheets, refusal };
}

/** Gives what an upload reports its progress to. */
export function showProgress(status) {
  const [bar, stage] = [
    h("progress", { "aria-label": "Import", max: 1, value: 0 }),
    h("span.muted"),
  ];
  show(status, bar, stage);
  return (share) => {
    stage.textContent = share < 1 ? `Sending: ${percent(share)}` : "Reading and indexing…";
    if (share < 1) bar.value = share;
    else bar.removeAttribute("value");
  };
}
