// Bars under the header, for what holds on every page: the connection, and work that goes on.

import { askForToken, BACK_MILLISECONDS, connection } from "../api.js";
import { h } from "../dom.js";
import { counted } from "../format.js";
import { discard, retryRefused, unsent } from "../outbox.js";
import { button } from "./controls.js";
import { learningBars } from "./learning.js";

const bar = (tone, ...content) => h(`div.bar.${tone}`, {}, content);

export function notices() {
  const { problem, backAt, isSignedOut } = connection;
  const isBack = !problem && Date.now() < backAt + BACK_MILLISECONDS;
  const signIn = h("button", { onclick: () => askForToken() }, "Sign in");
  return h(
    "div",
    { id: "notices", role: "status" },
    problem && bar("bad", problem),
    isBack && bar("good", "The server is back."),
    isSignedOut && bar("warning", "You are not signed in, so this page is not up to date.", signIn),
    outboxBars(),
    learningBars(bar),
  );
}

function outboxBars() {
  const { waiting, refused } = Object.groupBy(unsent(), (entry) =>
    entry.refusal ? "refused" : "waiting",
  );
  const which = (entries) => {
    const places = new Set(entries.map(({ name }) => name));
    return `${counted(entries.length, "answer")} for ${[...places].join(" and ")}`;
  };
  return [
    waiting &&
      bar("warning", `Not sent yet: ${which(waiting)}. Keep this tab open, and it goes on trying.`),
    refused &&
      bar(
        "bad",
        `Refused: ${which(refused)}. ${refused[0].refusal}`,
        button("button", "Send again", retryRefused),
        button("button", "Discard", () => discard((entry) => entry.refusal)),
      ),
  ];
}
