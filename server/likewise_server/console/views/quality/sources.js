// The profile's answers by who gave them.

import { all } from "../../api.js";
import { h } from "../../dom.js";
import { counted } from "../../format.js";
import { badge, button, card, sharePart, table } from "../../parts/controls.js";
import { ask, toast } from "../../parts/dialogs.js";
import { fill } from "../../parts/states.js";

const LEGEND =
  "Reliability is the share of a source's answers that follow the learned taste rather than chance.";

export function sourcesCard(base) {
  const body = h("div.stack.tight");
  const load = () =>
    fill(body, "Weighing the sources…", async () => {
      const sources = await all(`${base.path}/sources`, "sources", { profile: base.profile });
      if (!sources.length) return h("p.muted", {}, "This profile has no answers yet.");
      const titles = ["Source", "Answers", "Reliability", h("td")];
      return [
        table("table.sources", "Sources", titles, sources.map(row)),
        h("p.muted.small", {}, LEGEND),
      ];
    });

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
      const { pinned } = await base.post("feedback/delete", { source: name });
      toast(
        `Deleted. ${pinned ? "The live model is pinned, so it stays." : "The next model learns without them."}`,
      );
      await load();
    };
    return h(
      "tr",
      {},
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

  load();
  return card("Answers by source", body);
}
