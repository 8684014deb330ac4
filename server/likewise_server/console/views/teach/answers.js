// The answers that this tab has given in a profile. They outlast the view, and so does Undo.

import { isInDoubt, requestId } from "../../api.js";

const all = new Map();

export class Answers {
  #given = []; // {question, ids}
  /** An answer that was sent, and may or may not be stored: {question, choice, key}. */
  unsettled = null;

  static of(base) {
    const key = `${base.name} ${base.profile}`;
    if (!all.has(key)) all.set(key, new Answers());
    return Object.assign(all.get(key), { base });
  }

  get canUndo() {
    return Boolean(this.#given.length || this.unsettled);
  }

  /** A question has one answer: while its first is unsettled, that is sent again instead. */
  async give(question, choice) {
    if (this.unsettled && this.unsettled.question !== question) await this.settle();
    this.unsettled ??= { question, choice, key: requestId() };
    return this.settle();
  }

  /** Gives the choice that is stored. The same key makes the server store it once. */
  async settle() {
    const { question, choice, key, wasSent } = this.unsettled;
    try {
      const { ids } = await this.base.teach(tripletOf(question, choice), question.cases, key);
      this.#given.push({ question, ids });
    } catch (error) {
      const isFinal = ["INVALID_ARGUMENT", "NOT_FOUND"].includes(error.status);
      const isOpen = isInDoubt(error) || (wasSent && !isFinal);
      this.unsettled = isOpen ? { question, choice, key, wasSent: true } : null;
      throw error;
    }
    this.unsettled = null;
    return choice;
  }

  /** Gives the question whose answer is gone. */
  async undo() {
    if (this.unsettled) await this.settle();
    await this.base.forget(this.#given.at(-1).ids);
    return this.#given.pop().question;
  }
}

function tripletOf({ anchor, left, right }, choice) {
  const [closer, farther] = choice === "right" ? [right, left] : [left, right];
  const answer = { same: "same", skip: "skip" }[choice] ?? "closer";
  return { triplet: { anchor, closer, farther, answer } };
}
