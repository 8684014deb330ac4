// Saves the cases as the file that `likewise export` would write.

import { h } from "../../dom.js";
import { counted } from "../../format.js";
import { field, select } from "../../parts/controls.js";
import { ask, toast } from "../../parts/dialogs.js";

const FORMATS = { csv: "CSV, for a spreadsheet", jsonl: "JSON Lines" };
const PAGE_SIZE = 10_000;

export async function exportCases(base, where) {
  const { total_size } = await base.cases({ where, count_only: true });
  const cases = counted(total_size, "case");
  const menu = select(Object.entries(FORMATS), "csv", { name: "format" });
  const which = where ? "Those that pass the filters." : "All of them.";
  const chosen = await ask(`Export ${cases}`, "Export", [
    h("p.muted", {}, which),
    field("Format", menu),
  ]);
  if (!chosen) return;
  const [{ format }, parts] = [chosen, []];
  let page_token = "";
  do {
    const page = await base.cases({ where, format, page_size: PAGE_SIZE, page_token });
    parts.push(page.text);
    page_token = page.next_page_token;
  } while (page_token);
  const [href, download] = [URL.createObjectURL(new Blob(parts)), `${base.name}.${format}`];
  Object.assign(document.createElement("a"), { href, download }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
  toast(`Exported ${download}.`);
}
