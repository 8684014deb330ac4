// Quality: how well the live model predicts, and what is wrong with the cases and the answers.

import { may } from "../../caller.js";
import { h } from "../../dom.js";
import { heading } from "../../parts/controls.js";
import { accuracy } from "./accuracy.js";
import { duplicatesCard } from "./duplicates.js";
import { sourcesCard } from "./sources.js";
import { suspectsCard } from "./suspects.js";

const NO_SOLUTION = "This case base has no solution, so there are no predictions to judge.";

export const qualityView = (base, parameters) =>
  h(
    "div.stack",
    {},
    heading("Quality", !base.solution && NO_SOLUTION),
    base.solution && may("Evaluate") && accuracy(base, parameters),
    suspectsCard(base),
    duplicatesCard(base, parameters),
    may("ListSources") && sourcesCard(base),
  );
