// The profile's answers by who gave them.

import { all } from "../../api.js";
import { written } from "../../data.js";
import { h } from "../../dom.js";
import { counted } from "../../format.js";
import { discard, saidIn } from "../../outbox.js";
import { badge, button, card, sharePart, table } from "../../parts/controls.js";
import { ask, toast } from "../../parts/dialogs.js";
import { shown } from "../../parts/states.js";

const LEGEND =
  "Reliability is the share of a source's answers that follow the learned taste rather than chance.";

export function sourcesCard(base) {
  const sources = base.fetched("sources", { follows: ["feedback"] }, () =>
    all(`${base.path}/sources`, "sources", { profile: base.profile }),
  );
  const listed = (found) =>
    found.length
      ? [
          table(
            "table.sources",
            "Sources",
            ["Source", "Answers", "Reliability", h("td")],
            found.map(row),
          ),
          h("p.muted.small", {}, LEGEND),
        ]
      : h("p.muted", {}, "This profile has no answers yet.");

  function row({ name, count, reliability, discounted }) {
    const title = name || "(no source)";
    const remove = async () => {
      const loss = h(
        "p",
        {},
        `Its ${counted(count, "answer")} and any skips go. This cannot be undone.`,
      );
      if (!(await ask(`Delete the answers of ${title}?`, "Delete", loss, { isDangerous: true })))
        return;
      const { pinned } = await written("feedback", base.post("feedback/delete", { source: name }));
      discard((entry) => saidIn(base).includes(entry) && entry.source === name && entry.ids);
      toast(
        `Deleted. ${pinned ? "The live model is pinned, so it stays." : "The next model learns without them."}`,
      );
    };
    return h(
      "tr",
      { key: name },
      h("th", { scope: "row" }, title, " ", discounted && badge("discounted", "warning")),
      h("td", {}, count.toLocaleString("en")),
      h("td", {}, sharePart(reliability)),
      h(
        "td.number",
        {},
        button("button.quiet", "Delete", remove, {
          "aria-label": `Delete the answers of ${title}`,
        }),
      ),
    );
  }

  return card(
    "Answers by source",
    h("div.stack.tight", {}, shown(sources, listed, { text: "Weighing the sources…" })),
  );
}
