// What a live model has learned from, and what a new answer will do to it.

import { counted } from "../format.js";

export function learnedFrom({ solved_count, feedback_count }) {
  const answers = (feedback_count || !solved_count) && counted(feedback_count, "answer");
  const solved = solved_count && counted(solved_count, "solved case");
  return [solved, answers].filter(Boolean).join(" and ");
}

/** Why answers change nothing for now; empty if they do. */
export function whyAnswersWait(base) {
  const { model } = base;
  const kept = "answers are kept, but change nothing until";
  if (model.pinned) return `Model ${model.version} is pinned: ${kept} learning is resumed.`;
  const { learns_from_solutions, builds_on_solutions } = base.learnerOf(model) ?? {};
  if (base.owns(model) && model.solved_count && learns_from_solutions && !builds_on_solutions) {
    const alone = `The learner ${model.learner} goes by the solved cases alone`;
    return `${alone}: ${kept} another learner is chosen.`;
  }
  return "";
}

export const borrowed = (model) =>
  `This profile has no model of its own yet. It uses model ${model.version} of the default profile.`;
